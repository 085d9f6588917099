"""How well other tools recover an export, and how long each export takes as a command.

python benchmarks/export.py accuracy [FOLDER of lens files ...]
python benchmarks/export.py speed
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import freeform
from freeform.formats.exports.kinds import KINDS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import peers

EXAMPLES = Path(__file__).parents[1] / "examples"
FINE = {"rp": 10, "sp": 5, "seed": 1}
PRIORS = {"smooth": -1, "uniform": 0}
"""With the power of H0 in each one's density."""
MODELS = 3
REPEATS = 5


def round_trips(ensemble: freeform.Ensemble, work: Path) -> Iterator[tuple[str, float]]:
    """Each error, with its label. Those of lenstronomy are for the mean and for single models."""
    labels = ("position, mas", 1000), ("delay, %", 100), ("magnification, %", 100)
    files = {to: work / f"{to}.json" for to in ("lenstronomy", "coolest", "hierarc")}
    found = []
    for choice in ({}, {"models": MODELS}):
        (path,) = freeform.export(ensemble, None, files["lenstronomy"], **choice)
        found += [("lenstronomy", misses) for misses in peers.lenstronomy_misses(ensemble, path)]
    yield "lenstronomy rms deflection, mas", 1000 * peers.lenstronomy_ray_miss(ensemble, path)
    freeform.export(ensemble, None, files["coolest"])
    found.append(("COOLEST", peers.coolest_misses(ensemble, files["coolest"])))
    for to, misses in found:
        for (label, unit), miss in zip(labels, misses, strict=True):
            yield f"{to} {label}", unit * miss
    freeform.export(ensemble, None, files["hierarc"])
    ours = np.percentile(ensemble.H0, [16, 50, 84])
    (theirs,) = peers.hierarc_H0(files["hierarc"], [PRIORS[ensemble.lens.model.prior]])
    yield "hierArc median H0, %", 100 * abs(theirs[1] / ours[1] - 1)
    yield "hierArc interval, %", 100 * abs(np.ptp(theirs) / np.ptp(ours) - 1)


def accuracy(work: Path, folders: list[Path]) -> None:
    paths = [path for folder in folders for path in sorted(folder.glob("*.yaml"))]
    for prior, grid in [("smooth", FINE), ("uniform", FINE), ("uniform", {"rp": 8, "seed": 1})]:
        errors = defaultdict(list)
        for path in paths:
            try:
                ensemble = freeform.model(freeform.read(path), prior=prior, **grid)
            except freeform.NoModelError:
                print(f"{path.stem}: no {prior} model fits")
                continue
            for label, error in round_trips(ensemble, work):
                errors[label].append(error)
        title = f"{prior} prior, rp {grid['rp']}"
        print(f"{title:32} {'Cases':>8} {'Median':>8} {'Worst':>8} {'Over 1':>8}")
        for label, own in errors.items():
            sizes = f"{np.median(own):8.2g} {max(own):8.2g} {sum(np.greater(own, 1)):8}"
            print(f"{label:32} {len(own):8} {sizes}", flush=True)


def speed(work: Path) -> None:
    for prior in PRIORS:
        result = work / f"{prior}.nc"
        freeform.model(freeform.read(EXAMPLES / "pg1115.yaml"), prior=prior, **FINE).save(result)
        for to in KINDS:
            command = [sys.executable, "-m", "freeform_cli", "export", result, "--to", to]
            seconds = []
            for _ in range(REPEATS + 1):
                start = time.perf_counter()
                done = subprocess.run(command, check=True, capture_output=True, text=True)
                seconds.append(time.perf_counter() - start)
            size = sum(Path(line).stat().st_size for line in done.stdout.splitlines())
            print(f"{prior:8} {to:12} {statistics.median(seconds[1:]):.2f} s {size / 1e6:6.2f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        match sys.argv[1:]:
            case ["accuracy", *given]:
                usual = [EXAMPLES / "quads", EXAMPLES / "doubles"]
                accuracy(Path(temporary), list(map(Path, given)) or usual)
            case ["speed"]:
                speed(Path(temporary))
            case _:
                sys.exit(__doc__)
