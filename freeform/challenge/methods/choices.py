"""What a user may choose about a method."""

import os
from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic.dataclasses import dataclass

from freeform.schema import CONFIG, FilePath, Number, Record, one_of
from freeform.settings import MAX_RP, MAX_SP

_Summary = Annotated[str, one_of("mean", "median", gaussian="mean", quantiles="median")]
_Average = Annotated[
    str, one_of("plain", "weighted", "scatter", **{"inverse-variance": "weighted"})
]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Choices(Record):
    """Each method reads only some of these, and may have defaults of its own."""

    cutoff: Annotated[Number, Field(gt=0)] | None = None
    """A lens with a larger error, in km/s/Mpc, counts as a failure."""
    seed: int = Field(default=1, ge=0, lt=2**63)
    rp: int = Field(default=8, ge=2, le=MAX_RP)
    sp: int = Field(default=3, ge=1, le=MAX_SP)
    summary: _Summary = "mean"
    average: _Average = "plain"
    position_error: Number = Field(default=0.02, ge=1e-4, le=1)
    weights: Annotated[FilePath, BeforeValidator(os.fspath)] | None = None
