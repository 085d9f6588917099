"""Which mocks to make."""

import re
import secrets
from collections.abc import Callable
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field
from pydantic.dataclasses import dataclass

from freeform.cosmology import Distances
from freeform.schema import CONFIG, Number, Record, one_of
from freeform.settings import Settings
from freeform.simulate import galaxies, prior
from freeform.simulate.truth import Truth

MAX_COUNT = 10_000


class Profile(NamedTuple):
    draw: Callable[[np.random.Generator, int, Distances], Truth]
    """Given the number of images that are wanted, 2 or 4, and the redshifts."""
    spellings: tuple[str, ...] = ()


PROFILES = {
    "isothermal": Profile(partial(galaxies.draw, galaxies.isothermal), ("sie", "iso")),
    "power-law": Profile(partial(galaxies.draw, galaxies.power_law), ("powerlaw", "epl", "pemd")),
    "stars-halo": Profile(
        partial(galaxies.draw, galaxies.stars_in_halo),
        ("composite", "stars-nfw", "stars-in-halo", "stars-and-halo", "hernquist-nfw"),
    ),
    "prior": Profile(prior.draw, ("smooth",)),
}

_Profile = Annotated[
    str,
    one_of(*PROFILES, **{word: name for name in PROFILES for word in PROFILES[name].spellings}),
    BeforeValidator(lambda word: re.sub(r"[\s_+]+", "-", str(word).strip())),
]
_Images = Annotated[str, one_of("quads", "doubles", "both", quad="quads", double="doubles")]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Recipe(Record):
    """Everything that decides a set of mocks."""

    count: int = Field(default=100, ge=1, le=MAX_COUNT)
    H0: Number = Field(default=70.0, ge=1, le=1000)
    Om: Number = Field(default_factory=lambda: Settings().Om, ge=0, le=1)
    profile: _Profile = "power-law"
    images: _Images = "both"
    seed: int = Field(default_factory=lambda: secrets.randbelow(2**31), ge=0, lt=2**63)

    def multiplicity(self, index: int) -> int:
        return {"quads": 4, "doubles": 2, "both": 2 if index % 2 else 4}[self.images]
