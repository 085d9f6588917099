"""The observation, as frozen dataclasses that validate themselves."""

import dataclasses
import itertools
import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, PlainSerializer
from pydantic.dataclasses import dataclass

from freeform.cosmology import Distances
from freeform.cutout import Cutout
from freeform.kinematics import Kinematics
from freeform.schema import (
    CONFIG,
    MAY_BE_BLANK,
    RANGE,
    FieldError,
    Name,
    Number,
    Record,
    field_keys,
    one_of,
    suggestion,
)
from freeform.settings import Settings

MAX_IN_ALL = 200
MAX_OFFSET = 1000
MAX_REDSHIFT = 1100
MIN_REDSHIFT_GAP = 1e-5
SAME_PLACE = 1e-4
"""Points closer than this, in arcsec, count as one."""

_ONE_KIND_OF_ERROR = "give either sigma (a Gaussian error) or within (hard limits)"
_ROUNDING = 0.05
"""How far a typed covariance may stray from symmetry, or from the delays' own sigmas."""

_Offset = Annotated[Number, Field(ge=-MAX_OFFSET, le=MAX_OFFSET)]
_Redshift = Annotated[Number, Field(ge=1e-3, le=MAX_REDSHIFT)]
_Uncertainty = Annotated[Number, Field(ge=1e-6, le=1e6)]
_EinsteinRadius = Annotated[Number, Field(ge=0, le=1000)]
_PositionError = Annotated[Number, Field(ge=0, le=100)]


@dataclass(frozen=True, config=CONFIG)
class Image(Record):
    """A point image, in arcsec from the lens centre: x to the west, y to the north."""

    name: Name
    x: _Offset
    y: _Offset
    parity: Annotated[
        Literal["min", "saddle", "max"],
        one_of("min", "saddle", "max", minimum="min", sad="saddle", maximum="max"),
    ]

    def __post_init__(self) -> None:
        if self.parity != "max" and math.hypot(self.x, self.y) < SAME_PLACE:
            raise ValueError("is at (0, 0); measure positions from the lens, not from an image")


@dataclass(frozen=True, config=CONFIG)
class Delay(Record):
    """t(to) - t(from) in days, with a Gaussian error `sigma` or hard limits of +-`within`."""

    from_: Annotated[Name, Field(validation_alias="from", serialization_alias="from")]
    to: Name
    days: Annotated[Number, Field(ge=-1e6, le=1e6)]
    sigma: _Uncertainty | None = None
    within: _Uncertainty | None = None

    def __post_init__(self) -> None:
        if self.sigma is not None and self.within is not None:
            raise ValueError(_ONE_KIND_OF_ERROR)

    @property
    def error(self) -> float:
        """In days, of whichever kind."""
        return self.sigma or self.within or 0

    def sigmas_from(self, days: float) -> float:
        """How far a model's value is from a Gaussian delay; 0 for a hard one."""
        return abs(days - self.days) / self.sigma if self.sigma else 0


@dataclass(frozen=True, config=CONFIG)
class Perturber(Record):
    """A point mass or isothermal sphere in the lens plane; `theta_E` is for the first source."""

    kind: Annotated[Literal["point", "sis"], one_of("point", "sis")]
    x: _Offset
    y: _Offset
    theta_E: Annotated[tuple[_EinsteinRadius, _EinsteinRadius], *RANGE]
    name: Name | None = None


@dataclass(frozen=True, config=CONFIG)
class ExternalConvergence(Record):
    """The Gaussian for kappa_ext: mass along the line of sight, which the images cannot see."""

    mean: Annotated[Number, Field(ge=-0.5, le=0.5)]
    sigma: Annotated[Number, Field(ge=0, le=0.2)]


def _exact_if_number(value: Any) -> Any:
    return (
        {"mean": value, "sigma": 0}
        if isinstance(value, str | int | float) and value
        else value or None
    )


def _only_pixels(value: Any) -> Cutout | None:
    """Validation never opens a file, whatever a result or a caller names."""
    if value is not None and not isinstance(value, Cutout):
        raise ValueError("must be a freeform.Cutout; only freeform.read opens FITS files")
    return value


_Pixels = Annotated[
    Cutout | None,
    GetPydanticSchema(lambda _, schema_of: schema_of(Any)),
    AfterValidator(_only_pixels),
    PlainSerializer(lambda cutout: cutout and {"digest": cutout.digest}),
]
_Covariance = Annotated[
    tuple[tuple[Annotated[Number, Field(ge=-1e12, le=1e12)], ...], ...], MAY_BE_BLANK
]
_Images = Annotated[tuple[Image, ...], Field(max_length=20)]
_Delays = Annotated[tuple[Delay, ...], Field(max_length=190), MAY_BE_BLANK]


@dataclass(frozen=True, config=CONFIG)
class Source(Record):
    """One source's images, in order of arrival, and the delays between them."""

    z_source: _Redshift
    images: _Images
    delays: _Delays = ()
    name: Name | None = None
    delay_covariance: _Covariance = ()

    def __post_init__(self) -> None:
        _settle_observations(self)

    @property
    def points(self) -> NDArray[np.complex128]:
        """The images' positions, as x + iy."""
        return np.array([complex(image.x, image.y) for image in self.images])

    @property
    def is_outer(self) -> NDArray[np.bool_]:
        """Which images are no maxima: those that make it a double or a quad."""
        return np.array([image.parity != "max" for image in self.images])

    @property
    def is_quad(self) -> bool:
        return bool(self.is_outer.sum() > 2)

    def ends(self, delay: Delay) -> tuple[int, int]:
        """The places in `images` of the delay's `from` and `to`."""
        return _find(self.images, delay.from_), _find(self.images, delay.to)


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Lens(Record):
    """Everything in a lens file."""

    key_advice: ClassVar[dict[str, str]] = {
        key.lower(): "belongs in the model block" for key in field_keys(Settings)
    }

    name: Name = "lens"
    z_lens: _Redshift
    z_source: _Redshift
    images: _Images
    delays: _Delays = ()
    delay_covariance: _Covariance = ()
    position_sigma: _PositionError | None = None
    centre_sigma: _PositionError | None = None
    kappa_ext: Annotated[ExternalConvergence | None, BeforeValidator(_exact_if_number)] = None
    perturbers: Annotated[tuple[Perturber, ...], Field(max_length=200), MAY_BE_BLANK] = ()
    more_sources: Annotated[tuple[Source, ...], Field(max_length=100), MAY_BE_BLANK] = ()
    kinematics: Annotated[Kinematics | None, BeforeValidator(lambda block: block or None)] = None
    imaging: _Pixels = None
    model: Annotated[Settings, BeforeValidator(lambda block: block or {})] = Field(
        default_factory=Settings
    )

    def __post_init__(self) -> None:
        _settle_observations(self)
        images = sum(len(source.images) for source in self.sources)
        if max(images, len(self.all_delays)) > MAX_IN_ALL:
            cause = f"the limit is {MAX_IN_ALL} images and {MAX_IN_ALL} delays in all"
            raise FieldError("more_sources", cause=cause)
        for index, source in enumerate(self.sources):
            at: tuple[Any, ...] = ("more_sources", index - 1) if index else ()
            if source.z_source < self.z_lens + MIN_REDSHIFT_GAP:
                cause = f"must be above z_lens, {self.z_lens:g} (found {source.z_source:g})"
                raise FieldError(*at, "z_source", cause=f"{cause}; are the two swapped?")
            for image, (place, body) in itertools.product(
                source.images, enumerate(self.perturbers)
            ):
                if math.hypot(image.x - body.x, image.y - body.y) < SAME_PLACE:
                    cause = f"lies on image {image.name}; check its x and y"
                    raise FieldError("perturbers", place, cause=cause)

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """The first source, then `more_sources`."""
        first = Source(self.z_source, self.images, self.delays, None, self.delay_covariance)
        return first, *self.more_sources

    @property
    def all_delays(self) -> list[Delay]:
        return [delay for source in self.sources for delay in source.delays]

    @property
    def all_points(self) -> NDArray[np.complex128]:
        """The positions of every source's images, as x + iy."""
        return np.concatenate([source.points for source in self.sources])

    @property
    def ring_radius(self) -> float:
        """The mean radius of the first source's images, maxima aside: about the Einstein radius."""
        first = self.sources[0]
        return float(np.abs(first.points[first.is_outer if first.is_outer.any() else ...]).mean())

    @property
    def fits_arcs(self) -> bool:
        return self.cutout is not None and self.model.arcs and self.model.prior == "smooth"

    @property
    def has_H0(self) -> bool:
        """H0 is part of a model only if a delay measures it or the user fixes it."""
        return bool(self.all_delays) or self.model.H0_is_fixed

    @property
    def perturber_labels(self) -> list[str]:
        """What messages call each perturber: by its name, or else by its number."""
        return [f"perturber {body.name or n}" for n, body in enumerate(self.perturbers, 1)]

    def distances(self, z_source: float | None = None, Om: Any = None) -> Distances:
        """For a source at this redshift, or else for the first; and for this Om, or its own."""
        return Distances(
            self.z_lens, z_source or self.z_source, self.model.Om if Om is None else Om
        )

    @property
    def positions_are_exact(self) -> bool:
        return not (self.position_sigma or self.centre_sigma)

    @property
    def cutout(self) -> Cutout | None:
        """The pixels of the `imaging` block."""
        return self.imaging

    def with_cutout(self, cutout: Cutout | None) -> Lens:
        """A copy with these pixels, checked against the images and trimmed; or with none."""
        if cutout is not None:
            cutout = cutout.trimmed(float(np.abs(self.all_points).max()))
            cutout.check_shows(self.sources[0].points, [image.name for image in self.images])
        return dataclasses.replace(self, imaging=cutout)

    def with_settings(self, **changes: Any) -> Lens:
        return dataclasses.replace(self, model=self.model.updated(**changes))

    def with_source(self, index: int, **changes: Any) -> Lens:
        """A copy in which these fields of `sources[index]` are changed."""
        if index == 0:
            return dataclasses.replace(self, **changes)
        more = list(self.more_sources)
        more[index - 1] = dataclasses.replace(more[index - 1], **changes)
        return dataclasses.replace(self, more_sources=tuple(more))


def _settle_observations(source: Source | Lens) -> None:
    """Check them, and give each delay the sigma that a covariance implies."""
    _check_images(source.images)
    _check_delays(source.images, source.delays)
    if source.delay_covariance:
        object.__setattr__(source, "delays", _with_sigmas(source.delays, source.delay_covariance))
    for place, delay in enumerate(source.delays):
        if delay.sigma is None and delay.within is None:
            raise FieldError("delays", place, cause=_ONE_KIND_OF_ERROR)


def _with_sigmas(
    delays: tuple[Delay, ...], covariance: tuple[tuple[float, ...], ...]
) -> tuple[Delay, ...]:
    count = len(delays)
    if {len(covariance), *map(len, covariance)} != {count}:
        cause = f"must have {count} rows of {count} numbers: one for each delay, in their order"
        raise FieldError("delay_covariance", cause=cause)
    matrix = np.array(covariance)
    if matrix.diagonal().min() < 1e-12:
        raise FieldError("delay_covariance", cause="must have variances above 0 on its diagonal")
    sigmas = np.sqrt(matrix.diagonal())
    correlation = matrix / np.outer(sigmas, sigmas)
    if np.abs(correlation - correlation.T).max() > _ROUNDING:
        raise FieldError("delay_covariance", cause="must be symmetric; give both triangles")
    if np.linalg.eigvalsh(correlation + correlation.T)[0] < 1e-6:
        cause = "must be positive definite; leave out any delay that is a sum of the others"
        raise FieldError("delay_covariance", cause=cause)
    for place, (delay, sigma) in enumerate(zip(delays, sigmas, strict=True)):
        if delay.within or abs((delay.sigma or sigma) / sigma - 1) > _ROUNDING:
            cause = f"delay_covariance, in days^2, gives it a sigma of {sigma:.3g}; remove one"
            raise FieldError("delays", place, "within" if delay.within else "sigma", cause=cause)
    return tuple(dataclasses.replace(d, sigma=s) for d, s in zip(delays, sigmas, strict=True))


def _check_images(images: tuple[Image, ...]) -> None:
    if len(images) < 2:
        raise FieldError("images", cause=f"at least two are needed (found {len(images)})")
    for (_, other), (place, second) in itertools.combinations(enumerate(images), 2):
        if other.name == second.name:
            raise FieldError(
                "images", place, "name", cause=f"{other.name} is used twice; rename one"
            )
        if math.hypot(other.x - second.x, other.y - second.y) < SAME_PLACE:
            cause = f"{other.name} and {second.name} are at the same place; check their x and y"
            raise FieldError("images", place, cause=cause)


def _check_delays(images: tuple[Image, ...], delays: tuple[Delay, ...]) -> None:
    pairs = set()
    for place, delay in enumerate(delays):
        for key, name in (("from", delay.from_), ("to", delay.to)):
            if _find(images, name) < 0:
                advice = suggestion(name, (image.name for image in images))
                raise FieldError("delays", place, key, cause=f"no image is named {name}; {advice}")
        pair = frozenset((_find(images, delay.from_), _find(images, delay.to)))
        if len(pair) == 1:
            raise FieldError("delays", place, cause=f"from and to are both {delay.to}; change one")
        if pair in pairs:
            cause = f"{delay.from_} and {delay.to} have a delay already; keep one"
            raise FieldError("delays", place, cause=cause)
        pairs.add(pair)


def _find(images: tuple[Image, ...], name: str) -> int:
    """The place of the one image with this name, in another letter case if need be; else -1."""
    exact = [place for place, image in enumerate(images) if image.name == name]
    loose = [place for place, image in enumerate(images) if image.name.lower() == name.lower()]
    found = exact or loose
    return found[0] if len(found) == 1 else -1
