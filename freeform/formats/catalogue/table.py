"""A sheet whose columns are understood: cells by their role, and where each lies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats.catalogue.cells import Measure, is_blank, measure, shows_decimal_comma
from freeform.formats.catalogue.headings import Heading, understand
from freeform.formats.catalogue.sheet import Row, Sheet
from freeform.formats.text import shown
from freeform.names import listed

_MAY_REPEAT = {"ra", "dec", "lens", "image", "name", "id", "type", "source", "system", "z"}


class Column(NamedTuple):
    at: int
    title: str
    heading: Heading

    @property
    def unit(self) -> str:
        return self.heading.unit


class Table:
    """Remembers which columns were asked for, so as to name the rest."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.rows = sheet, sheet.rows
        self.columns: list[Column] = []
        self._used: set[int] = set()
        self._by_role: dict[tuple[str, bool], list[Column]] = {}
        for at, (title, unit) in enumerate(zip(sheet.headings, sheet.units, strict=True)):
            heading = understand(title)
            if not is_blank(unit):
                heading = heading._replace(unit=unit)
            # A sigma in km/s is a velocity dispersion.
            if heading.is_error and not heading.role and at and "km" not in heading.unit.lower():
                heading = heading._replace(role=self.columns[-1].heading.role)
            self.columns.append(Column(at, shown(title) or f"#{at + 1}", heading))
        # VizieR marks with _ the columns that it computed, often to fewer digits.
        for column in sorted(self.columns, key=lambda column: column.title.startswith("_")):
            key = column.heading.role, column.heading.is_error
            self._by_role.setdefault(key, []).append(column)
        cells = (cell for row in self.rows for cell in row.cells)
        self.decimal_comma = any(map(shows_decimal_comma, cells))

    def candidates(self, role: str) -> list[Column]:
        return self._by_role.get((role, False), [])

    def column(self, role: str) -> Column | None:
        if not (found := self.candidates(role)):
            return None
        if len(found) > 1 and (role not in _MAY_REPEAT or found[0].title == found[1].title):
            raise self._both(found)
        return self.use(found[0])

    def errors(self, role: str) -> list[Column]:
        """One column, or an upper and a lower one."""
        found = self._by_role.get((role, True), [])
        if len(found) > 2:
            raise self._both(found)
        return [self.use(column) for column in found]

    def use(self, column: Column) -> Column:
        self._used.add(column.at)
        return column

    def ignore(self, column: Column) -> None:
        self._used.discard(column.at)

    def text(self, row: Row, column: Column | None) -> str:
        """Empty for any way of leaving a cell blank."""
        return "" if column is None or is_blank(row.cells[column.at]) else row.cells[column.at]

    def measure(self, row: Row, column: Column | None) -> Measure | None:
        if not (text := self.text(row, column)):
            return None
        with self.blaming(row, column):
            return measure(text, self.decimal_comma)

    def error(self, row: Row, columns: list[Column]) -> float | None:
        """The mean of an upper and a lower error, either of which may carry its sign."""
        sizes = []
        for column in columns:
            if text := re.sub(r"^(±|\+/-)", "", self.text(row, column)):
                with self.blaming(row, column):
                    size = measure(text, self.decimal_comma).value
                    if size < 0 and len(columns) == 1:
                        raise ValueError(f"an error cannot be negative (found {shown(text)})")
                sizes.append(abs(size))
        return sum(sizes) / len(sizes) if sizes else None

    def spot(self, row: Row | None, column: Column | None = None) -> str:
        """For example "line 7, column dRA"."""
        parts = [f"{self.sheet.row_word} {row.number}"] if row else []
        return ", ".join(parts + ([f"column {column.title}"] if column else []))

    def place(self, row: Row | None = None, column: Column | None = None) -> str:
        """Leads a message."""
        return ", ".join(filter(None, [self.sheet.origin, self.spot(row, column)])) + ": "

    def fault(self, row: Row | None, column: Column | None, cause: str) -> InputError:
        return InputError(self.place(row, column) + cause)

    @contextmanager
    def blaming(self, row: Row | None, column: Column | None) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.fault(row, column, str(error)) from None

    def unused(self) -> str:
        """The titles of the columns that hold something and were not asked for."""
        left = [column for column in self.columns if column.at not in self._used]
        return listed([one.title for one in left if any(row.cells[one.at] for row in self.rows)])

    def _both(self, found: list[Column]) -> InputError:
        titles = " and ".join(column.title for column in found[:3])
        return self.fault(None, None, f"columns {titles} mean the same; keep one")
