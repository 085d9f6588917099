"""How a lens is to be modelled: the `model` block of a lens file."""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, WrapValidator
from pydantic.dataclasses import dataclass

from freeform.schema import (
    CONFIG,
    MAY_BE_BLANK,
    RANGE,
    FieldError,
    Limits,
    Number,
    Record,
    build,
    one_of,
    plain,
)

WIDE_H0 = (20.0, 200.0)
USUAL_OM, FREE_OM = 0.27, (0.05, 0.5)
AMPLITUDES = ("ellipticity_sigma", "multipole_sigma", "shear_sigma")
"""The settings whose ranges are marginalised, evenly in the logarithm."""
BY_PRIOR: dict[str, dict[str, float | None]] = {
    "smooth": {"shear": 0.5, "elongation": None, "gradient": 45},
    "uniform": {"shear": 0.1, "elongation": 10, "gradient": 45},
}
"""What "auto" stands for."""
SLOPES = (0.2, 1.8)
MAX_RP = 30
MAX_SP = 15
MAX_MODELS = 100_000


def _switch(on: Any, off: Any = None) -> BeforeValidator:
    """Lets a setting be true, for its usual value, or false."""

    def choose(value: Any) -> Any:
        word = str(value).strip().lower()
        if word in ("false", "off", "no", "none"):
            return off
        return on if word in ("true", "on", "yes") else value

    return BeforeValidator(choose)


def _keep_auto(value: Any, check: Callable[[Any], Any]) -> Any:
    return "auto" if str(value).strip().lower() == "auto" else check(value)


_OR_AUTO = WrapValidator(_keep_auto), PlainSerializer(lambda value: value)
"""Lets a setting wait, as the word auto, until the prior is known."""
_AUTO: Any = "auto"
_Amplitude = Annotated[Number, Field(ge=1e-4, le=1)]
_Amplitudes = Annotated[tuple[_Amplitude, _Amplitude], *RANGE]
_Arcsec = Annotated[Number, Field(ge=1e-5, le=1e4)]
_Degrees = Annotated[Number, Field(ge=-360, le=360)]
_H0 = Annotated[Number, Field(ge=1, le=1000)]


@dataclass(frozen=True, config=CONFIG)
class EnclosedMass(Record):
    """Limits on the tiles' mass within `radius` arcsec of the centre."""

    radius: _Arcsec
    mean_kappa: Limits | None = None
    solar_masses: Limits | None = None

    def __post_init__(self) -> None:
        if (self.mean_kappa is None) == (self.solar_masses is None):
            raise ValueError("give either mean_kappa or solar_masses, as [low, high]")


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Settings(Record):
    """Every choice that shapes an ensemble. A prior that is off holds None."""

    key_advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("position_sigma", "centre_sigma", "kappa_ext", "delay_covariance"),
        "is an observation, not a setting; give it beside the lens's images",
    )

    rp: int = Field(default=8, ge=2, le=MAX_RP, description="the grid's radius, in tiles")
    sp: int = Field(default=1, ge=1, le=MAX_SP, description="split the central tile SP x SP")
    tile: _Arcsec | None = Field(
        default=None, description="a tile's side in arcsec, in place of radius"
    )
    radius: _Arcsec | None = Field(
        default=None,
        description="the map's radius in arcsec (default: 1.2 times the outermost image's)",
    )
    prior: Annotated[Literal["uniform", "smooth"], one_of("uniform", "smooth")] = Field(
        default="smooth", description="the weight on models: smooth, or the classic uniform"
    )
    arcs: bool = Field(
        default=True, description="smooth prior: fit the arcs, if the lens has imaging"
    )
    H0: Annotated[tuple[_H0, _H0], *RANGE] = Field(
        default=WIDE_H0, description="H0's range in km/s/Mpc, or one number to fix it"
    )
    Om: Number = Field(
        default=USUAL_OM, ge=0, le=1, description="the matter density of a flat universe"
    )
    shear: Annotated[Number, Field(ge=0, le=1), _switch(0.1, off=0), *_OR_AUTO] = Field(
        default=_AUTO,
        description="the limit on each component of the shear; 0 for none; auto is 0.5, or 0.1 "
        "under the uniform prior",
    )
    shear_angle: Annotated[_Degrees | None, _switch("true")] = Field(
        default=None,
        description="the shear is as from a mass within 22.5 degrees of this direction, counted "
        "from west through north (default: any)",
    )
    symmetric: bool | None = Field(
        default=None, description="make the tiles point-symmetric (default: true for a double)"
    )
    positivity: Annotated[Annotated[Number, Field(ge=0, le=10)] | None, _switch(0)] = Field(
        default=0.0, description="the least kappa that a tile may have"
    )
    neighbour: Annotated[Annotated[Number, Field(gt=1, le=1e3)] | None, _switch(2)] = Field(
        default=2.0, description="the most that a tile may be, over the mean of its neighbours"
    )
    gradient: Annotated[Annotated[Number, Field(gt=0, le=90)] | None, _switch(45), *_OR_AUTO] = (
        Field(
            default=_AUTO,
            description="how many degrees the density gradient may point from the centre; "
            "auto is 45, or under the smooth prior 90 for a lens that rules that out",
        )
    )
    monotonic: Annotated[Annotated[Number, Field(gt=0, le=1e3)] | None, _switch(1)] = Field(
        default=1.0,
        description="the most that a ring's mean may be, over that of the ring inside it",
    )
    elongation: Annotated[Annotated[Number, Field(gt=1, le=1e6)] | None, _switch(10), *_OR_AUTO] = (
        Field(
            default=_AUTO,
            description="the limit on an image's axis ratio; "
            "auto is none, or 10 under the uniform prior",
        )
    )
    arrival_order: bool = Field(default=True, description="the images arrive in the order listed")
    missing_images: bool = Field(
        default=False, description="bright images are left out, so the parities need not add up"
    )
    steepness: Annotated[Limits | None, _switch((0.5, None))] = Field(
        default=None, description="limits LOW HIGH on -dln(kappa)/dln(r); null leaves an end open"
    )
    enclosed_mass: Annotated[tuple[EnclosedMass, ...], MAY_BE_BLANK, _switch(True, off=())] = Field(
        default=(),
        max_length=100,
        description="limits such as '[{radius: 1, mean_kappa: [0.9, 1.1]}]'",
    )
    slope: Annotated[Number, Field(ge=SLOPES[0], le=SLOPES[1])] | None = Field(
        default=None,
        description="smooth prior: the population's mean -dln(kappa)/dln(r) (default: 1, "
        "isothermal; less for a group or cluster)",
    )
    slope_sigma: Annotated[Number, Field(ge=0, le=0.5)] | None = Field(
        default=None,
        description="smooth prior: the slope's scatter (default: 0.13; more for a group)",
    )
    sheet_sigma: Number = Field(
        default=0.07,
        ge=0,
        le=0.15,
        description="with arcs: how much of the slope's scatter is a mass sheet, which they miss",
    )
    radial_sigma: Number = Field(
        default=0.08, ge=0, le=1, description="smooth prior: kappa's scatter about a power law"
    )
    ellipticity_sigma: _Amplitudes = Field(
        default=(0.04, 0.3), description="smooth prior: the range of the m = 2 amplitude"
    )
    twist_sigma: Number = Field(
        default=0.25,
        ge=0,
        le=3,
        description="smooth prior: the part of m = 2 that varies with radius, over the rest",
    )
    multipole_sigma: _Amplitudes = Field(
        default=(0.001, 0.15), description="smooth prior: the range of the other multipoles"
    )
    shear_sigma: _Amplitudes = Field(
        default=(0.015, 0.2), description="smooth prior: the range of the environment's shear"
    )
    models: int = Field(default=1000, ge=1, le=MAX_MODELS, description="how many models to draw")
    chains: Annotated[int, Field(ge=1, le=256)] | None = Field(
        default=None, description="how many chains share the models (default: 4, or a near divisor)"
    )
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = Field(
        default=None, description="the random seed (default: a new one, stored in the result)"
    )

    def __post_init__(self) -> None:
        if self.tile is not None and self.radius is not None:
            raise FieldError("tile", cause="give either tile or radius: each sets the other")
        if any(abs(slope or 0) > 10 for slope in self.steepness or ()):
            raise FieldError("steepness", cause="must lie within -10 to 10; isothermal is 1")

    @property
    def H0_is_fixed(self) -> bool:
        return self.H0[0] == self.H0[1]

    @property
    def H0_is_open(self) -> bool:
        """A narrower range may be meant to cut deep; this one is not."""
        return self.H0[0] <= WIDE_H0[0] and self.H0[1] >= WIDE_H0[1]

    @property
    def shear_axes(self) -> list[tuple[float, float]]:
        """In (gamma1, gamma2): the two components that `shear` limits."""
        turn = 0 if self.shear_angle is None else math.radians(2 * self.shear_angle + 135)
        return [(math.cos(turn), math.sin(turn)), (-math.sin(turn), math.cos(turn))]

    @property
    def usual_chains(self) -> int:
        """If the chains divide the models evenly, the user gets just the number asked for."""
        return self.chains or next((n for n in (4, 5, 6, 7, 8, 3, 2) if self.models % n == 0), 4)

    def updated(self, **changes: Any) -> Settings:
        """A validated copy with these changes. A new tile or radius displaces the old of both."""
        current = plain(self)
        if {"tile", "radius"} & changes.keys():
            current.update(tile=None, radius=None)
        return build(Settings, current | changes)


def _range_if_free(value: Any) -> Any:
    return FREE_OM if str(value).strip().lower() == "free" else value


_Density = Annotated[Number, Field(ge=0, le=1)]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Shared(Record):
    """The settings that belong to a joint run as a whole."""

    prior: Literal["uniform", "smooth"] = "smooth"
    H0: tuple[_H0, _H0] = WIDE_H0
    Om: Annotated[tuple[_Density, _Density], *RANGE, BeforeValidator(_range_if_free)] = (
        USUAL_OM,
        USUAL_OM,
    )
    mean_slope_sigma: Number = Field(default=0.06, ge=0, le=0.15)
    """Of the logarithm of the population's mean slope."""
    models: int = 1000
    chains: int = 4
    seed: int = 0

    @property
    def draws(self) -> int:
        """The models, rounded up so that the chains share them evenly."""
        return self.chains * -(-self.models // self.chains)

    @property
    def Om_is_free(self) -> bool:
        return self.Om[0] < self.Om[1]
