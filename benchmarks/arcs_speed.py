"""Time `freeform model` with arcs on every core, as a process and as a call.

python benchmarks/arcs_speed.py
"""

import tempfile
import time
from pathlib import Path

from filter_speed import FIELD, command, frames

import freeform

SEED = 3000
CASES = [("quad", 4, 99), ("double", 2, 99), ("quad", 4, 198), ("quad", 4, 313)]


def main() -> None:
    print("| Lens | Frame | Process, s | Call, s | Peak, MiB | Over the first row |")
    print("| --- " * 6 + "|")
    walls = []
    for name, images, size in CASES:
        scale = FIELD / size
        frame = frames.render("power-law", SEED, images=images, size=size, pixel_scale=scale)
        with tempfile.TemporaryDirectory() as folder:
            path = frame.write(Path(folder))
            start = time.perf_counter()
            freeform.model(freeform.read(path), seed=1)
            call = time.perf_counter() - start
            wall, _, peak = command("model", path, "--seed=1")
        walls.append(wall)
        cells = f"{wall:.1f} | {call:.1f} | {peak:.0f} | {wall / walls[0]:.1f}"
        print(f"| {name} | {size} x {size} | {cells} |")


if __name__ == "__main__":
    main()
