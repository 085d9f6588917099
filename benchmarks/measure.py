"""How well `freeform measure` places the images of mock lenses, given only a frame and its PSF.

python benchmarks/measure.py --first 6000 --count 24    # frames from tests/frames.py
python benchmarks/measure.py FOLDER ...                 # each with a truth.json
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from freeform import FreeformError
from freeform.measuring import measure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def rendered(first, count, scratch):
    """A third are doubles, and half have a PSF that is 5% wrong."""
    import frames

    for at in range(count):
        options = {"images": 2 if at % 3 == 2 else 4, "psf_error": 0.05 * (at // 2 % 2)}
        frame = frames.render(frames.KINDS[at % 2], first + at, supersampling=3, **options)
        yield frame.write(Path(scratch) / str(first + at), kinematics=False).parent


def case(folder):
    """Its kind, image, PSF and true positions, from tests/frames.py or as TDLMC's are kept."""
    truth = json.loads((folder / "truth.json").read_text())
    if "lenses" in truth:
        places = [complex(image["x"], image["y"]) for image in truth["lenses"][0]["images"]]
        return folder.parent.name, truth["image"]["file"], truth["image"]["psf"], np.array(places)
    places = np.array(truth["positions"]) @ [1, 1j]
    return f"{truth['kind']}, {places.size} images", "image.fits", "psf.fits", places


def trial(folder):
    kind, image, psf, truth = case(folder)
    start = time.process_time()
    try:
        found = measure(folder / image, folder / psf, pixel_scale=0.08)
    except FreeformError:
        return kind, None
    seconds = time.process_time() - start
    places = np.array([complex(image.x, image.y) for image in found.images])
    which = np.abs(places[:, None] - truth).argmin(axis=1)
    misses = places - truth[which]
    if places.size != truth.size or np.abs(misses).max() > 0.1:
        return kind, None
    is_swapped = bool(np.any(which != np.arange(which.size)))
    is_warned = any("either order" in warning for warning in found.warnings)
    sigma = np.hypot(found.position_sigma, found.centre_sigma)
    own, pulls = np.abs(misses - misses.mean()).max(), np.mean(np.abs(misses / sigma) ** 2) / 2
    return kind, (np.abs(misses).max(), own, pulls, is_swapped, is_swapped > is_warned, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--first", type=int, default=6000)
    parser.add_argument("--count", type=int, default=24)
    given, kinds = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for kind, row in map(trial, given.folders or rendered(given.first, given.count, scratch)):
            kinds.setdefault(kind, []).append(row)
    print("set | found | within 5 mas | worst image, mas: median, most | less the common shift,")
    print("most | error / sigma, rms | wrong order (unwarned) | CPU seconds: median, most")
    for kind, rows in sorted(kinds.items()):
        if not any(rows):
            print(kind, f"0/{len(rows)}", sep=" | ")
            continue
        worst, own, pulls, swapped, unwarned, seconds = np.array(list(filter(None, rows))).T
        print(
            f"{kind} | {worst.size}/{len(rows)} | {np.sum(worst <= 0.005)} | "
            f"{1e3 * np.median(worst):.1f}, {1e3 * worst.max():.1f} | {1e3 * own.max():.1f} | "
            f"{pulls.mean() ** 0.5:.2f} | {swapped.sum():.0f} ({unwarned.sum():.0f}) | "
            f"{np.median(seconds):.1f}, {seconds.max():.1f}"
        )


if __name__ == "__main__":
    main()
