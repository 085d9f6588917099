"""Short tables that people type or export, in which every line of data must count.

A paper's table of images may end in footnotes, which the catalogue reader leaves out. Here a line
that was left out would change a result, so any line below the first row is a row or a fault.
"""

import csv
import logging
import os
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats.text import raise_any, read_text, shown

_LONGEST_LINE = 2000
_MOST_TITLES = 50
_SPACES = " "
_SEPARATORS = ";", "\t", "|", "&", _SPACES, ","
_EMPTY = re.compile(r'[-=_+:|,;&\s"]*|```\w*')
_COMMENT = re.compile(r'[\s,;]*"?[#%]+ ?')
_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|[^#]|(?<=[A-Za-z_])#|#(?=N/A|[A-Z/0]+[!?]))*')
_WORD = re.compile(r'"([^"]*)"|(\S+?),?(?=\s|$)')
_BRACKETS = re.compile(r"[(\[]([^()[\]]*)[)\]]")
_BLANK = re.compile(r"[-.?\u2014\u2026\s]*|nan|null|none|#?n/?a", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NO_UNIT = re.compile(r"[\s^*{}$()[\]]")


class Column(NamedTuple):
    headings: str
    """A pattern for its heading, which is in lower case and has only letters and digits."""
    units: str | None = None
    """A pattern for its unit, with no spaces or signs for a power; None for words."""
    unit: str = ""


class Layout(NamedTuple):
    columns: Mapping[str, Column]
    is_complete: Callable[[set[str]], bool]
    needs: str
    """The columns, in words."""
    is_like_data: Callable[[str], bool]
    """Whether a line near the top is a row, however mistyped, and so no title."""
    most_rows: int
    most_bytes: int
    usual: tuple[str, ...] = ()
    """The columns of a file with no header, if it may have none."""


class Record(NamedTuple):
    origin: str
    line: int
    cells: dict[str, str]
    has_decimal_commas: bool

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return "" if _BLANK.fullmatch(cell) else cell

    def number(self, column: str) -> float:
        if not (cell := self.cells.get(column, "")):
            raise self.fault(column, "is missing")
        if _NUMBER.fullmatch(cell):
            return float(cell)
        # The catalogue reader is slow to import, so only the rarer forms call for it.
        from freeform.formats.catalogue.cells import measure

        try:
            found = measure(cell, self.has_decimal_commas)
        except ValueError as error:
            cause = str(error).replace(" or 1.23 ± 0.04", "")
            raise self.fault(column, cause) from None
        if found.error is not None:
            raise self.fault(column, f"must be one number (found {shown(cell)})")
        return found.value

    def fault(self, column: str, cause: str) -> InputError:
        return InputError(f"{self.origin}, line {self.line}, {column}: {cause}")


class _Header(NamedTuple):
    columns: tuple[str, ...]
    """Empty for a column that is not ours."""
    separator: str = ""


def read[T](
    path: str | os.PathLike[str], layout: Layout, convert: Callable[[Record], T]
) -> tuple[list[T], list[str]]:
    """The converted rows, and the comments above them. One InputError names every fault."""
    lines = _lines(path, layout)
    header, started = _Header(layout.usual), False
    faults: list[str] = []
    rows: list[T] = []
    comments: list[str] = []
    titles: list[str] = []
    for number, text in lines:
        place, mark = f"{path}, line {number}", _COMMENT.match(text)
        if heading := _header(text, layout):
            # Below the first row, a comment may only seem to be a header.
            if not (mark and started):
                header = _checked(place, text, heading, layout)
        elif mark:
            comments += [] if started else [text[mark.end() :].rstrip()]
        elif not started and _is_units(place, text, header, layout):
            continue
        elif not (started or header.separator or layout.is_like_data(_uncommented(text))):
            titles.append(f"{place}: taken for a title ({shown(' '.join(text.split()))})")
        elif not header.columns:
            raise InputError(f"{place}: a header above this line must name {layout.needs}")
        else:
            started = True
            try:
                rows.append(convert(_record(str(path), number, text, header)))
            except InputError as error:
                faults.append(str(error))
    raise_any(faults)
    if not rows or len(titles) > _MOST_TITLES:
        raise InputError(f"{path}: has no table whose rows give {layout.needs}")
    if len(rows) > layout.most_rows:
        raise InputError(f"{path}: has over {layout.most_rows:,} rows, which is the limit")
    for title in titles:
        logging.getLogger("freeform").warning(title)
    return rows, comments


def _lines(path: str | os.PathLike[str], layout: Layout) -> list[tuple[int, str]]:
    text = read_text(path, layout.most_bytes).replace("\xa0", " ").replace("\ufeff", "")
    text = unicodedata.normalize("NFC", text)
    lines = [line for line in enumerate(text.split("\n"), 1) if not _EMPTY.fullmatch(line[1])]
    if len(lines) > 2 * layout.most_rows:
        raise InputError(f"{path}: has over {layout.most_rows:,} rows, which is the limit")
    for number, line in lines:
        if len(line) > _LONGEST_LINE and not _COMMENT.match(line):
            raise InputError(f"{path}, line {number}: is over {_LONGEST_LINE:,} characters")
    return [(number, line[:_LONGEST_LINE]) for number, line in lines]


def _uncommented(text: str) -> str:
    """Of a line that is all comment, the comment; of any other, what comes before one."""
    mark = _COMMENT.match(text)
    before = _BEFORE_COMMENT.match(text[mark.end() :] if mark else text)
    return before[0] if before else ""


def _split(text: str, separator: str) -> list[str]:
    if separator == _SPACES:
        text = re.sub(r"±|\+/-|\+-|\\pm", " ", re.sub(r"(?<=\w) +(?=[(\[])", "", text))
        return [quoted or bare for quoted, bare in _WORD.findall(text)]
    reader = csv.reader([text], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header(text: str, layout: Layout) -> _Header | None:
    if re.search(r"\d[.,]\d", text):
        return None
    for separator in (*_SEPARATORS[:-2], ",", _SPACES):
        cells = _headings(text, separator)
        columns = tuple(_column_named(cell, layout) for cell in cells)
        # Any sentence splits at its spaces, so a comment's words must all be ours.
        is_prose = separator == _SPACES and "" in columns and _COMMENT.match(text)
        if layout.is_complete(set(columns)) and not is_prose:
            return _Header(columns, separator)
    return None


def _headings(text: str, separator: str) -> list[str]:
    """The words of "H0 H0 error" are two headings."""
    joined = re.sub(r"(?i)\b((\w+)\s+\2) (?=err|sig|unc)", r"\1_", _uncommented(text))
    return _split(re.sub(r"(?i)\bdata id\b", "dataID", joined), separator)


def _column_named(heading: str, layout: Layout) -> str:
    heading = heading.lower().replace("\u03c3", "sigma").replace("\u2080", "0")
    for text in (heading, _BRACKETS.sub("", heading)):
        word = re.sub("[^a-z0-9]", "", text)
        for name, column in layout.columns.items():
            if re.fullmatch(column.headings, word):
                return name
    return ""


def _checked(place: str, text: str, header: _Header, layout: Layout) -> _Header:
    for name, cell in zip(header.columns, _headings(text, header.separator), strict=True):
        if name and header.columns.count(name) > 1:
            advice = "keep one, and write no spaces within a heading"
            raise InputError(f"{place}: two columns are headed {name}; {advice}")
        if name and _column_named(_BRACKETS.sub("", cell), layout) == name:
            for unit in _BRACKETS.findall(cell):
                _check_unit(place, name, unit, layout)
    return header


def _check_unit(place: str, name: str, unit: str, layout: Layout) -> None:
    column = layout.columns[name]
    if column.units and not _BLANK.fullmatch(unit) and not _is_unit(unit, column):
        raise InputError(f"{place}, {name}: must be in {column.unit} (found {shown(unit)})")


def _is_unit(text: str, column: Column) -> bool:
    plain = _NO_UNIT.sub("", text.lower().replace("²", "2"))
    return bool(column.units and re.fullmatch(column.units, plain))


def _is_units(place: str, text: str, header: _Header, layout: Layout) -> bool:
    """A line of units under the header."""
    if not header.separator:
        return False
    cells = _split(_uncommented(text), header.separator)
    known = any(_is_unit(cell, column) for cell in cells for column in layout.columns.values())
    if not known or any(re.match(r"[-+.]?\d", cell) for cell in cells):
        return False
    if header.separator != _SPACES:
        for name, cell in zip(header.columns, cells, strict=False):
            if name:
                _check_unit(place, name, cell, layout)
    return True


def _record(origin: str, number: int, text: str, header: _Header) -> Record:
    text, width = _uncommented(text), len(header.columns)
    own = [header.separator] if header.separator not in ("", _SPACES) else []
    counts = []
    for separator in (*own, *_SEPARATORS):
        cells = _split(text, separator)
        if separator not in own:
            cells = list(filter(None, cells)) if len(cells) > width else cells
        # Only the header's own separator shows which cells are empty, and only a decimal point
        # shows that no number was cut in two at its comma.
        may_be_short = separator != "," or "." in text or text.count(",") >= width - 1
        if len(cells) == width or (separator in own and may_be_short and 1 < len(cells) < width):
            named = dict(zip(header.columns, cells, strict=False))
            return Record(origin, number, named, separator != ",")
        counts.append(len(cells))
    count = min(counts, key=lambda count: (count == 1, abs(count - width)))
    names = ", ".join(name or "another" for name in header.columns)
    cause = f"has {count} field{'s' * (count != 1)}, and needs {width}: {shown(names)}"
    advice = "; write decimals with a point" * bool(re.search(r"\d,\d", text) and "." not in text)
    found = shown(" ".join(text.split()))
    raise InputError(f"{origin}, line {number}: {cause} (found {found}){advice}")
