"""Draw a lens, and observe it."""

from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.cosmology import Distances
from freeform.lens import Delay, Image, Lens
from freeform.simulate.recipe import PROFILES, Profile, Recipe
from freeform.simulate.truth import TrueImages, Truth

POSITION_SIGMA = 0.005
CENTRE_SIGMA = 0.01

_Z_LENS = (0.2, 1.0)
_Z_SOURCE = (1.2, 3.0)
_DELAY_SHARE = 0.01
_LEAST_DELAY_SIGMA = 0.25
_NAMES = "ABCDEFGH"


class Mock(NamedTuple):
    """`lens` is what was observed. `days` are the true arrivals, after the first image."""

    lens: Lens
    truth: Truth
    days: Floats


class MockSet(NamedTuple):
    recipe: Recipe
    mocks: list[Mock]

    @property
    def lenses(self) -> list[Lens]:
        return [mock.lens for mock in self.mocks]


def make_mock(recipe: Recipe, index: int, profile: Profile | None = None) -> Mock:
    """Each lens has its own random stream, so it does not depend on the others."""
    rng = np.random.default_rng(np.random.SeedSequence(recipe.seed, spawn_key=(index,)))
    z_lens, z_source = (round(rng.uniform(*span), 3) for span in (_Z_LENS, _Z_SOURCE))
    distances = Distances(z_lens, z_source, recipe.Om)
    truth = (profile or PROFILES[recipe.profile]).draw(rng, recipe.multiplicity(index), distances)
    fermat = truth.images.fermat
    days = (fermat - fermat[0]) * distances.delay_scale / recipe.H0
    return Mock(observe(rng, f"mock{index + 1:05d}", distances, truth.images, days), truth, days)


def delay_sigmas(days: Floats) -> Floats:
    return np.maximum(_DELAY_SHARE * np.abs(days), _LEAST_DELAY_SIGMA)


def observe(
    rng: np.random.Generator, name: str, distances: Distances, images: TrueImages, days: Floats
) -> Lens:
    """Add noise to the positions and the delays, and round them far below it."""
    centre = complex(*rng.normal(0, CENTRE_SIGMA, 2))
    noise = rng.normal(0, POSITION_SIGMA, 2 * days.size).view(complex)
    seen = np.round(images.position + noise - centre, 5).tolist()
    sigmas = np.round(delay_sigmas(days[1:]), 3)
    measured = np.round(rng.normal(days[1:], sigmas), 3)
    return Lens(
        name=name,
        z_lens=distances.z_lens,
        z_source=distances.z_source,
        images=tuple(
            Image(label, point.real, point.imag, parity)
            for label, point, parity in zip(_NAMES, seen, images.parity.tolist(), strict=False)
        ),
        delays=tuple(
            Delay(_NAMES[0], label, lag, sigma)
            for label, lag, sigma in zip(_NAMES[1:], measured, sigmas, strict=False)
        ),
        position_sigma=POSITION_SIGMA,
        centre_sigma=CENTRE_SIGMA,
    )
