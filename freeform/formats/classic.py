"""What GLASS and PixeLens inputs have in common: their units, and their way with delays."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from freeform.cosmology import Distances
from freeform.errors import InputError
from freeform.formats.draft import Draft, place_in
from freeform.lens import MAX_REDSHIFT
from freeform.schema import Location
from freeform.settings import BY_PRIOR, WIDE_H0

_H0_GYR = 977.814
"""H0 in km/s/Mpc, times 1 / H0 in Gyr."""
_SHEAR_OF_AN_ANGLE = 0.1
_EXACT = 1e-3
"""An exact delay is given limits of this part of itself."""
MAX_LENSES = 1000
_FLAT = 0.005
_MOST_FAULTS = 50


class Fault(Exception):
    """Why a command cannot be carried over."""


class NoEquivalent(Fault):
    """The command is sound, so reading can go on to find any others like it."""

    def __init__(self, advice: str, what: str = "") -> None:
        super().__init__(f"{what} has no equivalent; {advice}".lstrip())


class Limits(NamedTuple):
    low: float
    high: float
    line: int


@dataclass
class Images:
    """Of one source, in order of arrival. `delays` are keyed by places in `points`."""

    z_source: float
    line: int
    points: list[complex] = field(default_factory=list)
    parities: list[str | None] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    delays: dict[tuple[int, int], Limits] = field(default_factory=dict)

    def add_delay(self, start: int, end: int, limits: Limits) -> None:
        """Where a pair has two, both hold."""
        low, high, line = limits
        if low > high:
            raise Fault(f"a delay's lower limit comes first: write [{high:g}, {low:g}]")
        if (end, start) in self.delays:
            start, end, low, high = end, start, -high, -low
        old = self.delays.get((start, end), Limits(low, high, line))
        if low > old.high or high < old.low:
            raise Fault(f"contradicts the delay between the same images on line {old.line}")
        self.delays[start, end] = Limits(max(low, old.low), min(high, old.high), line)


class PointMass(NamedTuple):
    """Its mass is in units of critical density times arcsec^2."""

    point: complex
    name: str | None
    mass: Limits


@dataclass
class Sketch:
    """One lens as the commands build it up. `shear`, `floor` and `masses` are in their units."""

    name: str
    line: int
    z_lens: float | None = None
    sources: list[Images] = field(default_factory=list)
    masses: list[PointMass] = field(default_factory=list)
    shear: float = 0
    floor: float = 0
    maprad: float | None = None
    """To the middle of the outermost tiles."""
    model: dict[str, Any] = field(default_factory=dict)
    lines: dict[Location, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def set(self, key: str, value: Any, line: int) -> None:
        self.model[key] = value
        self.lines["model", key] = line

    def note(self, line: int, text: str) -> None:
        self.notes.append(f"Line {line}: {text}.")

    def take(self, shared: Sketch) -> None:
        """The settings of a whole file."""
        self.model |= shared.model
        self.lines |= shared.lines
        self.notes += shared.notes

    def lacks(self, start: str, redshift: str, images: str) -> list[tuple[int, str]]:
        """The faults of an unfinished lens, in the words of these commands."""
        missing = [redshift] * (self.z_lens is None) + [images] * (not self.sources)
        return [(self.line, f"{start}: this lens has no {what}; add it") for what in missing]

    def set_z_lens(self, z: float, line: int) -> None:
        if self.sources and self.z_lens not in (None, z):
            raise Fault(f"gives {self.name:.40} a second redshift; start a new lens above it")
        self.z_lens, self.lines["z_lens",] = z, line

    def add_mass(self, body: PointMass) -> None:
        if not 0 <= body.mass.low <= body.mass.high:
            raise Fault("the limits on a mass must be 0 or more, with the lower one first")
        self.masses.append(body)

    def free_order(self, line: int) -> None:
        self.set("arrival_order", False, line)
        self.note(line, "a delay may be negative, so the order of arrival is left free")

    def set_shear_angle(self, degrees: float, line: int) -> None:
        self.shear = _SHEAR_OF_AN_ANGLE
        self.set("shear_angle", degrees, line)
        self.note(line, "shear is an angle here, not a strength, and becomes shear_angle")

    def set_steepness(self, least: float | None, most: float | None, line: int) -> None:
        if least or most is not None:
            self.set("steepness", [least, most], line)

    def draft(
        self, origin: str, code: str, tile: Callable[[Sketch, int], float], is_scaled: bool
    ) -> Draft:
        """`tile` gives the code's usual side at an rp. Scaled units are ours times D_s / D_ls."""
        efficiency = self._efficiency() if is_scaled else 1
        model = {"prior": "uniform", "symmetric": False, **self.model}
        if model.get("gradient") == BY_PRIOR["uniform"]["gradient"]:
            del model["gradient"]
        model |= {"shear": _rounded(self.shear * efficiency)}
        model |= {"positivity": _rounded(self.floor * efficiency)}
        if (rp := model.setdefault("rp", 8)) > 1 and any(s.points for s in self.sources):
            model["radius"] = self._radius(rp, tile(self, rp))

        lines = {(): self.line, **self.lines}
        sources = [self._source(index, lines) for index in range(len(self.sources))]
        lines |= {("perturbers", at): body.mass.line for at, body in enumerate(self.masses)}
        data = {"name": self.name, "z_lens": self.z_lens, **sources[0], "model": model}
        data["more_sources"] = sources[1:]
        data["perturbers"] = [
            {"kind": "point", "name": name, "x": point.real, "y": point.imag}
            | {"theta_E": [_rounded(math.sqrt(m * efficiency / math.pi)) for m in mass[:2]]}
            for point, name, mass in self.masses
        ]
        place = functools.partial(place_in, origin, lines)
        return Draft(data, place, (*self._general_notes(code), *self.notes))

    def _radius(self, rp: int, usual_tile: float) -> float:
        reach = max(abs(point) for source in self.sources for point in source.points)
        if self.maprad is not None:
            if (radius := self.maprad / rp * (rp + 0.5)) > reach:
                return _rounded(radius)
            self.note(
                self.lines["model", "radius"],
                "a map that leaves out an image has no equivalent, so it has its usual radius",
            )
        return _rounded(usual_tile * (rp + 0.5))

    def _efficiency(self) -> float:
        """1 for numbers that the schema is about to refuse."""
        z_lens, z_source, Om = self.z_lens or 0, self.sources[0].z_source, self.model["Om"]
        is_valid = 0 < z_lens < z_source <= MAX_REDSHIFT and 0 <= Om <= 1
        return float(Distances(z_lens, z_source, Om).efficiency) if is_valid else 1

    def _source(self, index: int, lines: dict[Location, int]) -> dict[str, Any]:
        source = self.sources[index]
        at: Location = ("more_sources", index - 1) if index else ()
        lines |= {(*at, key): source.line for key in ("z_source", "images")}
        names = source.names or [str(n + 1) for n in range(len(source.points))]
        delays = []
        for place, ((start, end), (low, high, line)) in enumerate(source.delays.items()):
            lines[*at, "delays", place] = line
            days = _rounded((low + high) / 2, 12)
            within = _rounded((high - low) / 2, 9) or _rounded(_EXACT * max(abs(days), 1), 1)
            delays.append({"from": names[start], "to": names[end], "days": days, "within": within})
        images = [
            {"name": name, "x": point.real, "y": point.imag, "parity": parity}
            for name, point, parity in zip(names, source.points, source.parities, strict=True)
        ]
        return {"z_source": source.z_source, "images": images, "delays": delays}

    def _general_notes(self, code: str) -> list[str]:
        notes = [
            f"The model block keeps {code}'s uniform prior and limits, under which H0's errors are "
            "too small. For errors that hold, delete that block and give each delay its sigma.",
            "x is kept as it is, and taken to point west. If yours points east, only the maps are "
            "mirrored.",
        ]
        if "H0" not in self.model and any(source.delays for source in self.sources):
            notes.append(
                "H0 has no limits in the input; here they are {:g} and {:g}.".format(*WIDE_H0)
            )
        return notes + [
            f"Line {line}: an exact delay is given limits of about {_EXACT:.1%}."
            for source in self.sources
            for low, high, line in source.delays.values()
            if low == high
        ]


def check_faults(origin: str, faults: list[tuple[int, str]]) -> None:
    """Each fault is a line and a cause."""
    if faults:
        shown = list(dict.fromkeys(faults))[:_MOST_FAULTS]
        raise InputError("\n".join(f"{origin}, line {line}: {cause}" for line, cause in shown))


def check_room(lenses: int) -> None:
    """For one more."""
    if lenses >= MAX_LENSES:
        raise Fault(f"the limit is {MAX_LENSES:,} lenses in a file")


def flat_Om(matter: float, vacuum: float) -> float:
    if abs(matter + vacuum - 1) > _FLAT:
        advice = f"the densities must add up to 1 (found {matter + vacuum:g})"
        raise NoEquivalent(advice, what="a curved universe")
    return matter


def H0_range(values: list[float], is_time: bool) -> list[float]:
    """From one or two values of H0, or of its inverse in Gyr."""
    if not 1 <= len(values) <= 2 or min(values) <= 0:
        raise Fault("takes one number above 0, or two for a range")
    H0 = [_rounded(_H0_GYR / value) if is_time else value for value in values]
    return [min(H0), max(H0)]


def _rounded(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")
