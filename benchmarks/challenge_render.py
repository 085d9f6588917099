"""Render the challenge's exposures here and with lenstronomy: the time, and the error.

    python benchmarks/challenge_render.py [--count N]

Each renders the same power laws with shear, Sersic galaxies and quasars, on the same samples and
with the same PSF, and bins them to the eight noiseless exposures. Our time includes our table of
deflections and the PSF's transform; lenstronomy's set-up, compilation and cached transform are
free. The error is that of the drizzled frame, over its noise map, against lenstronomy at its most
careful.
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from freeform.arrays import Floats
from freeform.formats.rung_folder import truth_of
from freeform.mass.profiles import PowerLaw
from freeform.simulate.rungs import camera, optics, rays
from freeform.simulate.rungs.hosts import draw_host
from freeform.simulate.rungs.monitoring import measure
from freeform.simulate.rungs.plan import Plan
from freeform.simulate.rungs.rendering import render
from freeform.simulate.rungs.system import System, draw_system

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import challenge_peer as peer

REPEATS = 3
OURS = "freeform"


def smooth_system(number: int) -> tuple[System, dict[str, Any]]:
    """Rung 1's mass, with rung 0's source."""
    plan = Plan(rung=1, seed=1)
    rng = plan.stream(number)
    system = draw_system(rng, plan, number)
    host, host_data = draw_host(rng, system.source, True, None)
    system = system._replace(host=host_data, sky=system.sky._replace(host=host))
    return system, truth_of("", system, measure(rng, system))


def renderers(system: System, lens: dict[str, Any], psf: Floats) -> dict[str, Callable[[], Floats]]:
    def ours() -> Floats:
        mass = PowerLaw(**{key: value for key, value in lens["mass"].items() if key != "profile"})
        traced = rays.through_power_law(mass, system.galaxy.shear)
        return render(system.sky._replace(rays=traced), psf)

    near = {"compute_mode": "adaptive", "supersampled_indexes": peer.near_cusps(lens, 0.1)}
    samplings = {
        "1 ray a sample": {"supersampling_factor": 1},
        "9 rays, as the challenge had": {"supersampling_factor": 3},
        "400 rays near the cusps": {"supersampling_factor": 20, **near},
    }
    return {OURS: ours} | {
        f"lenstronomy {profile}, {name}": peer.renderer(
            lens, psf, profile, convolution_type="fft_static", **numerics
        )
        for name, numerics in samplings.items()
        for profile in ("EPL", "EPL_NUMBA")
    }


def best_time(renderer: Callable[[], Floats]) -> tuple[float, Floats]:
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        exposures = camera.dithered(renderer())
        seconds.append(time.process_time() - start)
    return min(seconds), exposures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8)
    psf = optics.diffracted(optics.Optics())
    seconds, errors = defaultdict(list), defaultdict(list)
    for number in range(1, parser.parse_args().count + 1):
        system, lens = smooth_system(number)
        careful = camera.drizzled(camera.dithered(peer.careful_sky(lens, psf)))
        for name, renderer in renderers(system, lens, psf).items():
            took, exposures = best_time(renderer)
            seconds[name].append(took)
            errors[name].append((camera.drizzled(exposures) - careful) / camera.noise_map(careful))
    print("| Renderer | ms | Times ours | Largest error / noise | rms |\n" + "| --- " * 5 + "|")
    for name, each in seconds.items():
        mean, error = np.mean(each), np.array(errors[name])
        ratio, largest = mean / np.mean(seconds[OURS]), np.abs(error).max()
        rms = np.sqrt(np.mean(error**2))
        print(f"| {name} | {1000 * mean:.1f} | {ratio:.1f} | {largest:.2g} | {rms:.2g} |")


if __name__ == "__main__":
    # lenstronomy divides by 0 for the ray through the centre.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        main()
