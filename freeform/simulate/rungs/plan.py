"""Which rung to make."""

import secrets
from typing import Annotated

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass

from freeform.schema import CONFIG, FieldError, Number, Record, one_of

OM = 0.27
_H0_RANGE = 50, 90

_Profile = Annotated[
    str,
    one_of("power-law", "isothermal", powerlaw="power-law", sie="isothermal", iso="isothermal"),
]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Plan(Record):
    """With the user's own files, this decides every byte of a rung."""

    rung: int = Field(ge=0, le=3)
    count: int = Field(default=16, ge=1)
    seed: int = Field(default_factory=lambda: secrets.randbelow(2**53), ge=0, lt=2**63)
    profile: _Profile | None = None
    H0: Annotated[Number, Field(ge=10, le=500)] | None = None

    def __post_init__(self) -> None:
        if self.profile and self.rung == 3:
            raise FieldError("profile", cause="is for rungs 0 to 2; rung 3 has no power laws")

    @property
    def true_H0(self) -> float:
        return self.H0 or round(self.stream(0).uniform(*_H0_RANGE), 3)

    def stream(self, number: int) -> np.random.Generator:
        """Lenses count from 1. Each has its own, so that none depends on the others."""
        key = self.rung, number
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
