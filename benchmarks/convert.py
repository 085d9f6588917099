"""Time `freeform convert`, and count the GLASS scripts under any folders that it converts.

python benchmarks/convert.py [FOLDER ...]
"""

import logging
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import freeform

EXAMPLES = Path(__file__).parents[1] / "examples"
REPEATS = 5


def process(*words: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "freeform_cli", *words], capture_output=True, check=True)
    return time.perf_counter() - start


def cases(folder: Path) -> dict[str, Path]:
    script = (EXAMPLES / "classic" / "pg1115.gls").read_text()
    start, end = script.index("globject"), script.index("model(")
    found = {"GLASS, 1 lens": EXAMPLES / "classic" / "pg1115.gls"}
    for count in (20, 200):
        found[f"GLASS, {count} lenses"] = path = folder / f"{count}.gls"
        path.write_text(script[:start] + script[start:end] * count + script[end:])
    found["PixeLens, 2 lenses"] = EXAMPLES / "classic" / "doubles.txt"

    from astropy.table import Table

    for count, suffix in [(1, "csv"), (1, "ecsv"), (1, "fits"), (100, "csv"), (1000, "csv")]:
        rows = [
            (mock.name, mock.z_lens, mock.z_source, image.name, -image.x, image.y, image.parity)
            for mock in freeform.make_mocks(count, seed=1, images="quads").lenses
            for image in mock.images
        ]
        name = f"{suffix.upper()}, {count:,} quad{'s' * (count > 1)}"
        found[name] = folder / f"{count}.{suffix}"
        table = Table(
            rows=rows, names=["lens", "z_lens", "z_source", "image", "dRA", "dDec", "parity"]
        )
        table["dRA"].unit = table["dDec"].unit = "arcsec"
        if count == 1:  # In a large catalogue, some would be asked about.
            del table["parity"]
        table.write(found[name])
    return found


def timings(folder: Path) -> None:
    floor = statistics.median(process("--version") for _ in range(REPEATS))
    print(f"freeform --version takes {floor:.2f} s\n")
    print("| Input | Process, s | Call, s | Process over `--version` |\n" + "| --- " * 4 + "|")
    for number, (name, path) in enumerate(cases(folder).items()):
        output = folder / f"out{number}"
        wall = statistics.median(process("convert", path, "-o", output) for _ in range(REPEATS))
        freeform.convert(path, output)
        start = time.perf_counter()
        freeform.convert(path, output)
        print(f"| {name} | {wall:.2f} | {time.perf_counter() - start:.3f} | {wall / floor:.1f} |")


def census(scripts: list[Path], folder: Path) -> None:
    counts, walls = [], []
    for number, path in enumerate(scripts):
        try:
            counts.append(len(freeform.read_all(path)))
        except freeform.InputError as error:
            print(error)
        else:
            walls.append(process("convert", path, "-o", folder / str(number)))
    print(f"{len(counts)} of {len(scripts)} scripts convert, giving {sum(counts)} lenses.")
    print(f"A process takes {statistics.median(walls):.2f} s, and at most {max(walls):.2f} s.")


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        if scripts := sorted(p for root in sys.argv[1:] for p in Path(root).rglob("*.gls")):
            census(scripts, Path(scratch))
        else:
            timings(Path(scratch))
