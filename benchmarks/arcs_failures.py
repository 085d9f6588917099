"""Spoil mock frames in ways that no lens explains, and see what is refused and what is reported.

python benchmarks/arcs_failures.py [COUNT]
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from arcs import frames
from scipy import ndimage

import freeform

FIRST = 4000
WAYS = ("mirrored", "another lens's arcs", "arcs turned by 20 degrees", "a galaxy on the ring")
BAD_PSF = "a PSF 25% wrong"


def trial(way: str, seed: int) -> tuple[float, float, bool]:
    """The miss and the error over the truth, and whether the run succeeds."""
    frame = frames.render("power-law", seed, psf_error=0.25 * (way == BAD_PSF))
    rest, (rows, columns) = frame.image - frame.arcs, np.indices(frame.image.shape)
    ring = frame.truth["theta_E"] / 0.08 * np.exp(1j * seed) + complex(*frame.truth["centre"])
    spoilt = (
        frame.image[:, ::-1],
        rest + frames.render("power-law", seed + 500).arcs,
        rest + ndimage.rotate(frame.arcs, 20, reshape=False),
        frame.image + np.exp(-(np.abs(columns + 1j * rows - ring) ** 2) / 8),
    )
    frame = replace(frame, image=dict(zip(WAYS, spoilt, strict=True)).get(way, frame.image))
    with tempfile.TemporaryDirectory() as folder:
        lens = freeform.read(frame.write(folder, kinematics=False))
    ensemble = freeform.model(lens, seed=1, threads=1)
    low, median, high = np.percentile(ensemble.H0, [16, 50, 84]) / frame.truth["H0"]
    return median - 1, (high - low) / 2, ensemble.converged


def main(count: int = 8) -> None:
    print(
        "| Frames | Exit 4 | The rest: chi^2 | Their worst miss, in errors |\n" + "| --- " * 4 + "|"
    )
    with ProcessPoolExecutor() as pool:
        for way in (*WAYS, BAD_PSF):
            found = pool.map(partial(trial, way), range(FIRST, FIRST + count))
            pulls = np.array([miss / error for miss, error, is_done in found if is_done])
            rest = f"{np.mean(pulls**2):.1f} | {np.abs(pulls).max():.1f}" if pulls.size else " | "
            print(f"| {way} | {count - pulls.size} of {count} | {rest} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
