"""Delays: a column counted from one image, or a table of pairs."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.formats.catalogue import angles, remarks
from freeform.formats.catalogue.cells import Measure, tidy
from freeform.formats.catalogue.facts import Facts
from freeform.formats.catalogue.given import Given
from freeform.formats.catalogue.headings import understand
from freeform.formats.catalogue.members import Member
from freeform.formats.catalogue.opening import open_sheet
from freeform.formats.catalogue.sheet import Row, how_to_state
from freeform.formats.catalogue.table import Table
from freeform.formats.text import shown
from freeform.lens import MAX_IN_ALL
from freeform.names import listed

_MAX_BYTES = 20_000_000
_NEEDS = "from, to and days; or pair and days"
_SETTINGS = "delay_sigma", "positive_delay"
_STATE_SIGMA = how_to_state("delay_sigma", "DAYS")
_LIKE_A_DELAY = re.compile(
    r"(?!.*(pred|mod|ref|flag|has))"
    r"(.*delay|(.*[^a-z])?(dt|(\u03b4|\u2206|delta)[ _]?t|lag)(?![a-z]{3})|t.{1,4}- ?t)"
)


class Found(NamedTuple):
    data: dict[str, Any]
    """With the keys of a lens file."""
    place: str


class _Days:
    """A table's column of delays, with its errors, its unit and its sign."""

    def __init__(self, table: Table, sigma: float | None, positive: str | None) -> None:
        self.table, self._sigma, self.positive = table, sigma, positive
        self.column = table.column("delay")
        self._errors = table.errors("delay") if self.column else []
        if self.column and not self.column.unit:
            remarks.check_unit(table, self.column, "delay")
        if self.column and (sign := self.column.heading.direction) in ("later", "earlier"):
            if positive not in (None, sign):
                cause = f"a positive value means {sign}, but positive_delay is {positive}"
                raise table.fault(None, self.column, f"{cause}; change one")
            self.positive = sign
        sizes: list[float] = []
        for column in filter(None, [self.column, *self._errors[:1]]):
            with table.blaming(None, column):
                sizes.append(angles.days_in(column.unit) if column.unit else [*sizes, 1.0][0])
        self._sizes = sizes

    def measure(self, row: Row) -> Measure | None:
        if not (number := self.table.measure(row, self.column)):
            return None
        days, error = number.value * self._sizes[0], (number.error or 0) * self._sizes[0]
        if (apart := self.table.error(row, self._errors)) is None:
            return Measure(days, error, number.is_uneven)
        return Measure(days, apart * self._sizes[-1], len(self._errors) > 1)

    def found(self, row: Row, ends: tuple[str, str], number: Measure, notes: list[str]) -> Found:
        if not number.error and not self._sigma:
            advice = f"write it as 8.8 ± 0.8 or in a column delay_error, or {_STATE_SIGMA}"
            raise self.table.fault(row, self.column, f"the delay has no error; {advice}")
        if not number.error:
            notes.append(f"A delay with no error is given delay_sigma, {self._sigma:g} days.")
        if number.is_uneven:
            notes.append("A delay's upper and lower errors are averaged.")
        days = number.value * (-1 if self.positive == "earlier" else 1)
        data = {"from": ends[0], "to": ends[1], "days": round(days, 9) + 0.0}
        sigma = round(number.error, 9) if number.error else self._sigma
        return Found(data | {"sigma": sigma}, self.table.place(row, self.column))


class DelayColumn:
    """Each image's arrival time, less that of one of them."""

    def __init__(self, table: Table, facts: Facts) -> None:
        self._table = table
        self._days = _Days(table, facts.setting("delay_sigma"), facts.setting("positive_delay"))
        column = self._days.column
        self._from = table.column("from") if column else None
        headed, stated = column.heading.reference if column else "", facts.setting("delay_from")
        if headed and stated and headed.lower() != stated.lower():
            cause = f"counts from {headed}, but delay_from is {stated}; change one"
            raise table.fault(None, column, cause)
        self._reference = headed or stated
        for other in [] if column else table.columns:
            if other.heading.role or not _LIKE_A_DELAY.match(tidy(other.title)):
                continue
            if any(re.match(r"\W?[0.]*[1-9]", tidy(row.cells[other.at])) for row in table.rows):
                raise table.fault(
                    None,
                    other,
                    "may hold delays, whose sign is not evident; head it 't_i - t_A' if an image "
                    "with a positive value arrives after A, or 't_A - t_i' if before, and its "
                    "error 'dt_err'; or remove it",
                )

    def of(self, images: list[Member], notes: list[str]) -> list[Found]:
        numbers = [self._days.measure(one.row) for one in images]
        if not any(number and (number.value or number.error) for number in numbers):
            return []
        found = []
        starts = self._starts(images, numbers)
        for at, start in starts.items():
            one, number = images[at], numbers[at]
            if number is None or start == at:
                continue
            # Times that count from some other moment become differences.
            if (zero := numbers[start]) and zero.value and len(set(starts.values())) < 2:
                error = math.hypot(number.error or 0, zero.error or 0)
                number = Measure(number.value - zero.value, error, number.is_uneven)
                notes.append(f"The time of {shown(images[start].name)} is taken from the others'.")
            found.append(self._days.found(one.row, (images[start].name, one.name), number, notes))
        return _described(found, notes)

    def _starts(self, images: list[Member], numbers: list[Measure | None]) -> dict[int, int]:
        """For each image with a delay, the image from which it counts."""
        stated = [self._table.text(one.row, self._from) for one in images]
        named = set(filter(None, stated))
        zeros = {at for at, one in enumerate(numbers) if one and not (one.value or one.error)}
        idle = zeros or {at for at, number in enumerate(numbers) if number is None}
        starts = {}
        for at, one in enumerate(images):
            if numbers[at] is None or (named and at in zeros and not stated[at]):
                continue
            name = stated[at] or self._reference
            starts[at] = self._start(images, numbers, name or min(named, default=None), one.row)
            if not name and named and (len(named) > 1 or idle - {starts[at]}):
                cause = "is blank, and the delays may count from several images; name this one's"
                raise self._table.fault(one.row, self._from, cause)
        return starts

    def _start(
        self, images: list[Member], numbers: list[Measure | None], name: str | None, row: Row
    ) -> int:
        if name:
            names = [one.name for one in images]
            if (at := _find(names, name)) is None:
                cause = (
                    f"no image is named {shown(name)} to count from; choose from {listed(names)}"
                )
                raise self._table.fault(row, self._from or self._days.column, cause)
            return at
        zeros = [at for at, number in enumerate(numbers) if number and not number.value]
        exact = [at for at in zeros if not (numbers[at] or Measure(0)).error]
        blanks = [at for at, number in enumerate(numbers) if number is None]
        if len(choices := exact or zeros + blanks) != 1:
            advice = f"give it alone a delay of 0, or {how_to_state('delay_from', 'NAME')}"
            cause = f"cannot tell from which image the delays count; {advice}"
            raise self._table.fault(images[0].row, self._days.column, cause)
        return choices[0]


class DelayTable:
    """A row for each pair of images, with its lens if there are several."""

    def __init__(self, table: Table, outer: Facts) -> None:
        self.table = table
        facts = Facts(table, Given())
        self.notes = facts.notes
        own = facts.keywords
        stated = [outer.choose(key, own.get(key), self.notes) for key in _SETTINGS]
        sigma, positive = (one.value if one else None for one in stated)
        self._days = _Days(table, sigma, positive)
        if not _has_pairs(table.sheet.headings):
            raise table.fault(None, None, f"the columns must include {_NEEDS}")
        self._ends = [column for role in ("from", "to") if (column := table.column(role))]
        if len(self._ends) < 2:
            self._ends = [column for column in [table.column("pair")] if column]
        # Papers write "AB" for t(A) - t(B) about as often as for t(B) - t(A).
        if not positive and not re.search("(?i)from", self._ends[0].title):
            advice = f"if it means that B follows A, {how_to_state('positive_delay', 'later')}"
            cause = f"the sign of a delay AB is not evident; for a positive one, {advice}"
            raise table.fault(None, self._ends[0], f"{cause}; else say earlier")
        self._lens = table.column("lens") or table.column("name") or table.column("system")
        self._source = table.column("source")
        self._rows: dict[str, list[Row]] = {}
        lens = ""
        for row in table.rows:
            lens = _folded(table.text(row, self._lens)) or lens
            self._rows.setdefault(lens, []).append(row)

    def assign(self, names: list[str]) -> list[list[Row]]:
        """The rows of each of these lenses."""
        if len(names) > 1 and "" in self._rows:
            cause = "needs a column 'lens' that names each delay's lens, as the catalogue does"
            raise self.table.fault(self._rows[""][0], None, cause)
        known = set(map(_folded, names))
        strangers = [rows[0] for name, rows in self._rows.items() if name and name not in known]
        titles = listed([shown(self.table.text(row, self._lens)) for row in strangers])
        if strangers and len(strangers) == len(self._rows):
            cause = f"names {titles}, but the images are of {listed(names)}; spell them alike"
            raise self.table.fault(strangers[0], self._lens, cause)
        if strangers:
            self.notes.append(f"Delays of lenses that have no images are not used: {titles}.")
        return [self._rows.get("", []) + self._rows.get(_folded(name), []) for name in names]

    def of(
        self, rows: list[Row], sources: dict[str, list[Member]], notes: list[str]
    ) -> dict[str, list[Found]]:
        """By source. A row that names none belongs to the first that has both its images."""
        if len(rows) > MAX_IN_ALL:
            raise self.table.fault(rows[0], None, f"one lens may have {MAX_IN_ALL} delays at most")
        found: dict[str, list[Found]] = {source: [] for source in sources}
        for row in rows:
            if number := self._days.measure(row):
                source, ends = self._pair(row, sources)
                found[source].append(self._days.found(row, ends, number, notes))
        return {source: _described(delays, notes) for source, delays in found.items()}

    def _pair(self, row: Row, sources: dict[str, list[Member]]) -> tuple[str, tuple[str, str]]:
        texts = [self.table.text(row, column) for column in self._ends]
        splits = [texts]
        if len(texts) == 1:
            pair = re.sub(r"^(d|\u03b4|\\delta ?)t_?|[-\s,/>:()\u2192]", "", tidy(texts[0][:100]))
            splits = [[pair[:cut], pair[cut:]] for cut in range(1, len(pair))]
        own = self.table.text(row, self._source)
        for source in [own] if own in sources and own else sources:
            names = [one.name for one in sources[source]]
            for first, second in splits:
                start, end = _find(names, first), _find(names, second)
                if start is not None and end is not None:
                    return source, (names[start], names[end])
        names = [one.name for images in sources.values() for one in images]
        cause = f"{shown(' to '.join(texts))} is no pair of images; choose from {listed(names)}"
        raise self.table.fault(row, self._ends[0], cause)


def delay_table(table: Table, facts: Facts, folder: Path) -> DelayTable | None:
    """An option's path starts from the working folder, and a keyword's from the table's."""
    if not (stated := facts.choose("delays", None, facts.notes)):
        return DelayTable(Table(table.sheet.delays), facts) if table.sheet.delays else None
    path = Path(stated.value) if "delays" in facts.options else folder / stated.value
    if table.sheet.delays:
        facts.notes.append(f"The delays are those of {path}, not of the extension DELAYS.")
    try:
        if not path.is_file():
            raise InputError(f"{facts.place(stated)}delays: there is no file {path}")
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path}: is over {_MAX_BYTES:,} bytes, too large for a table")
    return DelayTable(Table(open_sheet(path, content, _has_pairs, _NEEDS)), facts)


def _has_pairs(headings: list[str]) -> bool:
    roles = {heading.role for heading in map(understand, headings) if not heading.is_error}
    return roles >= {"from", "to", "delay"} or roles >= {"pair", "delay"}


def _find(names: list[str], name: str) -> int | None:
    for spelt, wanted in (names, name), ([own.lower() for own in names], name.lower()):
        if wanted in spelt:
            return spelt.index(wanted)
    return None


def _folded(name: str) -> str:
    return re.sub(r"[\s_]", "", tidy(name))


def _described(delays: list[Found], notes: list[str]) -> list[Found]:
    """Says the sign in words, for the user to hold against the paper."""
    sentences = [
        f"{shown(one['to'])} arrives {abs(one['days']):g} days "
        f"{'before' if one['days'] < 0 else 'after'} {shown(one['from'])}"
        for one in (delay.data for delay in delays)
    ]
    if sentences:
        notes.append(f"The delays are read as: {listed(sentences)}.")
    return delays
