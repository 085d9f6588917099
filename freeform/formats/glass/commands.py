"""GLASS's commands, each as what it means for a lens. Public methods have GLASS's names."""

import math
import numbers
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from freeform.formats import classic
from freeform.formats.classic import Fault, Images, Limits, NoEquivalent, Sketch
from freeform.formats.glass.priors import Priors
from freeform.formats.glass.vocabulary import Module, Skipped

_PARITIES = {"min": "min", "sad": "saddle", "saddle": "saddle", "max": "max", "unk": None}
_MOST_NAMED = 20


@dataclass(eq=False, repr=False)
class _Mass:
    point: complex
    name: str | None


class Commands:
    """`line` gives the line of the current call, and `name_of` the variable that holds a value."""

    def __init__(self, line: Callable[[], int], name_of: Callable[[Any], str | None]) -> None:
        self.lenses: list[Sketch] = []
        self.shared = Sketch("", 0, model={"Om": 0.28})
        """The settings of all lenses."""
        self.priors = Priors()
        self._line, self._name_of = line, name_of

    @property
    def _lens(self) -> Sketch:
        if not self.lenses:
            raise Fault("belongs to a lens, so globject must come first")
        return self.lenses[-1]

    def _note(self, text: str) -> None:
        self._lens.note(self._line(), text)

    def _set_for_all(self, key: str, value: Any) -> None:
        earlier = self.shared.lines.get(("model", key))
        if earlier and self.lenses and value != self.shared.model[key]:
            raise Fault(f"differs from line {earlier}, but holds for all lenses; keep one")
        self.shared.set(key, value, self._line())

    # The run.

    def glass_basis(self, name: Any, **_: Any) -> None:
        if not _text(name).endswith("pixels"):
            raise NoEquivalent("use 'glass.basis.pixels'", what=_shown(name))

    def samplex_random_seed(self, seed: Any) -> None:
        if not isinstance(seed, Skipped | None):
            self.shared.set("seed", _whole(seed), self._line())

    def model(self, nmodels: Any = None, **options: Any) -> None:
        if _text(options.get("mode", "default")) != "default":
            raise NoEquivalent("remove it", what="mode, which builds one model from data,")
        if nmodels is not None:
            total = self.shared.model.get("models", 0) + _whole(nmodels)
            self.shared.set("models", total, self._line())

    def include_prior(self, *names: Any) -> None:
        if not all(isinstance(name, str) for name in names):
            raise NoEquivalent("write it for freeform.model instead", what="a prior of your own")
        self.priors.include([*names], self._line())

    def exclude_prior(self, *names: Any) -> None:
        self.priors.exclude([_text(name) for name in names])

    def exclude_all_priors(self) -> None:
        self.priors.exclude_all(self._line())

    # Cosmology.

    def omega(self, om: Any, ol: Any) -> None:
        self._set_for_all("Om", classic.flat_Om(_number(om), _number(ol)))

    def hubble_constant(self, *values: Any) -> None:
        self._set_for_all("H0", classic.H0_range([*map(_number, values)], is_time=False))

    def hubble_time(self, *values: Any) -> None:
        self._set_for_all("H0", classic.H0_range([*map(_number, values)], is_time=True))

    def universe_age(self, *values: Any) -> None:
        vacuum = math.sqrt(1 - self.shared.model["Om"])
        in_hubble_times = 2 / 3 * (math.atanh(vacuum) / vacuum if vacuum else 1)
        self.hubble_time(*(_number(age) / in_hubble_times for age in values))

    # The observation.

    def globject(self, name: Any) -> None:
        classic.check_room(len(self.lenses))
        known = f"lens{len(self.lenses) + 1}" if isinstance(name, Skipped) else _text(name)
        self.lenses.append(Sketch(known, self._line()))

    def zlens(self, z: Any) -> None:
        self._lens.set_z_lens(_number(z), self._line())

    def source(
        self,
        zsrc: Any,
        img0: Any,
        img0parity: Any,
        *rest: Any,
        position: Any = None,
        zcap: Any = None,
    ) -> None:
        if len(rest) % 3:
            raise Fault(
                "each image after the first needs a position, a parity, and a delay or None"
            )
        given = [img0, *rest[::3]]
        source = Images(_number(zsrc), self._line(), [*map(_point, given)])
        for parity in (img0parity, *rest[1::3]):
            if (word := _text(parity).strip().lower()) not in _PARITIES:
                raise Fault(f"a parity is 'min', 'sad' or 'max' (found {_shown(parity)})")
            source.parities.append(_PARITIES[word])
        names = list(dict.fromkeys(filter(None, map(self._name_of, given[:_MOST_NAMED]))))
        source.names = names if len(names) == len(given) else []
        self._lens.sources.append(source)
        for start, delay in enumerate(rest[2::3]):
            limits = self._add_delay(source, start, start + 1, delay)
            if limits and limits.low < 0:
                self._lens.free_order(self._line())
        if position is not None:
            raise NoEquivalent("remove it", what="position, a limit on where the source lies,")
        if zcap is not None:
            raise NoEquivalent("remove it, and the redshifts will set it", what="zcap")

    def delay(self, A: Any, B: Any, delay: Any) -> None:
        if not self._lens.sources:
            raise Fault("source must come first")
        source = self._lens.sources[-1]
        for image in (A, B):
            if _point(image) not in source.points:
                raise Fault(f"{_shown(image)} is not an image of the source on line {source.line}")
        start, end = (source.points.index(_point(image)) for image in (A, B))
        low, high, _ = self._add_delay(source, start, end, delay) or (1, 1, 0)
        is_backwards = high < 0 if start < end else low > 0
        if is_backwards and self._lens.model.get("arrival_order", True):
            raise Fault(f"contradicts the order of the images on line {source.line}")

    def _add_delay(self, source: Images, start: int, end: int, delay: Any) -> Limits | None:
        """None if it says no more than that `end` arrives later."""
        low, high = _pair(delay)
        if high is None and not low:
            return None
        if low is None or high is None:
            raise NoEquivalent("give both limits, or None", what="a delay with one limit")
        if (limits := Limits(_number(low), _number(high), self._line()))[:2] == (0, 0):
            raise Fault("a delay cannot be 0; write None if it is not measured")
        source.add_delay(start, end, limits)
        return limits

    # Mass beyond the map.

    def shear(self, strength: Any = 0.1) -> None:
        lens, value = self._lens, _number(strength)
        if earlier := lens.lines.get(("model", "shear")):
            self._note(f"GLASS adds this shear to that of line {earlier}; here it replaces it")
        lens.lines["model", "shear"] = self._line()
        if 0 <= value <= 1:
            lens.shear, lens.model["shear_angle"] = value, None
        else:
            lens.set_shear_angle(value, self._line())

    def PointMass(self, rx: Any, ry: Any = None, rc: Any = 0, name: Any = None) -> _Mass:
        if rc:
            raise Fault("a core radius, rc, has no equivalent; set it to 0")
        return _Mass(_point(rx if ry is None else (rx, ry)), name and _text(name))

    def external_mass(self, mass_obj: Any, mass_range: Any = None, most: Any = None) -> None:
        """Early versions of GLASS took the two limits as two arguments."""
        if not isinstance(mass_obj, _Mass):
            raise Fault(f"needs a PointMass (found {_shown(mass_obj)})")
        low, high = _pair(mass_range if most is None else (mass_range, most))
        if high is None:
            raise NoEquivalent("give (low, high)", what="a mass with no upper limit")
        limits = Limits(_number(low or 0), _number(high), self._line())
        self._lens.add_mass(classic.PointMass(mass_obj.point, mass_obj.name, limits))

    # The grid.

    def pixrad(self, r: Any) -> None:
        self._lens.set("rp", _whole(r), self._line())

    def maprad(self, r: Any, units: Any = "arcsec") -> None:
        if _text(units) != "arcsec":
            raise NoEquivalent("give it in arcsec", what=f"a radius in {_shown(units)}")
        self._lens.maprad = _number(r)
        self._lens.lines["model", "radius"] = self._line()

    def hires(self, r: Any, refine: Any = 1) -> None:
        if not 0 < _number(r) <= 1:
            raise NoEquivalent("write hires(1, ...)", what="splitting more than the central tile")
        self._lens.set("sp", _whole(refine), self._line())

    # The priors' numbers.

    def symm(self, v: Any = True) -> None:
        self._lens.set("symmetric", bool(v), self._line())

    def steepness(self, lb: Any, ub: Any) -> None:
        least, most = (None if end is None else _number(end) for end in (lb, ub))
        self._lens.model.pop("steepness", None)
        self._lens.set("monotonic", True, self._line())
        self._lens.set_steepness(least, most, self._line())

    def smooth(self, factor: Any = 2, L: Any = None, include_central_pixel: Any = None) -> None:
        self._lens.set("neighbour", _number(factor), self._line())
        if L is not None:
            self._note("the length L has no equivalent; a tile is compared with those it touches")
        if include_central_pixel is None or include_central_pixel:
            self._note("GLASS holds the central tile to this limit too; here that tile is free")

    def local_gradient(self, theta: Any = None, L: Any = None) -> None:
        if theta is not None:
            self._lens.set("gradient", _number(theta), self._line())
        if L is not None:
            self._note("the length L has no equivalent; a tile is compared with those it touches")

    def global_gradient(self, theta: Any) -> None:
        self.local_gradient(theta)

    def min_kappa(self, v: Any) -> None:
        self._lens.floor = _number(v)
        self._lens.lines["model", "positivity"] = self._line()

    def post_process(self, *_: Any, **__: Any) -> None:
        self._note("post_process was skipped; work on the result in Python instead")


def _shown(value: Any) -> str:
    if isinstance(value, Skipped):
        raise value.refusal()
    if isinstance(value, Module):
        raise Skipped(value.name).refusal()
    return reprlib.repr(value)


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise Fault(f"needs a number (found {_shown(value)})")
    return float(value)


def _whole(value: Any) -> int:
    if not _number(value).is_integer():
        raise Fault(f"needs a whole number (found {value})")
    return int(value)


def _text(value: Any) -> str:
    if not isinstance(value, str | int):
        raise Fault(f"needs a text in quotes (found {_shown(value)})")
    return str(value)


def _pair(value: Any) -> tuple[Any, Any]:
    """One value stands for both."""
    values = value if isinstance(value, list | tuple | np.ndarray) else [value]
    if len(values) not in (1, 2):
        raise Fault(f"needs a number, or two limits (found {_shown(value)})")
    return values[0], values[-1]


def _point(value: Any) -> complex:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != 2:
        advice = "; write decimals with a point" * (isinstance(value, tuple) and len(value) == 4)
        raise Fault(f"a position is two numbers, x and y (found {_shown(value)}){advice}")
    return complex(_number(value[0]), _number(value[1]))
