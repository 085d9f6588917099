"""The lens centre, and the images' offsets from it."""

import math

from freeform.errors import InputError
from freeform.formats.catalogue.axes import Axes, Point
from freeform.formats.catalogue.facts import Facts, Stated
from freeform.formats.catalogue.members import Cast, Member
from freeform.formats.catalogue.sheet import Row, how_to_state
from freeform.formats.catalogue.table import Table
from freeform.formats.text import shown
from freeform.lens import MAX_OFFSET, SAME_PLACE

_USUAL_SIZES = 0.02, 150
"""Of a lens in arcsec. Offsets that have no unit and lie outside are more likely degrees or mas."""
_FAR = 10
"""A centre that lies this many image separations away is in another frame."""
_NARROW = 5
"""Hours that are read as degrees squeeze a lens 15 times; real quads are rounder than this."""
_COARSE = 0.02
"""Coordinates rounded by more arcsec than this are worse than the default position_sigma."""


class Centres:
    def __init__(self, table: Table, axes: Axes, facts: Facts) -> None:
        self._table, self._axes, self._facts = table, axes, facts
        roles = ("ra_lens", "dec_lens") if axes.is_sky else ("x_lens", "y_lens")
        has_both = all(map(table.candidates, roles))
        self._columns = [one for role in roles if has_both and (one := table.column(role))]
        if axes.is_sky and (stated := facts.keywords.get("sky_centre")):
            facts.keywords.setdefault("centre", stated)
        self._is_typed = "centre" in facts.options | facts.keywords

    def find(self, cast: Cast, rows: list[Row], points: list[Point], notes: list[str]) -> Point:
        self._check_size(cast.images[0], points)
        in_rows, point = self._in_rows(cast.galaxy, rows, notes)
        stated = self._facts.choose("centre", in_rows, notes)
        if stated is None:
            point, place = self._origin(cast.images, points), self._table.place(cast.images[0].row)
            notes.append("No row is the lens galaxy, so the offsets are taken to be from it.")
        else:
            place = self._facts.place(stated)
        if stated and stated is not in_rows:
            try:
                point = self._axes.typed(stated.value)
            except ValueError as error:
                raise InputError(f"{place}centre: {error}") from None
        elif cast.galaxy and stated:
            notes.append(f"The lens centre is the row {shown(cast.galaxy.name)}.")
        self._check_hours(cast.images[0], point, points)
        self._check_among(point, points, place, notes)
        # A round number is printed short, so a column's finest step counts.
        step = min(one.step for one in (point, *points) if one.step or one is not point)
        if self._columns and 10 * _COARSE < point.step < _FAR:
            step = max(step, point.step)
        if step > _COARSE:
            notes.append(f"The coordinates are rounded to {step:.2g} arcsec; set position_sigma.")
        return point

    def _in_rows(
        self, galaxy: Member | None, rows: list[Row], notes: list[str]
    ) -> tuple[Stated | None, Point]:
        spots = [(row, self._columns) for row in rows if self._has_centre(row)]
        if galaxy and (self._axes.has_position(galaxy.row) or not (spots or self._is_typed)):
            if spots:
                notes.append(f"{self._columns[0].title} is not used: a row is the lens galaxy.")
            spots = [(galaxy.row, [])]
        if not spots:
            return None, Point(0j)
        (row, columns), *rest = spots
        point = self._axes.point(row, columns)
        for other, _ in rest:
            if abs(self._axes.point(other, columns).at - point.at) > SAME_PLACE:
                cause = f"the lens centre differs from that on {self._table.spot(row)}; keep one"
                raise self._table.fault(other, columns[0], cause)
        texts = tuple(self._table.text(row, one) for one in columns or self._axes.columns)
        return Stated(texts, self._table.spot(row)), point

    def _has_centre(self, row: Row) -> bool:
        return any(self._table.text(row, column) for column in self._columns)

    def _origin(self, images: list[Member], points: list[Point]) -> Point:
        pair = "RA DEC" if self._axes.is_sky else "X Y"
        advice = f"add a row G for the lens galaxy, or {how_to_state('centre', pair)}"
        if self._axes.is_sky:
            raise self._table.fault(images[0].row, None, f"the lens centre is missing; {advice}")
        for one, point in zip(images, points, strict=True):
            if abs(point.at) < SAME_PLACE and "max" not in map(str.lower, one.row.cells):
                cause = f"the offsets are from image {shown(one.name)}, not from the lens; {advice}"
                raise self._table.fault(one.row, None, cause)
        return Point(0j)

    def _check_size(self, first: Member, points: list[Point]) -> None:
        size = max(abs(self._axes.offset(one.at, points[0].at)) for one in points)
        column = self._axes.columns[0]
        least, most = _USUAL_SIZES
        is_near_zero = not self._axes.has_unit and most < size > abs(points[0].at) / 10
        if self._axes.is_sky and (size > 2 * MAX_OFFSET or is_near_zero):
            advice = f"if these are offsets, {how_to_state('unit', 'arcsec')}"
            cause = f"as sky coordinates, the images lie too far apart for one lens; {advice}"
            raise self._table.fault(first.row, column, f"{cause}; if of several lenses, name them")
        if not (self._axes.is_sky or self._axes.has_unit or size == 0 or least < size < most):
            advice = how_to_state("unit", "deg" if size <= least else "mas")
            cause = f"has no unit, and a lens is seldom {size:.3g} arcsec across; {advice}"
            raise self._table.fault(first.row, column, f"{cause} (or arcsec)")

    def _check_hours(self, first: Member, centre: Point, points: list[Point]) -> None:
        """A double may lie any way, so only a quad's shape can tell."""
        if not self._axes.may_be_hours or len(points) < 4:
            return
        offsets = [self._axes.offset(one.at, points[0].at) for one in (centre, *points)]
        xs, ys = [one.real for one in offsets], [one.imag for one in offsets]
        wide, tall = max(xs) - min(xs), max(ys) - min(ys)
        if wide * _NARROW < tall:
            cause = f"may be in hours: in degrees, the lens is {wide:.2g} by {tall:.2g} arcsec"
            advice = f"{how_to_state('unit', 'hours')} (or deg)"
            raise self._table.fault(first.row, self._axes.columns[0], f"{cause}; {advice}")

    def _check_among(
        self, centre: Point, points: list[Point], place: str, notes: list[str]
    ) -> None:
        offsets = [self._axes.offset(one.at, centre.at) for one in points]
        middle = sum(offsets) / len(offsets)
        size, away = 2 * max(abs(offset - middle) for offset in offsets), abs(middle)
        if size and (away > _FAR * size or not math.isfinite(away)):
            advice = "give it in the same frame and unit as theirs"
            raise InputError(
                f"{place}the lens centre is {away:.3g} arcsec from the images; {advice}"
            )
        if size and away > 0.6 * size:
            notes.append("The lens centre does not lie among the images; check it.")
