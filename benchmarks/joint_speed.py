"""Time `freeform joint` at rp 8 on two cores, as a process and as a call (Linux only).

python benchmarks/joint_speed.py
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import freeform

ROOT = Path(__file__).parents[1]
GLASS_SECONDS = 82
"""Recorded, for one quad."""
COUNTS = {"smooth": (1, 4, 16, 100, 1000), "uniform": (1, 4, 16, 100, 1000)}
# Mocks have errors of position, and some need more shear or elongation than GLASS's defaults allow.
SETTINGS = {"smooth": {}, "uniform": {"shear": 0.3, "elongation": False}}


def memory(pid: int) -> float:
    """MiB that a process and its children hold now; what they share counts again for each."""
    total = 0.0
    with contextlib.suppress(OSError):
        total = (
            int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            * os.sysconf("SC_PAGESIZE")
            / 2**20
        )
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(memory(int(child)) for child in children.read_text().split())
    return total


def as_process(files: list[Path], folder: str, **settings: object) -> tuple[float, float]:
    """Wall seconds, and peak MiB."""
    options = [f"--{key}={value}" for key, value in settings.items()]
    command = [
        sys.executable,
        "-m",
        "freeform_cli",
        "joint",
        *map(str, files),
        "--seed=1",
        *options,
    ]
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory(process.pid))
            time.sleep(0.03)
    if process.returncode:
        print(f"{len(files)} lenses with {settings} gave exit status {process.returncode}")
    return time.perf_counter() - start, peak


def row(name: str, files: list[Path], one_more: Path | None, **settings: object) -> str:
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = as_process(files, folder, **settings)
        more = f"{as_process([*files, one_more], folder, **settings)[0]:.1f}" if one_more else ""
    call = ""
    if len(files) <= 100:
        start = time.perf_counter()
        freeform.joint(files, seed=1, **settings)
        call = f"{time.perf_counter() - start:.1f}"
    each = seconds / len(files)
    return (
        f"| {name} | {seconds:.1f} | {call} | {each:.2f} | {GLASS_SECONDS / each:.0f}x | {more} "
        f"| {peak:.0f} |"
    )


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        freeform.make_mocks(1001, images="quads", seed=21, output=folder)
        *files, last = sorted(Path(folder).glob("*.yaml"))
        print("| Lenses | Process, s | Call, s | Each, s | Against GLASS | One more, s | MiB |")
        print("| --- " * 7 + "|")
        for prior, counts in COUNTS.items():
            settings = {"prior": prior, **SETTINGS[prior]}
            freeform.joint(files[:2], **settings)
            for count in counts:
                print(row(f"{count}, {prior}", files[:count], last, **settings), flush=True)
    real = sorted((ROOT / "examples" / "quads").iterdir())
    print(row("4 real quads", real[:4], None))
    print(row("8 real quads, Om free", real, None, Om="free"))
    print(row("Denzel et al.'s 8", sorted((ROOT / "examples" / "denzel2021").iterdir()), None))


if __name__ == "__main__":
    main()
