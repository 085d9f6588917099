"""How well other tools recover an export, and how long each export takes as a command.

python benchmarks/export.py accuracy [FOLDER of lens files ...]
python benchmarks/export.py speed
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import freeform
from freeform.formats.exports.kinds import KINDS

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
FINE = {"rp": 10, "sp": 5, "seed": 1}
PRIORS = {"smooth": -1, "uniform": 0}
"""With the power of H0 in each one's density."""
MODELS = 3
REPEATS = 5


def accuracy(work: Path, folders: list[Path]) -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    import peers

    paths = [path for folder in folders for path in sorted(folder.glob("*.yaml"))]
    for prior, power in PRIORS.items():
        rows: dict[str, list] = {"lenstronomy": [], "coolest": [], "hierarc": []}
        for path in paths:
            try:
                ensemble = freeform.model(freeform.read(path), prior=prior, **FINE)
            except freeform.NoModelError:
                print(f"{path.stem}: no {prior} model fits", file=sys.stderr)
                continue
            files = {to: work / f"{to}.json" for to in rows}
            found = []
            for choice in ({}, {"models": MODELS}):
                freeform.export(ensemble, None, files["lenstronomy"], **choice)
                found.append(peers.lenstronomy_misses(ensemble, files["lenstronomy"]))
            rows["lenstronomy"].append(np.max(found, axis=0))
            freeform.export(ensemble, None, files["coolest"])
            rows["coolest"].append(peers.coolest_misses(ensemble, files["coolest"]))
            freeform.export(ensemble, None, files["hierarc"])
            ours = np.percentile(ensemble.H0, [16, 50, 84])
            theirs = peers.hierarc_H0(files["hierarc"], power)
            rows["hierarc"].append([theirs[1] / ours[1] - 1, np.ptp(theirs) / np.ptp(ours) - 1])
            last = " ".join(f"{value:.1e}" for row in rows.values() for value in row[-1])
            print(prior, path.stem, last, file=sys.stderr, flush=True)
        print(f"{prior} prior, {len(rows['hierarc'])} lenses: the median lens, and the worst")
        for to, values in rows.items():
            labels = ["position, mas", "delay, %", "magnification, %"]
            labels = ["median H0, %", "its interval, %"] if to == "hierarc" else labels
            for label, column in zip(labels, np.abs(values).T, strict=True):
                column *= 1000 if "mas" in label else 100
                print(f"  {to:12} {label:17} {np.median(column):8.2g} {column.max():8.2g}")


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
