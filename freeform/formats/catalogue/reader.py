"""From a table's rows to a draft of each lens."""

import math
from pathlib import Path
from typing import Any

from freeform.errors import InputError
from freeform.formats.catalogue.arrival import Arrival
from freeform.formats.catalogue.axes import NEEDS, Axes, Point, has_positions, with_two_columns
from freeform.formats.catalogue.centre import Centres
from freeform.formats.catalogue.delays import DelayColumn, Found, delay_table
from freeform.formats.catalogue.facts import Facts, Stated
from freeform.formats.catalogue.given import Given
from freeform.formats.catalogue.members import Cast, Labels, Member
from freeform.formats.catalogue.opening import open_sheet
from freeform.formats.catalogue.sheet import MAX_ROWS, Faults, Row, how_to_state
from freeform.formats.catalogue.table import Table
from freeform.formats.draft import Draft
from freeform.formats.text import shown
from freeform.lens import MAX_IN_ALL
from freeform.names import listed
from freeform.schema import Location

MAX_LENSES = 5000
_MOST_IMAGES = 20
_LARGEST_ERROR = 0.3
"""Of a position, as a share of the lens's size. A larger one is in some other unit."""
_CERTAIN = 3
"""A delay of so many sigma has a certain sign."""


def read(path: Path, content: bytes, given: Given) -> list[Draft]:
    table = Table(with_two_columns(open_sheet(path, content, has_positions, NEEDS)))
    if not table.rows:
        raise InputError(f"{path}: has a header and no rows; add one for each image")
    reader = _Reader(table, given, path)
    lenses = reader.labels.lenses()
    if len(lenses) > MAX_LENSES:
        raise InputError(f"{path}: has {len(lenses):,} lenses; the limit is {MAX_LENSES:,}")
    reader.facts.is_catalogue = len(lenses) > 1
    if reader.facts.is_catalogue and given.name:
        raise InputError(f"{path}: name: is for a table of one lens, and this has {len(lenses)}")
    labels = list(dict.fromkeys(shown(one.name) for members in lenses.values() for one in members))
    if reader.galaxy and reader.galaxy.lower() not in ("none", *map(str.lower, labels)):
        raise InputError(f"{path}: galaxy: no row is {reader.galaxy}; choose from {listed(labels)}")
    names = [reader.name(own, members[0].row) for own, members in lenses.items()]
    pairs = reader.pairs.assign(names) if reader.pairs else [[] for _ in names]
    drafts, faults = [], Faults()
    for name, members, rows in zip(names, lenses.values(), pairs, strict=True):
        with faults.caught():
            drafts.append(_Lens(reader, name, members).draft(rows))
    faults.raise_any()
    common = reader.notes()
    return [draft._replace(notes=common + draft.notes) for draft in drafts]


def _check_order(names: list[str], delays: list[Found]) -> None:
    for delay in delays:
        start, end, days, sigma = (delay.data[key] for key in ("from", "to", "days", "sigma"))
        if abs(days) > _CERTAIN * sigma and days * (names.index(end) - names.index(start)) < 0:
            raise InputError(
                f"{delay.place}{shown(end)} arrives {abs(days):g} days "
                f"{'before' if days < 0 else 'after'} {shown(start)}, against the order of "
                "arrival; correct the order or the delay's sign"
            )


class _Reader:
    """What is decided once for the whole table."""

    def __init__(self, table: Table, given: Given, path: Path) -> None:
        self.table, self._stem = table, path.stem
        self.facts = Facts(table, given)
        self.galaxy = self.facts.setting("galaxy")
        self.axes = Axes(table, self.facts)
        self.labels = Labels(table, self.axes)
        self.centres = Centres(table, self.axes, self.facts)
        self.arrival = Arrival(table)
        self.pairs = delay_table(table, self.facts, path.parent)
        self.delays = None if self.pairs else DelayColumn(table, self.facts)
        roles = "z_lens", "z_source", "position_sigma", "centre_sigma", "kappa_ext"
        self.columns = {role: table.column(role) for role in roles}
        has_both = self.columns["z_lens"] and self.columns["z_source"]
        self.z = None if has_both else table.column("z")

    def name(self, own: str, row: Row) -> str:
        if self.facts.is_catalogue:
            return own
        in_rows = Stated(own, self.table.spot(row)) if own else None
        stated = self.facts.choose("name", in_rows, self.facts.notes)
        return stated.value if stated else self._stem

    def notes(self) -> tuple[str, ...]:
        notes = [*self.table.sheet.notes, *self.axes.notes, *self.facts.notes]
        if unused := self.table.unused():
            notes.append(f"Columns not used: {unused}.")
        if self.pairs:
            notes += self.pairs.notes
            if unused := self.pairs.table.unused():
                notes.append(f"Columns of {self.pairs.table.sheet.origin} not used: {unused}.")
        return tuple(dict.fromkeys(notes))


class _Lens:
    """Builds one lens's data, and remembers where each field came from."""

    def __init__(self, reader: _Reader, name: str, members: list[Member]) -> None:
        self._reader, self._table, self._facts = reader, reader.table, reader.facts
        self._rows = [one.row for one in members]
        if len(members) > 5 * MAX_IN_ALL:
            cause = f"one lens has {len(members):,} rows; name each row's lens in a column 'lens'"
            raise self._table.fault(self._rows[0], None, cause)
        self._cast: Cast = reader.labels.cast(members, reader.galaxy)
        self._data: dict[str, Any] = {"name": name}
        self._notes: list[str] = []
        self._places: dict[Location, str] = {(): self._table.place(self._rows[0])}
        self._points: dict[int, Point] = {}

    def draft(self, pair_rows: list[Row]) -> Draft:
        cast, notes, faults = self._cast, self._notes, Faults()
        if len(cast.images) < 2:
            cause = f"a lens needs two images or more (found {len(cast.images)})"
            raise self._table.fault(self._rows[0], None, cause)
        for one in cast.images:
            with faults.caught():
                self._points[one.row.number] = self._reader.axes.point(one.row)
        with faults.caught():
            self._lens_redshift()
        with faults.caught():
            sources, redshifts = self._sources()
        faults.raise_any(MAX_ROWS)
        points = [self._points[one.row.number] for images in sources.values() for one in images]
        kept = cast._replace(images=[one for images in sources.values() for one in images])
        centre = self._reader.centres.find(kept, self._rows, points, notes)
        ranked = {source: self._reader.arrival.sorted(own) for source, own in sources.items()}
        is_ordered = all(ranked.values())
        if any(ranked.values()) and not is_ordered:
            row = next(sources[source][0].row for source, own in ranked.items() if not own)
            cause = "is blank; give the order of arrival for every source, or for none"
            raise self._table.fault(row, self._reader.arrival.order, cause)
        pairs = self._reader.pairs.of(pair_rows, sources, notes) if self._reader.pairs else {}
        for index, (source, images) in enumerate(sources.items()):
            at: Location = ("more_sources", index - 1) if index else ()
            data = self._data
            if index:
                data = {"name": source}
                self._data.setdefault("more_sources", []).append(data)
                self._places[at] = self._table.place(images[0].row)
            self._set(data, (*at, "z_source"), redshifts[source])
            data["images"] = self._images(at, ranked[source] or images, centre, is_ordered)
            column = self._reader.delays
            delays = column.of(images, notes) if column else pairs[source]
            self._add_delays(data, at, delays)
            if order := ranked[source]:
                _check_order([one.name for one in order], delays)
        self._errors(points, centre)
        self._kappa_ext()
        self._name_others(centre)
        return Draft(self._data, self._place, tuple(dict.fromkeys(notes)), is_ordered)

    def _place(self, location: Location) -> str:
        while location not in self._places:
            location = location[:-1]
        return self._places[location]

    def _set(self, data: dict[str, Any], location: Location, stated: Stated) -> None:
        data[str(location[-1])] = stated.value
        self._places[location] = self._facts.place(stated)

    def _missing(self, key: str, row: Row) -> InputError:
        cause = f"{key} is missing; give it in a column {key}, or {how_to_state(key, 'Z')}"
        is_all = not (self._reader.columns[key] or self._reader.z)
        return self._table.fault(None if is_all else row, self._reader.columns[key], cause)

    def _lens_redshift(self) -> None:
        column, galaxy = self._reader.columns["z_lens"], self._cast.galaxy
        others = {one.row.number for one in self._cast.others}
        spots = [(row, column) for row in self._rows if row.number not in others]
        if galaxy and not column:
            spots = [(galaxy.row, self._reader.z)]
        if not (stated := self._facts.choose("z_lens", self._facts.in_rows(spots), self._notes)):
            raise self._missing("z_lens", self._rows[0])
        self._set(self._data, ("z_lens",), stated)

    def _sources(self) -> tuple[dict[str, list[Member]], dict[str, Stated]]:
        """Those that can be modelled: their images, and their redshifts."""
        sources: dict[str, list[Member]] = {}
        for one in self._cast.images:
            sources.setdefault(one.source, []).append(one)
        if len(most := max(sources.values(), key=len)) > _MOST_IMAGES:
            advice = "tell sources or lenses apart in a column 'source' or 'lens'"
            cause = f"one source has {len(most)} images, and the limit is {_MOST_IMAGES}; {advice}"
            raise self._table.fault(most[0].row, None, cause)
        own = self._reader.columns["z_source"]
        if self._reader.z and not own:
            self._notes.append(f"On an image's row, {self._reader.z.title} is read as z_source.")
        others = {one.row.number for one in self._cast.others}
        redshifts = {}
        for source, images in sources.items():
            rows = [one.row for one in images]
            if own and len(sources) == 1:
                rows = [row for row in self._rows if row.number not in others]
            advice = "for several sources or lenses, name them in a column 'source' or 'lens'"
            stated = self._facts.in_rows([(row, own or self._reader.z) for row in rows], advice)
            if len(sources) == 1 or not stated:
                stated = self._facts.choose("z_source", stated, self._notes)
            if stated and (len(images) > 1 or len(sources) == 1):
                redshifts[source] = stated
        if not redshifts and len(sources) == len(self._cast.images):
            cause = "no source has two images; give the images of one source the same"
            raise self._table.fault(self._rows[0], self._reader.labels.source, cause)
        if not redshifts:
            raise self._missing("z_source", self._cast.images[0].row)
        if len(sources) > 1:
            self._notes.append(f"The sources are {listed(list(map(shown, redshifts)))}.")
        if left := [shown(source) for source in sources if source not in redshifts]:
            self._notes.append(
                f"Sources with no redshift or one image are left out: {listed(left)}."
            )
        return {source: sources[source] for source in redshifts}, redshifts

    def _offset(self, point: Point, centre: Point) -> complex:
        offset = self._reader.axes.offset(point.at, centre.at)
        return complex(round(offset.real, 8) + 0.0, round(offset.imag, 8) + 0.0)

    def _images(
        self, at: Location, images: list[Member], centre: Point, is_ordered: bool
    ) -> list[dict[str, Any]]:
        reader = self._reader
        offsets = [self._offset(self._points[one.row.number], centre) for one in images]
        parities = reader.arrival.parities(images, list(map(abs, offsets)), is_ordered, self._notes)
        columns = [reader.labels.image, *reader.axes.columns, reader.arrival.parity]
        found = []
        for index, (one, offset, parity) in enumerate(zip(images, offsets, parities, strict=True)):
            self._places[*at, "images", index] = self._table.place(one.row)
            for key, column in zip(("name", "x", "y", "parity"), columns, strict=True):
                self._places[*at, "images", index, key] = self._table.place(one.row, column)
            image = {"name": one.name, "x": offset.real, "y": offset.imag}
            found.append(image | ({"parity": parity} if parity else {}))
        return found

    def _add_delays(self, data: dict[str, Any], at: Location, delays: list[Found]) -> None:
        if delays:
            data["delays"] = [delay.data for delay in delays]
            self._places[*at, "delays"] = delays[0].place
        for index, delay in enumerate(delays):
            self._places[*at, "delays", index] = delay.place

    def _errors(self, points: list[Point], centre: Point) -> None:
        """A lens has one error for all its images, and one for its centre."""
        listed_errors = {
            "position_sigma": [error for point in points for error in point.errors],
            "centre_sigma": list(centre.errors),
        }
        galaxy = self._cast.galaxy
        size = max(
            abs(self._offset(one, other)) for one in points for other in points[:_MOST_IMAGES]
        )
        for key, errors in listed_errors.items():
            is_centre = key == "centre_sigma"
            if column := self._reader.columns["position_sigma"]:
                rows = [one.row for one in ([galaxy] if is_centre else self._cast.images) if one]
                errors += self._reader.axes.radial_errors(rows, column)
            if is_centre and (column := self._reader.columns[key]):
                errors = self._reader.axes.radial_errors(self._rows, column) or errors
            in_rows = None
            if errors:
                rms = math.hypot(*(one.size for one in errors)) / math.sqrt(len(errors))
                in_rows = Stated(float(f"{rms:.3g}"), self._table.spot(self._rows[0]))
            if stated := self._facts.choose(key, in_rows, self._notes):
                self._set(self._data, (key,), stated)
            if stated and stated is in_rows:
                worst = max(errors, key=lambda one: one.size)
                if 0 < _LARGEST_ERROR * size < worst.size:
                    cause = f"an error of {worst.size:g} arcsec is too large for a lens {size:.3g}"
                    advice = "correct it, or put its unit in the heading, such as (mas)"
                    raise self._table.fault(worst.row, worst.column, f"{cause} across; {advice}")
                whose = "the centre's" if is_centre else "the images'"
                self._notes.append(f"{key} is {stated.value:g} arcsec, the rms of {whose} errors.")

    def _kappa_ext(self) -> None:
        column, in_rows = self._reader.columns["kappa_ext"], None
        for row in self._rows if column else []:
            if number := self._table.measure(row, column):
                error = self._table.error(row, self._table.errors("kappa_ext")) or number.error
                in_rows = in_rows or Stated((number.value, error), self._table.spot(row, column))
                if number.value != in_rows.value[0]:
                    raise self._table.fault(row, column, f"differs from {in_rows.where}; keep one")
        if stated := self._facts.choose("kappa_ext", in_rows, self._notes):
            block = {"mean": stated.value[0], "sigma": stated.value[1] or 0}
            self._set(self._data, ("kappa_ext",), stated._replace(value=block))

    def _name_others(self, centre: Point) -> None:
        names = []
        for one in self._cast.others:
            try:
                offset = self._offset(self._reader.axes.point(one.row), centre)
                names.append(f"{shown(one.name)} (x {offset.real:.3f}, y {offset.imag:.3f})")
            except InputError:
                names.append(shown(one.name))
        if names:
            self._notes.append(
                f"Rows that are no images are left out: {listed(names)}. "
                "A galaxy among them can go into the lens file's perturbers."
            )
