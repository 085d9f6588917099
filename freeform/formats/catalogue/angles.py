"""Units and sky coordinates. astropy is slow to import, so only the rarer forms call for it."""

import math
import re
import warnings
from functools import lru_cache

from freeform.formats.catalogue.cells import is_number
from freeform.formats.text import shown

DEGREE = 3600.0
HOUR = 15 * DEGREE
TIME_SECOND = 15.0
_ARCSEC = {
    r"arc[ -]?sec(ond)?s?\.?|asec|as|\"|''|\u2033": 1.0,
    "mas|milli-?arcsec(ond)?s?": 1e-3,
    "[u\u03bc\xb5]as|micro-?arcsec(ond)?s?": 1e-6,
    "arc[ -]?min(ute)?s?|'": 60.0,
    r"(decimal )?deg(rees?)?\.?|°|d|dd?[: ]?mm?[: ]?ss?[.s]*|°[: ]*'[: ]*(\"|'')": DEGREE,
    "hours?|hr|h|hourangle|hh?[: ]?mm?[: ]?ss?[.s]*": HOUR,
    "s|sec": TIME_SECOND,
}
_DAYS = {"d|days?": 1.0, "h|hr|hours?": 1 / 24, "yr|years?": 365.25}
_SEXAGESIMAL = re.compile(
    r"([-+]?\d{1,3})\s*([hd°: ])\s*(\d\d?)\s*[m'\u2032: ]\s*(\d\d?(?:\.\d*)?)\s*(?:[s\"\u2033]|'')?"
)


@lru_cache(maxsize=256)
def arcsec_in(unit: str) -> float:
    """Raises ValueError."""
    return _size(unit, _ARCSEC, "arcsec", "an angle; give arcsec, mas, arcmin or deg")


@lru_cache(maxsize=256)
def days_in(unit: str) -> float:
    """Raises ValueError."""
    return _size(unit, _DAYS, "day", "a time; give days, hours or years")


def is_unit(text: str) -> bool:
    """Of the common ones, for telling a row of units from a row of data."""
    return any(re.fullmatch(words, _unbracketed(text).lower()) for words in _ARCSEC | _DAYS)


def unit_name(size: float) -> str:
    names = {1: "arcsec", 1e-3: "mas", 60: "arcmin", DEGREE: "degrees", HOUR: "hours"}
    is_radian = math.isclose(size, math.degrees(DEGREE))
    return names.get(size, "radians" if is_radian else f"units of {size:g} arcsec")


def is_sexagesimal(text: str) -> bool:
    return bool(_SEXAGESIMAL.fullmatch(text))


def coordinate(text: str, is_ra: bool, unit: float | None) -> tuple[float, float]:
    """In arcsec: RA or Dec, and the unit of its last field. Raises ValueError."""
    if is_number(text := text.removesuffix("°")):
        size = unit or DEGREE
        angle = float(text) * size
    elif fields := _SEXAGESIMAL.fullmatch(text):
        in_hours = fields[2] == "h" or (is_ra and fields[2] not in "d°")
        if in_hours and fields[2] != "h" and unit == DEGREE:
            if int(fields[1]) < 24:
                raise ValueError(f"{text} may be hours, though the unit is deg; mark it h or d")
            in_hours = False
        size = TIME_SECOND if in_hours else 1.0
        angle = _sexagesimal(":".join(fields.group(1, 3, 4)), in_hours)
    else:
        example = "169.5708 or 11:18:17.0" if is_ra else "7.7661 or +07:45:58"
        raise ValueError(f"must be an angle, such as {example} (found {shown(text)})")
    if abs(angle) > (360 if is_ra else 90) * DEGREE:
        what = "a right ascension" if is_ra else "a declination; are the columns swapped?"
        raise ValueError(f"{text} is too large for {what}")
    return angle, size


def tangent_offset(point: complex, centre: complex) -> complex:
    """East + i north on the plane that touches the sky at `centre`; all in arcsec."""
    radian = math.radians(1 / DEGREE)
    along, up = (point - centre).real * radian, (point - centre).imag * radian
    dec, dec0 = point.imag * radian, centre.imag * radian
    sag = 2 * math.cos(dec) * math.sin(along / 2) ** 2
    depth = max(math.cos(up) - math.cos(dec0) * sag, 1e-9)
    east, north = math.cos(dec) * math.sin(along), math.sin(up) + math.sin(dec0) * sag
    return complex(east, north) / depth / radian


def _sexagesimal(text: str, in_hours: bool) -> float:
    from astropy.coordinates import Angle

    try:
        with warnings.catch_warnings(action="ignore"):  # Rounding prints 60.0 seconds.
            return float(Angle(text, "hourangle" if in_hours else "deg").arcsec)
    except ValueError:
        first = "hours run to 24, and " if in_hours else ""
        raise ValueError(f"{text} is no angle: {first}minutes and seconds run to 60") from None


def _unbracketed(unit: str) -> str:
    unit = unit.strip().strip("()[]").strip()
    return unit[1:-1] if len(unit) > 2 and unit[0] == unit[-1] == '"' else unit


def _size(unit: str, common: dict[str, float], base: str, kind: str) -> float:
    bare = _unbracketed(unit)
    for words, size in common.items():
        if re.fullmatch(words, bare.lower()):
            return size
    from astropy.units import Unit

    try:
        with warnings.catch_warnings(action="ignore"):
            size = float(Unit(bare[:40]).to(base))
    except ValueError, TypeError, ArithmeticError:
        size = 0
    if not 1e-12 < size < 1e12:
        raise ValueError(f"the unit {shown(unit)} is not {kind}")
    return size
