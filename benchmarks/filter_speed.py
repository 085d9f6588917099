"""Time the image filter on one core: the command, and one model beside lenstronomy's inversion.

python benchmarks/filter_speed.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lenstronomy.Data.imaging_data import ImageData
from lenstronomy.Data.psf import PSF
from lenstronomy.ImSim.image_linear_solve import ImageLinearFit
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel
from threadpoolctl import threadpool_limits

import freeform
from freeform.analysis.rays import rays_through
from freeform.imaging.alignment import aligned
from freeform.imaging.scoring import MOST_PIXELS, Scorer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import frames

SEED = 0
CASES = [("smooth", 99), ("uniform", 99), ("smooth", 313)]
FIELD = 99 * 0.08
REPEATS = 3
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCH = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, check=1);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


def command(*given: str | Path) -> list[float]:
    """Wall seconds, CPU seconds and peak MiB."""
    start = time.perf_counter()
    words = [sys.executable, "-c", LAUNCH, sys.executable, "-m", "freeform_cli", *given]
    used = subprocess.check_output(words).split()
    return [time.perf_counter() - start, *map(float, used)]


def seconds(work: Callable[[], Any]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def one_model(frame: frames.Frame, ensemble: freeform.Ensemble) -> None:
    """Both trace the rays and solve on the same pixels; only ours also fits the foreground."""
    sightlines, foreground, _ = aligned(ensemble.lens, MOST_PIXELS)
    typical = sightlines.scaled(next(rays_through(ensemble, sightlines.points))).mean(axis=0)
    scorer, window = Scorer(foreground, sightlines.ring, typical), sightlines.window
    ours = seconds(
        lambda: [
            scorer.chi2(sightlines.scaled(r)) for r in rays_through(ensemble, sightlines.points)
        ]
    ) / len(ensemble)

    order = int((np.sqrt(8 * len(scorer.prior) + 1) - 3) / 2)
    corner = window.sky[0, 0]
    data = ImageData(
        window.image,
        noise_map=window.noise,
        ra_at_xy_0=corner.real,
        dec_at_xy_0=corner.imag,
        transform_pix2angle=window.pixel_scale * np.eye(2),
    )
    fit = ImageLinearFit(
        data,
        PSF("PIXEL", kernel_point_source=frame.psf),
        LensModel(frame.models["mass"]),
        LightModel(["SHAPELETS"]),
        likelihood_mask=window.used,
    )
    x, y = frame.truth["source"]
    source = [{"n_max": order, "beta": 0.1, "center_x": x, "center_y": y}]
    theirs = seconds(lambda: fit.image_linear_solve(frame.kwargs["mass"], source))
    print(
        f"One model on {scorer.pixels} pixels: freeform {1e3 * ours:.1f} ms for "
        f"{len(scorer.prior)} unknowns, lenstronomy {1e3 * theirs:.0f} ms for "
        f"{(order + 1) * (order + 2) // 2}: {theirs / ours:.0f}x"
    )


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    threadpool_limits(1)
    print("| Prior | Frame | Wall, s | CPU, s | Peak, MiB | CPU over the first row |")
    print("| --- | --- | --- | --- | --- | --- |")
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for prior, size in CASES:
            fine = {"pixel_scale": FIELD / size, "supersampling": 5 if size < 200 else 1}
            frame = frames.render("power-law", SEED, size=size, **fine)
            lens = freeform.read(frame.write(folder, kinematics=False))
            blind = freeform.model(lens.with_cutout(None), prior=prior, seed=1)
            ensemble = replace(blind, lens=blind.lens.with_cutout(lens.cutout))
            ensemble.save(path := Path(folder, "lens.nc"))
            # The median also hides a first run's compiling.
            wall, cpu, peak = np.median([command("filter", path) for _ in range(REPEATS)], axis=0)
            runs.append((frame, ensemble, cpu))
            print(
                f"| {prior} | {size} x {size} | {wall:.1f} | {cpu:.1f} | {peak:.0f} "
                f"| {cpu / runs[0][2]:.1f} |",
                flush=True,
            )
    one_model(*runs[0][:2])


if __name__ == "__main__":
    main()
