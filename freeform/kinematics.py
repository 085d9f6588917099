"""The lens galaxy's measured velocity dispersion: the `kinematics` block of a lens file."""

import dataclasses
import math
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.dataclasses import dataclass

from freeform.schema import CONFIG, RANGE, FieldError, Number, Record

_SPEEDS = 20, 2000
_MOST_ERROR = 0.3
"""Over the dispersion. A vaguer measurement says nothing, and its error is no Gaussian."""


def _within(low: float, high: float, unit: str, slip: str) -> AfterValidator:
    def check(value: float) -> float:
        if not low <= value <= high:
            cause = f"must be from {low:g} to {high:g} {unit} (found {value:g})"
            raise ValueError(cause + f"; is it in {slip}?" * (value > high))
        return value

    return AfterValidator(check)


def _two_sides(value: Any) -> Any:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(
            "must be a rectangle's two sides, as [length, width]. One number could be a side, a "
            "radius or a diameter; for a circle, give aperture_radius instead"
        )
    return value


_Length = Annotated[Number, _within(0.01, 60, "arcsec", "pixels or milliarcsec")]
_Anisotropy = Annotated[Number, Field(ge=0.1, le=1000)]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Kinematics(Record):
    """Speeds are in km/s, and lengths in arcsec. `seeing` is a full width at half maximum."""

    key_advice: ClassVar[dict[str, str]] = {
        "error": "unknown key; the dispersion's error is sigma",
        "radius": "unknown key; give aperture_radius for a circle, and r_eff for the light",
        **dict.fromkeys(("beta", "anisotropy"), "unknown key; the anisotropy is set by r_ani"),
    }

    dispersion: Annotated[Number, _within(*_SPEEDS, "km/s", "m/s")]
    sigma: Annotated[Number, Field(gt=0)]
    aperture: Annotated[tuple[_Length, _Length], BeforeValidator(_two_sides)] | None = None
    aperture_radius: _Length | None = None
    seeing: Annotated[Number, _within(0, 4, "arcsec", "pixels or milliarcsec")]
    r_eff: _Length
    sersic: Annotated[Number, Field(ge=0.5, le=10)] | None = None
    """The light's index. With none, the light is Hernquist's."""
    r_ani: Annotated[tuple[_Anisotropy, _Anisotropy], *RANGE] = (0.5, 5.0)
    """Osipkov and Merritt's radius, over r_eff; even in the logarithm."""

    def __post_init__(self) -> None:
        if (self.aperture is None) == (self.aperture_radius is None):
            raise ValueError("give either aperture, as [length, width], or aperture_radius")
        least, most = self.dispersion / 1000, _MOST_ERROR * self.dispersion
        if not least <= self.sigma <= most:
            cause = f"is the dispersion's error in km/s, and must be from {least:.3g} to {most:.3g}"
            raise FieldError("sigma", cause=f"{cause} (found {self.sigma:g})")

    def without_sheet(self, mean: float, sigma: float) -> Kinematics:
        """As it would be measured with no kappa_ext, whose error it takes on."""
        rest = 1 - mean
        dispersion = min(max(self.dispersion / math.sqrt(rest), _SPEEDS[0]), _SPEEDS[1])
        share = math.hypot(self.sigma / self.dispersion, sigma / rest / 2)
        error = max(min(share, _MOST_ERROR) * dispersion, dispersion / 1000)
        return dataclasses.replace(self, dispersion=dispersion, sigma=error)
