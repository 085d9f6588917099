"""The lens galaxy's measured velocity dispersion: the `kinematics` block of a lens file."""

from typing import Annotated

from pydantic import Field
from pydantic.dataclasses import dataclass

from freeform.schema import CONFIG, Number, Record

_Positive = Annotated[Number, Field(gt=0)]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Kinematics(Record):
    """Speeds are in km/s, and lengths in arcsec. `seeing` is a full width at half maximum."""

    dispersion: _Positive
    sigma: _Positive
    aperture: tuple[_Positive, _Positive]
    seeing: _Positive
    r_eff: _Positive
