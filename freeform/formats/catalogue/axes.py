"""Which columns hold the positions, in what unit, and which way they point."""

import math
import re
from typing import NamedTuple

from freeform.formats.catalogue import angles, cells
from freeform.formats.catalogue.facts import Facts
from freeform.formats.catalogue.headings import understand
from freeform.formats.catalogue.sheet import Row, how_to_state
from freeform.formats.catalogue.table import Column, Table

NEEDS = "dRA and dDec, RA and Dec, or x and y, with a row for each image"
_PAIRS = ("dra", "ddec"), ("ra", "dec"), ("x", "y"), ("dra", "y"), ("x", "ddec")
_SAYS_WEST = re.compile(
    r"(?i)(positive|increas|points?\b|\+x|\b(x|\w*ra)\b[^.,;\n]{0,15}\bto\b)[^.;\n]{0,40}\bwest"
    r"|\bwest\w*[^.;\n]{0,20}positive|\bwest(wards?| of| and north)"
)


def has_positions(headings: list[str]) -> bool:
    understood = map(understand, headings)
    roles = {heading.role for heading in understood if not heading.is_error}
    return any(roles.issuperset(pair) for pair in _PAIRS)


class Point(NamedTuple):
    """In arcsec."""

    at: complex
    """RA + i Dec, or the two offsets as the table has them."""
    errors: tuple[float, ...] = ()
    """On the sky; those that are above 0."""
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
        self._has_decimal_ra = False
        if self.is_sky:
            self._describe_sky(x_points)
        else:
            self._units = [size or [*stated, 1.0][0] for size in self._units]
            self._signs = self._direct(x_points)
        self._errors = [self._error_columns(role, axis) for axis, role in enumerate(roles)]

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
        errors = [u_error * shrink, v_error]
        for axis, (found, size) in enumerate([] if columns else self._errors):
            if (error := self._table.error(row, found)) is not None:
                errors[axis] = error * size * (shrink if size == angles.TIME_SECOND else 1)
        return Point(complex(u, v), tuple(filter(None, errors)), min(u_step * shrink, v_step))

    def typed(self, texts: tuple[str, str]) -> Point:
        """From an option or a keyword. Raises ValueError."""
        u, v = (self._coordinate(text, axis, is_cell=False)[0] for axis, text in enumerate(texts))
        return Point(complex(u, v))

    def radial_errors(self, rows: list[Row], column: Column) -> list[float]:
        """From a column that serves both coordinates; those that are above 0."""
        with self._table.blaming(None, column):
            usual = 1 if self.is_sky else self._units[0] or 1
            size = angles.arcsec_in(column.unit) if column.unit else usual
        return [error * size for row in rows if (error := self._table.error(row, [column]))]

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
        texts = (cells.tidy(self._table.text(row, ra)[:100]) for row in self._table.rows)
        forms = {bool(re.search(r"\d[hd°: ] ?\d", text)) for text in texts if text}
        self._has_decimal_ra = False in forms
        unit = angles.unit_name(self._units[0] or angles.DEGREE)
        form = f"RA in {unit}" if self._has_decimal_ra else "sexagesimal"
        if len(forms) > 1:
            form += " or sexagesimal"
        self.notes.append(
            f"{ra.title} and {dec.title} are read as sky coordinates, {form}. "
            "RA grows to the east and x to the west, so x = -dRA cos(Dec)."
        )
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
        advice = f"{how_to_state('x_points', 'west')} (or east)"
        if not direction and across.heading.role == "x":
            cause = f"may point east or west; name it x_east or x_west, or {advice}"
            raise self._table.fault(None, across, cause)
        if not direction and _SAYS_WEST.search(self._table.sheet.remarks[:200_000]):
            cause = f"an offset in RA points east, but the table's remarks speak of west; {advice}"
            raise self._table.fault(None, across, cause)
        direction, vertical = direction or "east", up.heading.direction or "north"
        unit = " and ".join(dict.fromkeys(angles.unit_name(size or 1) for size in self._units))
        sign = -1 if direction == "east" else 1
        self.notes.append(
            f"{across.title} is read as {unit} on the sky to the {direction}, and {up.title} to "
            f"the {vertical}. x points west, so it has the "
            f"{'opposite' if sign < 0 else 'same'} sign."
        )
        return sign, 1 if vertical == "north" else -1

    def _error_columns(self, role: str, axis: int) -> tuple[list[Column], float]:
        """And their unit."""
        kin = [("dra", "ra", "x"), ("ddec", "dec", "y")][axis]
        # e_RA serves dRA too, unless it has a column of its own.
        names = [role, *(name for name in kin if not self._table.candidates(name))]
        if not (found := next(filter(None, map(self._table.errors, names)), [])):
            return [], 0
        first = found[0]
        with self._table.blaming(None, first):
            size = angles.arcsec_in(first.unit) if first.unit else None
        if not size and self.is_sky and first.title in ("ra_error", "dec_error"):
            self.notes.append(f"{first.title} is read as mas, as Gaia gives it.")
            size = 1e-3
        if not size and self.is_sky:
            cause = f"may be in mas, arcsec or degrees; head it '{first.title} (mas)', for example"
            raise self._table.fault(None, first, cause)
        return found, size or self._units[axis] or 1
