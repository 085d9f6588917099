"""Which columns hold the positions, in what unit, and which way they point."""

import math
import re
from typing import NamedTuple

from freeform.formats.catalogue import angles, cells, remarks
from freeform.formats.catalogue.facts import Facts
from freeform.formats.catalogue.headings import understand
from freeform.formats.catalogue.sheet import Row, Sheet, how_to_state
from freeform.formats.catalogue.table import Column, Table

NEEDS = "dRA and dDec, RA and Dec, or x and y, with a row for each image"
_PAIRS = ("dra", "ddec"), ("ra", "dec"), ("x", "y"), ("dra", "y"), ("x", "ddec")
_SKYCOORD = re.compile("(?i)(sky_?)?coords?")
_LEAST_DISPERSION = 50
"""In km/s. No position's error is as many arcsec."""


def has_positions(headings: list[str]) -> bool:
    return _has_pair(headings) or (len(headings) > 1 and any(map(_SKYCOORD.fullmatch, headings)))


def _has_pair(headings: list[str]) -> bool:
    understood = map(understand, headings)
    roles = {heading.role for heading in understood if not heading.is_error}
    return any(roles.issuperset(pair) for pair in _PAIRS)


def with_two_columns(sheet: Sheet) -> Sheet:
    """In a CSV file, astropy writes a SkyCoord as one cell, "RA,Dec"."""
    if _has_pair(sheet.headings):
        return sheet
    at = next(at for at, title in enumerate(sheet.headings) if _SKYCOORD.fullmatch(title))
    sheet.headings[at : at + 1] = [f"{sheet.headings[at]}.{part}" for part in ("ra", "dec")]
    sheet.units.insert(at, sheet.units[at])
    for row in sheet.rows:
        row.cells[at : at + 1] = map(str.strip, row.cells[at].partition(",")[::2])
    return sheet


class Error(NamedTuple):
    size: float
    """In arcsec on the sky, and above 0."""
    row: Row
    column: Column


class Point(NamedTuple):
    """In arcsec."""

    at: complex
    """RA + i Dec, or the two offsets as the table has them."""
    errors: tuple[Error, ...] = ()
    step: float = 0
    """What the last printed digit is worth."""


class Axes:
    def __init__(self, table: Table, facts: Facts) -> None:
        self._table = table
        x_points, unit = facts.setting("x_points"), facts.setting("unit")
        roles = self._best_pair(prefer_x=bool(x_points))
        self.columns = [column for role in roles if (column := table.column(role))]
        self._units = [self._unit(column, unit) for column in self.columns]
        stated = [size for size in self._units if size]
        self.has_unit = bool(stated)
        # CASTLES heads its offsets "RA (arcsec)".
        self.is_sky = roles[0] == "ra" and not any(size in (1e-3, 1, 60) for size in stated)
        self.notes: list[str] = []
        self._has_decimal_ra = self.may_be_hours = False
        if self.is_sky:
            self._describe_sky(x_points)
        else:
            if not stated:
                advice = f"{how_to_state('unit', 'UNIT')}: arcsec, mas, or a pixel's '0.05arcsec'"
                remarks.check_unit(table, self.columns[0], "offset", advice)
            self._units = [size or [*stated, 1.0][0] for size in self._units]
            self._signs = self._direct(x_points)
        found = [self._error_columns(role, axis) for axis, role in enumerate(roles)]
        self._errors = [
            (own, self._error_unit(axis, own + found[1 - axis]) if own else 0)
            for axis, own in enumerate(found)
        ]

    def has_position(self, row: Row) -> bool:
        return any(self._table.text(row, column) for column in self.columns)

    def point(self, row: Row, columns: list[Column] | None = None) -> Point:
        """From the position's columns, or from these two of the lens centre."""
        parts = []
        for axis, column in enumerate(columns or self.columns):
            with self._table.blaming(row, column):
                if not (text := self._table.text(row, column)):
                    raise ValueError("is blank; give the position, or 0 for the origin of offsets")
                own = angles.arcsec_in(column.unit) if columns and column.unit else None
                parts.append(self._coordinate(text, axis, own, is_cell=bool(own or not columns)))
        (u, u_error, u_step), (v, v_error, v_step) = parts
        shrink = math.cos(math.radians(v / angles.DEGREE)) if self.is_sky else 1
        across, up = columns or self.columns
        errors = [Error(u_error * shrink, row, across), Error(v_error, row, up)]
        for axis, (found, size) in enumerate([] if columns else self._errors):
            if (error := self._table.error(row, found)) is not None:
                error *= size * (shrink if size == angles.TIME_SECOND else 1)
                errors[axis] = Error(error, row, found[0])
        kept = tuple(one for one in errors if one.size)
        return Point(complex(u, v), kept, min(u_step * shrink, v_step))

    def typed(self, texts: tuple[str, str]) -> Point:
        """From an option or a keyword. Raises ValueError."""
        u, v = (self._coordinate(text, axis, is_cell=False)[0] for axis, text in enumerate(texts))
        return Point(complex(u, v))

    def radial_errors(self, rows: list[Row], column: Column) -> list[Error]:
        """From a column that serves both coordinates."""
        with self._table.blaming(None, column):
            usual = 1 if self.is_sky else self._units[0] or 1
            size = angles.arcsec_in(column.unit) if column.unit else usual
        errors = ((self._table.error(row, [column]), row) for row in rows)
        return [Error(error * size, row, column) for error, row in errors if error]

    def offset(self, point: complex, centre: complex) -> complex:
        """West + i north."""
        if self.is_sky:
            return -angles.tangent_offset(point, centre).conjugate()
        away = point - centre
        return complex(away.real * self._signs[0], away.imag * self._signs[1])

    def _coordinate(
        self, cell: str, axis: int, unit: float | None = None, is_cell: bool = True
    ) -> tuple[float, float, float]:
        """Its value, its error and its last digit."""
        text = cells.with_points(cell, self._table.decimal_comma)
        unit = unit or self._units[axis]
        if self.is_sky:
            # A centre need not be written in the form that the images are.
            if not is_cell and angles.is_sexagesimal(text) == self._has_decimal_ra:
                unit = None
            text = re.sub(r"\s*deg$", "", text)
            value, error = (
                (text, None) if angles.is_sexagesimal(text) else cells.split_error(text)[:2]
            )
            angle, size = angles.coordinate(value, axis == 0, unit)
            return angle, (error or 0) * size, cells.last_digit(value) * size
        if marked := re.fullmatch(r"(.*\d) ?(arcsec|arcmin|mas|\"|''|\u2033)", text):
            text, unit = marked[1], angles.arcsec_in(marked[2])
        if angles.is_sexagesimal(text):
            raise ValueError(f"{text} is a sky coordinate, but the table's positions are offsets")
        number, size = cells.measure(text), unit or 1
        return number.value * size, (number.error or 0) * size, 0

    def _best_pair(self, prefer_x: bool) -> tuple[str, str]:
        """The one that tells most rows apart: beside offsets, RA and Dec may be the lens's own."""

        def distinct(pair: tuple[str, str]) -> int:
            found = [self._table.candidates(role)[:1] for role in pair]
            if not all(found):
                return -1
            rows = [[self._table.text(row, one[0]) for one in found] for row in self._table.rows]
            changes = zip(rows, [[], *rows], strict=False)
            return sum(any(row) and row != before for row, before in changes)

        return max(sorted(_PAIRS, key=lambda pair: prefer_x and pair[0] == "ra"), key=distinct)

    def _unit(self, column: Column, stated: str | None) -> float | None:
        is_first = column is self.columns[0]
        with self._table.blaming(None, column):
            own = angles.arcsec_in(column.unit) if column.unit else None
            size = angles.arcsec_in(stated) if stated else None
            if size == angles.HOUR and not is_first:
                size = angles.DEGREE
            if own and size and own != size:
                raise ValueError(f"is in {column.unit}, but unit is {stated}; change one")
            is_time = (own or size) in (angles.HOUR, angles.TIME_SECOND)
            if is_time and ((own or size) != angles.HOUR or column.heading.role != "ra"):
                raise ValueError("is in units of time; give arcsec: 15 cos(Dec) for each second")
        return own or size

    def _describe_sky(self, x_points: str | None) -> None:
        ra, dec = self.columns
        texts = [cells.tidy(self._table.text(row, ra)[:100]) for row in self._table.rows]
        forms = {bool(re.search(r"\d[hd°: ] ?\d", text)) for text in texts if text}
        self._has_decimal_ra = False in forms
        if self._has_decimal_ra and not self._units[0]:
            numbers = (cells.split_error(text.replace(",", "."))[0] for text in texts if text)
            self.may_be_hours = all(cells.is_number(n) and 0 <= float(n) < 24 for n in numbers)
            advice = f"head it '{ra.title} (deg)', '{ra.title} (hours)' or '{ra.title} (rad)'"
            remarks.check_unit(self._table, ra, "sky", advice)
        unit = angles.unit_name(self._units[0] or angles.DEGREE)
        form = f"RA in {unit}" if self._has_decimal_ra else "sexagesimal"
        if len(forms) > 1:
            form += " or sexagesimal"
        self.notes.append(
            f"{ra.title} and {dec.title} are read as sky coordinates, {form}. "
            "RA grows to the east and x to the west, so x = -dRA cos(Dec)."
        )
        if self.may_be_hours:
            self.notes.append(f"If {ra.title} is in hours, {how_to_state('unit', 'hours')}.")
        if x_points:
            self.notes.append("x_points is not used: the positions are sky coordinates.")

    def _direct(self, x_points: str | None) -> tuple[int, int]:
        across, up = self.columns
        headed = across.heading.direction
        if headed in ("north", "south") or up.heading.direction in ("east", "west"):
            cause = "must point east or west, and the next north or south; swap their names"
            raise self._table.fault(None, across, cause)
        if headed and x_points and headed != x_points:
            cause = f"points {headed}, but x_points is {x_points}; change one"
            raise self._table.fault(None, across, cause)
        direction = headed or x_points
        advice = f"{how_to_state('x_points', 'east')} (or west)"
        if not direction and across.heading.role == "x":
            cause = f"may point east or west; name it x_east or x_west, or {advice}"
            raise self._table.fault(None, across, cause)
        if not direction and remarks.says_positive(self._table, "west", "east"):
            cause = f"an offset in RA points east, but the table's remarks speak of west; {advice}"
            raise self._table.fault(None, across, cause)
        if not up.heading.direction and remarks.says_positive(self._table, "south", "north"):
            cause = "the table's remarks speak of south; name it y_north or y_south"
            raise self._table.fault(None, up, cause)
        direction, vertical = direction or "east", up.heading.direction or "north"
        unit, other = (angles.unit_name(size or 1) for size in self._units)
        sign = -1 if direction == "east" else 1
        self.notes.append(
            f"{across.title} is read as {unit} on the sky to the {direction}, and {up.title} "
            f"{'' if other == unit else f'as {other} '}to the {vertical}. "
            f"x points west, so it has the "
            f"{'opposite' if sign < 0 else 'same'} sign."
        )
        return sign, 1 if vertical == "north" else -1

    def _error_columns(self, role: str, axis: int) -> list[Column]:
        kin = [("dra", "ra", "x"), ("ddec", "dec", "y")][axis]
        # e_RA serves dRA too, unless it has a column of its own.
        names = [role, *(name for name in kin if not self._table.candidates(name))]
        found: list[Column] = next(filter(None, map(self._table.errors, names)), [])
        if found and self._is_dispersion(found[0], axis):
            for column in found:
                self._table.ignore(column)
            return []
        return found

    def _is_dispersion(self, column: Column, axis: int) -> bool:
        """A bare "sigma" that is large, and on few rows, is the galaxy's velocity dispersion."""
        if column.unit or understand(column.title).role:
            return False
        scale = 1 if self.is_sky else self._units[axis] or 1
        sizes = [size for row in self._table.rows if (size := self._table.error(row, [column]))]
        return 0 < len(sizes) < len(self._table.rows) / 2 and min(sizes) * scale > _LEAST_DISPERSION

    def _error_unit(self, axis: int, columns: list[Column]) -> float:
        """Of the first column: its own, or else a partner's."""
        first = columns[0]
        donor = next((column for column in columns if column.unit), first)
        with self._table.blaming(None, donor):
            size = angles.arcsec_in(donor.unit) if donor.unit else None
        # Seconds of time suit RA alone.
        if axis and not first.unit and size in (angles.TIME_SECOND, angles.HOUR):
            size = None
        if size and not first.unit:
            self.notes.append(f"{first.title} is read as {donor.unit}, like {donor.title}.")
        if not size and self.is_sky and first.title in ("ra_error", "dec_error"):
            self.notes.append(f"{first.title} is read as mas, as Gaia gives it.")
            size = 1e-3
        if not size and self.is_sky:
            cause = f"may be in mas, arcsec or degrees; head it '{first.title} (mas)', for example"
            raise self._table.fault(None, first, cause)
        if not size and self._units[axis] == 1:
            remarks.check_unit(self._table, first, "error")
        return size or self._units[axis] or 1
