"""Tables in plain text: find the header, the separator and the keywords around them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator

from freeform.errors import InputError
from freeform.formats.catalogue.angles import is_unit
from freeform.formats.catalogue.cells import is_blank
from freeform.formats.catalogue.headings import understand
from freeform.formats.catalogue.sheet import Faults, Keyword, Row, Sheet, check_size
from freeform.formats.text import shown

Line = tuple[int, str]
Wanted = Callable[[list[str]], bool]
"""Whether these are the headings of the table that is sought."""

_GAPS, _SPACES = "  ", " "
_SEPARATORS = ",", ";", "\t", "|", "&", _GAPS, _SPACES
_MOST_TITLE_LINES = 50
_LONGEST_LINE = 100_000
_COMMENT = re.compile(r'\s*"?[#%]')
_EMPTY = re.compile(r"[-=_+:|,;&\s\"]*|\s*\\(\w*(line|rule)|begin\{|end\{|(start|end)data).*|```.*")
_OPEN_CELL = re.compile(r'(^|[,;\t])"[^",;\t][^"]*$')
_CELL_END = re.compile(r'[^"]*"([,;\t]|$)')
_SUMMARY = "total", "sum", "mean", "average"
_ASSIGNMENT = re.compile(r"(?:^|(?<=[\s,;(]))([^\W\d][\w-]{0,30})\s?=")


def numbered_lines(origin: str, text: str) -> list[Line]:
    lines = re.split(r"\r\n|\r|\n", text.replace("\xa0", " ").replace("\ufeff", ""))
    check_size(origin, len(lines) // 2, 0)
    for at in range(len(lines)):
        while len(lines[at]) <= _LONGEST_LINE and (end := _end_of_cell(lines, at)):
            lines[at : end + 1] = [" ".join(lines[at : end + 1]), *[""] * (end - at)]
        if len(lines[at]) > _LONGEST_LINE:
            raise InputError(f"{origin}, line {at + 1}: is too long for a row of a table")
    return [line for line in enumerate(lines, 1) if not _EMPTY.fullmatch(line[1])]


def _end_of_cell(lines: list[str], at: int) -> int | None:
    """Spreadsheets quote a cell that runs over several lines; other lone quotes mean arcsec."""
    if lines[at].count('"') % 2 == 0 or not _OPEN_CELL.search(lines[at]):
        return None
    ends = (end for end in range(at + 1, min(at + 20, len(lines))) if '"' in lines[end])
    end = next(ends, None)
    return end if end and _CELL_END.match(lines[end]) else None


def read_plainly(origin: str, lines: list[Line], separator: str) -> Sheet:
    """For the body of an ECSV file, which has a header line and rows and nothing else."""
    head, *rows = [Row(number, _cells(text.strip(), separator)) for number, text in lines]
    check_size(origin, len(rows), len(head.cells))
    _fit_rows(origin, rows, len(head.cells), separator)
    return Sheet(origin, head.cells, [""] * len(head.cells), rows)


def read(origin: str, lines: list[Line], wanted: Wanted, needs: str) -> Sheet:
    comments = [line for line in lines if _COMMENT.match(line[1])]
    body = [line for line in lines if not _COMMENT.match(line[1])]
    if not body:
        raise InputError(f"{origin}: has no rows; a table needs {needs}")
    above = [(n, _uncommented(text)) for n, text in comments if n < body[0][0]][-5:]
    for number, text in body[:_MOST_TITLE_LINES] + above[::-1]:
        below = [line for line in body if line[0] > number]
        if separator := _separator(text, below, wanted):
            titles = [line for line in body if line[0] < number]
            remarks = sorted(line for line in comments + titles if line[0] != number)
            return _sheet(origin, _split(text, separator), below, separator, remarks)
    for separator in _SEPARATORS:
        if wanted([_split(text, separator)[0] for _, text in body[:_MOST_TITLE_LINES]]):
            return _transposed(origin, body, separator, comments)
    number, text = max(body[:5], key=lambda line: len(re.findall("[,;\t|]", line[1])))
    raise InputError(f"{origin}, line {number}: the header must name {needs} (found {shown(text)})")


def _separator(header: str, below: list[Line], wanted: Wanted) -> str | None:
    for separator in _SEPARATORS:
        headings = _split(header, separator)
        if not wanted(headings):
            continue
        # Any sentence splits at its spaces, so a row must bear those out.
        rows = (_split(text, separator) for _, text in below[:5])
        if separator not in (_GAPS, _SPACES) or any(_fits(row, headings) for row in rows):
            return separator
    return None


def _fits(cells: list[str], headings: list[str]) -> bool:
    measured = [at for at, text in enumerate(headings) if _holds_numbers(text)]
    return len(cells) == len(headings) and all(re.search(r"\d", cells[at]) for at in measured[:2])


def _holds_numbers(heading: str) -> bool:
    return understand(heading).role in ("ra", "dec", "dra", "ddec", "x", "y", "delay")


def _split(text: str, separator: str) -> list[str]:
    if separator in (_GAPS, _SPACES):
        text = re.sub(r"\s#\s.*", "", text).replace("\t", _GAPS).strip()
        text = re.sub(r"(?<=\d)\s+(±|\+/-|\+-)\s+(?=[\d.])", "±", text)
    if separator == _GAPS:
        return [cell.strip('"') if cell[:1] == '"' else cell for cell in re.split(r"\s\s+", text)]
    if separator == _SPACES:
        text = re.sub(r"(?<=\w) +(?=[(\[])", "", text)
    if separator == "&":
        text = re.sub(r"\\\\.*|\\colhead", "", text)
    return _cells(text, separator)


def _cells(text: str, separator: str) -> list[str]:
    # A lone " is the sign for arcsec, or a ditto mark.
    quote = '"' if text.count('"') > 1 else None
    reader = csv.reader([text], delimiter=separator, skipinitialspace=True, quotechar=quote)
    return [cell.strip() for cell in next(reader, [])] or [""]


def _sheet(
    origin: str, headings: list[str], lines: list[Line], separator: str, remarks: list[Line]
) -> Sheet:
    check_size(origin, len(lines), len(headings))
    rows = [Row(number, _split(text, separator)) for number, text in lines]
    units = [""] * len(headings)
    if rows and _is_units(rows[0].cells):
        units = _aligned(rows.pop(0).cells, headings, separator)
    rows = [row for row in rows if row.cells != headings and not all(map(is_blank, row.cells))]
    footnotes, texts = [], dict(lines)
    while rows and _is_prose(rows[-1].cells, headings, separator):
        number = rows.pop().number
        footnotes.append((number, texts[number]))
    _fit_rows(origin, rows, len(headings), separator)
    notes = tuple(f"Line {number}: left out, as a footnote." for number, _ in footnotes[:-6:-1])
    remarks = remarks + footnotes
    prose = "\n".join(text for _, text in remarks)
    return Sheet(origin, headings, units, rows, keywords(remarks), prose, notes)


def _is_units(cells: list[str]) -> bool:
    return any(map(is_unit, cells)) and not any(re.match(r"[^\w]?\d", cell) for cell in cells)


def _aligned(units: list[str], headings: list[str], separator: str) -> list[str]:
    if len(units) >= len(headings) or separator not in (_GAPS, _SPACES):
        return (units + [""] * len(headings))[: len(headings)]
    # Spaces leave no trace of the columns without a unit, such as names and redshifts.
    left = iter(units)
    has_unit = (_holds_numbers(text) or understand(text).is_error for text in headings)
    return [next(left, "") if needs else "" for needs in has_unit]


def _is_prose(cells: list[str], headings: list[str], separator: str) -> bool:
    """Words, with no number where a position belongs; or a spreadsheet's totals."""
    numbers = (cell for cell, text in zip(cells, headings, strict=False) if _holds_numbers(text))
    words = re.findall(r"[^\W\d]{2,}", " ".join(cells))
    has_number = any(re.match(r"[^\w]{0,2}\d", cell) for cell in numbers)
    is_spread = separator != _SPACES and not is_blank(cells[0]) and " " not in cells[0]
    return cells[0].lower() in _SUMMARY or (not has_number and len(words) > 1 and not is_spread)


def _fit_rows(origin: str, rows: list[Row], width: int, separator: str) -> None:
    faults = Faults()
    for row in rows:
        with faults.caught():
            _fit_row(origin, row, width, separator)
    faults.raise_any()


def _fit_row(origin: str, row: Row, width: int, separator: str) -> None:
    count, by_spaces = len(row.cells), separator in (_GAPS, _SPACES)
    if any(row.cells[width:]) or (by_spaces and count < width):
        advice = "write -- for a blank, and quote a cell that has spaces"
        if not by_spaces:
            advice = f"quote a cell that holds {separator!r}, and write decimals with a point"
        cause = f"has {count} cells, and the header {width}"
        raise InputError(f"{origin}, line {row.number}: {cause}; {advice}")
    row.cells[:] = (row.cells + [""] * width)[:width]


def _transposed(origin: str, body: list[Line], separator: str, comments: list[Line]) -> Sheet:
    """A column for each image and a line for each quantity, as CASTLES has them."""
    split = [Row(number, _split(text, separator)) for number, text in body]
    width = max(len(row.cells) for row in split[:_MOST_TITLE_LINES] if _holds_numbers(row.cells[0]))
    check_size(origin, width, len(split))
    if separator in (_GAPS, _SPACES) and len(split[0].cells) == width - 1:
        split[0].cells.insert(0, "")
    start = next((at for at, row in enumerate(split) if sum(map(bool, row.cells)) > 1), 0)
    grid = split[start:]
    _fit_rows(origin, grid, width, separator)
    headings = [row.cells[0] for row in grid]
    if not understand(headings[0]).role:
        headings[0] = "image"
    rows = [Row(at + 1, [row.cells[at] for row in grid]) for at in range(1, width)]
    rows = [row for row in rows if any(row.cells)]
    remarks = comments + body[:start]
    prose = "\n".join(text for _, text in remarks)
    return Sheet(origin, headings, [""] * len(grid), rows, keywords(remarks), prose, (), "entry")


def _uncommented(text: str) -> str:
    return re.sub(r'^\s*("?)[#%]+ *', r"\1", text)


def keywords(lines: Iterable[Line]) -> tuple[Keyword, ...]:
    lines = list(lines)
    # VizieR's comments name the catalogue, not a lens.
    if any(text.startswith("#RESOURCE=") for _, text in lines):
        lines = [line for line in lines if not re.match(r"#[-A-Z]", line[1])]
    return tuple(keyword for line in lines for keyword in _keywords_in(*line))


def _keywords_in(number: int, text: str) -> Iterator[Keyword]:
    text = _uncommented(text[:1000]).split(" #")[0].strip(",;\t ")
    text = text[1:-1] if text[:1] == text[-1:] == '"' else text
    where = f"line {number}"
    text = re.sub(r"^(\w+) (\w+)\s*=", r"\1_\2=", re.sub(r"(?<!\s)\s+=", "=", text))
    _, *parts = _ASSIGNMENT.split(text)
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        value = value.strip(",;.\t ") if value.strip()[:1] != "." else value.strip(",;\t ")
        yield Keyword(key, value if "(" in value else value.rstrip(")"), where)
    if not parts and (match := re.fullmatch(r"([^:,;\t]{1,30})[:,;\t][,;\s]*(.+)", text)):
        yield Keyword(match[1], match[2], where, is_binding=False)
