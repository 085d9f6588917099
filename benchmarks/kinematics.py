"""Score H0 on mocks that have a dispersion, for the manual's tables.

    python benchmarks/kinematics.py single [LENSES]
    python benchmarks/kinematics.py joint [SETS [LENSES [MEAN_SLOPE]]]

A MEAN_SLOPE of 0 gives stars in a halo, in place of power laws.
A true dispersion is that of the mock's own profile, made round, with r_ani drawn from its prior.
"""

import dataclasses
import sys
from functools import partial

import numpy as np
from scipy.special import gamma

import freeform
from freeform.intervals import spell
from freeform.kinematics import Kinematics
from freeform.mass.jeans import jeans
from freeform.mass.profiles import Hernquist
from freeform.simulate import galaxies
from freeform.simulate.calibration import Trial, run_trials
from freeform.simulate.mocks import Mock, make_mock
from freeform.simulate.recipe import PROFILES, Profile, Recipe
from freeform.simulate.scores import statistics

H0, ERROR = 70, 0.05


def squared_speeds(mass: dict[str, float], r: np.ndarray) -> np.ndarray:
    """From the profiles' masses in space, so that no deprojection of the library's is used."""
    if "slope" in mass:
        s = mass["slope"]
        return (
            mass["theta_E"] ** s * r ** (1 - s) * gamma((1 + s) / 2) / gamma(s / 2) / 2 / np.pi**0.5
        )
    a, x = Hernquist(mass["r_eff"]).scale, r / mass["r_s"]
    stars = mass["stars_strength"] * a**2 * r**2 / (r + a) ** 2 / 2
    return (stars + mass["halo_strength"] * mass["r_s"] ** 2 * (np.log1p(x) - x / (1 + x))) / r


def measured(mock: Mock, rng: np.random.Generator) -> freeform.Lens:
    mass = mock.truth.parameters
    r_eff = mass.get("r_eff", mass["theta_E"] * rng.uniform(0.5, 1.5))
    block = Kinematics(dispersion=250, sigma=10, aperture=(1, 1), seeing=0.6, r_eff=r_eff)
    radii, weights, _ = jeans(dataclasses.replace(block, r_ani=0.5 * 10 ** rng.random()))
    true = np.sqrt(mock.lens.distances().speed_scale * weights @ squared_speeds(mass, radii))
    block = dataclasses.replace(block, dispersion=true * rng.normal(1, ERROR), sigma=ERROR * true)
    return dataclasses.replace(mock.lens, kinematics=block)


def single(count: float = 100) -> None:
    print("| Mocks | Dispersion | chi^2 | In 68% | Error | Bias | Failed |\n" + "| --- " * 7 + "|")
    for seed, profile in enumerate(("power-law", "stars-halo"), 21):
        mocks = freeform.make_mocks(int(count), profile=profile, H0=H0, seed=seed)
        rng = np.random.default_rng(seed)
        sets = {"none": mocks.lenses, f"{ERROR:.0%}": [measured(mock, rng) for mock in mocks.mocks]}
        for name, lenses in sets.items():
            scores = run_trials([Trial(lens) for lens in lenses], H0, 1, {})
            found = statistics(scores, H0)
            print(
                f"| `{profile}` | {name} | {found['chi2']:.2f} | {found['coverage_68']:.0%} "
                f"| {found['precision']:.1%} | {found['bias']:+.1%} +- {found['bias_error']:.1%} "
                f"| {sum(not score.converged for score in scores)} |",
                flush=True,
            )


def joint(sets: float = 4, count: float = 16, mean: float = 1.12) -> None:
    slopes = galaxies.CutNormal(mean, 0.13, mean - 0.5, mean + 0.5)
    profile = Profile(partial(galaxies.draw, partial(galaxies.power_law, slopes=slopes)))
    profile = profile if mean else PROFILES["stars-halo"]
    print(
        "| Set | Its mean slope | H0 without | H0 with | Mean slope found |\n" + "| --- " * 5 + "|"
    )
    for seed in range(1, int(sets) + 1):
        mocks = [make_mock(Recipe(H0=H0, seed=seed), at, profile) for at in range(int(count))]
        rng = np.random.default_rng(seed)
        without, found = (
            freeform.joint(lenses, seed=1, threads=1).summary()
            for lenses in ([mock.lens for mock in mocks], [measured(mock, rng) for mock in mocks])
        )
        true = np.mean([2 - 2 * mock.truth.kappa_E for mock in mocks])
        cells = [
            spell(without["H0"], 1),
            spell(found["H0"], 1),
            spell(found["mean_slope_factor"], 2),
        ]
        print(f"| {seed} | {true:.2f} | {' | '.join(cells)} |", *found["notes"], flush=True)


if __name__ == "__main__":
    {"single": single, "joint": joint}[sys.argv[1]](*map(float, sys.argv[2:]))
