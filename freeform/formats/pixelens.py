"""PixeLens input: keywords, each followed by its numbers, with line breaks anywhere."""

import math
import re
from collections.abc import Iterator
from typing import Any

from freeform.errors import InputError
from freeform.formats import classic
from freeform.formats.classic import Fault, Images, Limits, PointMass, Sketch
from freeform.formats.draft import Draft
from freeform.schema import suggestion

_COUNTS = {
    **dict.fromkeys(("symm", "verbose"), 0),
    **dict.fromkeys(("zlens", "pixrad", "maprad", "subdiv", "shear", "g", "models", "random"), 1),
    **dict.fromkeys(("minsteep", "maxsteep", "dgcone", "kann", "cmax"), 1),
    **{"redshifts": 2, "cosm": 2, "vdisp": 3, "delay": 3, "ptmass": 4},
}
"""How many numbers each keyword takes."""
_IMAGES = {"double": 2, "quad": 4, "multi": None}
_PARITIES = {1: "min", 2: "saddle", 3: "max"}
_SETTINGS = {"pixrad": "rp", "dgcone": "gradient"}
_LONGEST_DELAY = 1000
"""PixeLens takes any longer one as a lower limit."""


def is_input(text: str) -> bool:
    pattern = r"(?im)(?:^|\s)(redshifts|zlens|pixrad|double|quad|multi)\s+[-+\u2212]?[\d.]"
    found = {word.lower() for word in re.findall(pattern, re.sub("#.*", "", text))}
    return bool(found - _IMAGES.keys())


def drafts(text: str, origin: str) -> list[Draft]:
    """Raises InputError, with a line for each keyword that cannot be carried over."""
    return _Reader(text).drafts(origin)


class _Reader:
    def __init__(self, text: str) -> None:
        self._words = _words(text)
        self._line = 1
        self._lenses: list[_Object] = []
        self._shared = Sketch("", 0)
        self._Om = (0.3, 0)
        """With its line. It holds until it is set again."""

    def drafts(self, origin: str) -> list[Draft]:
        faults = []
        for line, word in self._words:
            self._line, keyword = line, word.lower()
            try:
                self._obey(keyword)
            except classic.NoEquivalent as fault:
                faults.append((line, f"{keyword:.40}: {fault}"))
            except Fault as fault:
                faults.append((self._line, f"{keyword:.40}: {fault}"))
                break
        classic.check_faults(origin, faults)
        if not self._lenses:
            raise InputError(f"{origin}: defines no lens; start each with object NAME")
        for lens in self._lenses:
            lens.take(self._shared)
            faults += lens.lacks("object", "redshifts or zlens", "double, quad or multi")
        classic.check_faults(origin, faults)
        return [lens.finished(origin) for lens in self._lenses]

    def _obey(self, keyword: str) -> None:
        if keyword == "object":
            classic.check_room(len(self._lenses))
            self._lenses.append(_Object(self._word(), self._line))
        elif keyword not in _COUNTS and keyword not in _IMAGES:
            if re.fullmatch(r"[-+\d.e]+", keyword):
                raise Fault(
                    "is one number too many. After redshifts, a delay follows each image but the "
                    "first; after zlens there are none"
                )
            advice = suggestion(keyword, ["object", *_IMAGES, *_COUNTS])
            raise Fault(f"is not a keyword of PixeLens; start a comment with #, or {advice}")
        elif not self._lenses:
            raise Fault("belongs to a lens, so object NAME must come first")
        elif keyword in _IMAGES:
            self._read_images(self._lenses[-1], _IMAGES[keyword])
        else:
            line = self._line
            self._set(keyword, [self._number() for _ in range(_COUNTS[keyword])], line)
        self._lenses[-1].set("Om", *self._Om)

    def _set(self, keyword: str, values: list[float], line: int) -> None:
        lens = self._lenses[-1]
        command: list[Any] = [keyword, *values]
        match command:
            case ("redshifts" | "zlens", z_lens, *z_source):
                lens.set_z_lens(z_lens, line)
                lens.z_source = z_source[0] if z_source else None
            case ("pixrad" | "dgcone", value):
                lens.set(_SETTINGS[keyword], value, line)
            case ("models" | "random", value):
                self._shared.set("models" if keyword == "models" else "seed", value, line)
            case ("g", value):
                H0 = classic.H0_range([value], is_time=True)
                if self._shared.model.get("H0", H0) != H0:
                    raise Fault("differs from an earlier g, but all objects share one H0")
                self._shared.set("H0", H0, line)
            case ("cosm", matter, vacuum):
                self._Om = classic.flat_Om(matter, vacuum), line
            case ("symm",):
                lens.set("symmetric", True, line)
            case ("maprad", value):
                lens.maprad, lens.lines["model", "radius"] = value or None, line
            case ("shear", degrees):
                lens.set_shear_angle(degrees, line)
            case ("ptmass", x, y, low, high):
                lens.add_mass(PointMass(complex(x, y), None, Limits(low, high, line)))
            case ("minsteep" | "maxsteep", value):
                lens.steepness[keyword], lens.lines["model", "steepness"] = value, line
            case ("cmax", _):
                lens.note(line, "cmax has no equivalent, so the central tile is free")
            case ("delay", *_):
                lens.note(line, "delay has no effect, here or in PixeLens")
            case ("kann", value) if value:
                raise classic.NoEquivalent("the nearest setting is enclosed_mass")
            case ("vdisp", *_):
                raise classic.NoEquivalent("remove it, and give the lens file a kinematics block")

    def _read_images(self, lens: _Object, count: int | None) -> None:
        if lens.z_lens is None:
            raise Fault("redshifts or zlens must come first")
        line, listed = self._line, count or int(self._number())
        source = Images(self._number() if lens.z_source is None else lens.z_source, line)
        lens.sources.append(source)
        for place in range(listed):
            source.points.append(complex(self._number(), self._number()))
            parity = 1 + (2 * place >= count) if count else self._number()
            if parity not in _PARITIES:
                raise Fault(f"a parity is 1, 2 or 3, for min, saddle or max (found {parity:g})")
            source.parities.append(_PARITIES[int(parity)])
            if place and lens.z_source is not None and (days := self._number()):
                source.add_delay(place - 1, place, Limits(days, days, self._line))
                if days < 0:
                    lens.free_order(self._line)
        if any(limits.low > _LONGEST_DELAY for limits in source.delays.values()):
            raise classic.NoEquivalent(
                f"PixeLens takes a delay over {_LONGEST_DELAY} days as a lower limit; write 0, and "
                "add the delay to the lens file",
                what="a delay with one limit",
            )

    def _word(self) -> str:
        self._line, word = next(self._words, (self._line, ""))
        if not word:
            raise Fault("the file ends too soon")
        return word

    def _number(self) -> float:
        word = self._word()
        try:
            if math.isfinite(value := float(word)):
                return value
        except ValueError:
            pass
        advice = "write decimals with a point" if "," in word else "is one missing?"
        raise Fault(f"needs a number where it has {word!r:.40}; {advice}")


class _Object(Sketch):
    def __init__(self, name: str, line: int) -> None:
        super().__init__(name, line)
        self.z_source: float | None = None
        """From `redshifts`. After `zlens` each source has its own, and the units are scaled."""
        self.steepness = {"minsteep": 0.5, "maxsteep": 0.0}

    def finished(self, origin: str) -> Draft:
        least, most = self.steepness.values()
        line = self.lines.get(("model", "steepness"), self.line)
        self.set_steepness(least, most if most > least else None, line)
        if most > least:
            self.note(line, "maxsteep holds from ring to ring, where PixeLens takes the whole map")
        return self.draft(origin, "PixeLens", _usual_tile, is_scaled=self.z_source is None)


def _words(text: str) -> Iterator[tuple[int, str]]:
    """With their lines. A title is passed over, and so are the models of a saved ensemble."""
    text = re.sub("#.*", "", text.partition("#END INPUT")[0]).replace("\u2212", "-")
    title = re.split(r"(?im)^[ \t]*object\s", text)[0]
    keywords = rf"(?im)^[ \t]*(symm|({'|'.join([*_COUNTS, *_IMAGES])})[ \t]+[-+\d.])"
    skipped = 0 if re.search(keywords, title) else title.count("\n")
    for line, content in enumerate(text.split("\n")[skipped:], skipped + 1):
        for word in content.split():
            if word := word.strip(",;"):
                yield line, word


def _usual_tile(lens: Sketch, rp: int) -> float:
    """The map reaches past the outermost image by the innermost's radius, or by their gap."""
    radii = [sorted(map(abs, source.points)) for source in lens.sources if source.points]
    return max(r[-1] + min(r[0], r[-1] - r[0]) for r in radii) * (rp + 1) / rp**2
