"""Time the figures, the numbers and the report on one core, as processes and as calls (Linux only).

python benchmarks/figures.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import freeform

EXAMPLES = Path(__file__).parents[1] / "examples"
FINE = {"rp": 10, "sp": 5}
CASES = {
    "PG1115": ("pg1115", FINE),
    "HE1104": ("he1104", FINE),
    "Q0957": ("q0957", FINE),
    "J1004": ("j1004", FINE),
    "J1004, rp 20": ("j1004", {"rp": 20}),
    "HE0435, 10,000 models": ("he0435", FINE | {"models": 10_000}),
}
REPEATS = 3


def seconds(job: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process(command: str, result: Path, **environment: str) -> None:
    words = [sys.executable, "-m", "freeform_cli", *command.split(), str(result)]
    subprocess.run(words, check=True, capture_output=True, env=os.environ | environment)


def main(folder: Path) -> None:
    results = [folder / f"{number}.nc" for number in range(len(CASES))]
    for result, (name, settings) in zip(results, CASES.values(), strict=True):
        freeform.model(freeform.read(EXAMPLES / f"{name}.yaml"), seed=1, **settings).save(result)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    calls = {
        f"plot --kind {kind}": partial(freeform.plot.save, path=folder / "figure.png", kind=kind)
        for kind in freeform.plot.KINDS
        if kind not in freeform.plot.PIXEL_KINDS
    }
    calls |= {
        "summary": freeform.summarize,
        "predict": freeform.predict,
        "filter --clean": freeform.clean,
        "report": partial(freeform.report, path=folder / "page.html"),
    }
    cold = partial(process, "plot", results[0], NUMBA_CACHE_DIR=str(folder / "cache"))
    print(f"The first figure, which compiles: {seconds(cold, 1):.1f} s\n")
    print(f"| Command | {' | '.join(CASES)} |\n|{' --- |' * (len(CASES) + 1)}")
    for command, call in calls.items():
        cells = [
            f"{seconds(partial(process, command, result)):.2f} "
            f"({seconds(partial(call, freeform.load(result))):.2f})"
            for result in results
        ]
        print(f"| `{command}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    from threadpoolctl import threadpool_limits

    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        main(Path(scratch))
