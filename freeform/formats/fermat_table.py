"""Differences of the Fermat potential between images, from any modelling code."""

import csv
import io
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from freeform.formats import typed_table
from freeform.formats.output import write_atomically
from freeform.formats.text import raise_any, shown
from freeform.formats.typed_table import Column, Layout, Record

MAX_ROWS = 50_000
MAX_BYTES = 10_000_000
_LARGEST = 1e9
_IMAGE = r"[A-Z]\d?"
_PAIR = re.compile(rf"({_IMAGE})(?:\s+TO\s+|\s*(?:->|[-_/>\u2192])?\s*)({_IMAGE})")
_OPTIONAL = "delay", "delay_error", "z_lens", "z_source"


class Row(NamedTuple):
    """Differences are `to` minus `from_`, in arcsec^2 and in days."""

    lens: str
    from_: str
    to: str
    fermat: float
    error: float
    delay: float | None = None
    delay_error: float | None = None
    z_lens: float | None = None
    z_source: float | None = None
    fit: str = ""
    """Tells apart several fits of one pair."""
    line: int = 0


def read(path: str | os.PathLike[str]) -> list[Row]:
    """Raises one InputError, with a line for each fault."""
    rows, _ = typed_table.read(path, _LAYOUT, _row)
    spellings: dict[str, str] = {}
    rows = [row._replace(lens=spellings.setdefault(row.lens.casefold(), row.lens)) for row in rows]
    _check_together(path, rows)
    return rows


def write(rows: Iterable[Row], path: str | os.PathLike[str]) -> None:
    """As CSV, without the optional columns that no row fills."""
    table = [["lens", "from", "to", "fermat", "error", *_OPTIONAL, "fit"], *map(_cells, rows)]
    kept = [at for at in range(len(table[0])) if at < 5 or any(row[at] for row in table[1:])]
    # A # would start a comment if it stood outside quotes.
    has_hash = any("#" in row[-1] for row in table)
    text = io.StringIO()
    writer = csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if has_hash else csv.QUOTE_MINIMAL
    )
    writer.writerows([row[at] for at in kept] for row in table)
    write_atomically(path, text.getvalue().encode())


def _cells(row: Row) -> list[str]:
    numbers = ("" if value is None else repr(float(value)) for value in row[3:9])
    return [row.lens, row.from_, row.to, *numbers, " ".join(row.fit.split())]


def _row(record: Record) -> Row:
    if not (lens := re.sub(r"[^\w.+-]", "_", record.text("lens"))):
        raise record.fault("lens", "is missing; name it in every row")
    lens = lens.lower() if re.fullmatch(r"(?i)rung\d+_seed\d+", lens) else lens
    fermat, error = _number(record, "fermat"), _number(record, "error")
    delay, delay_error, z_lens, z_source = (
        _number(record, key) if record.text(key) else None for key in _OPTIONAL
    )
    for one, other in (_OPTIONAL[:2], _OPTIONAL[2:]):
        if bool(record.text(one)) != bool(record.text(other)):
            absent, present = (other, one) if record.text(one) else (one, other)
            raise record.fault(absent, f"is missing, and {present} needs it")
    if z_lens is not None and z_source is not None and z_source <= z_lens:
        raise record.fault("z_source", f"must be above z_lens, {z_lens:g} (found {z_source:g})")
    fit = " ".join(filter(None, [record.text("fit"), record.text("psf_error")]))
    start, end = _images(record)
    return Row(
        lens, start, end, fermat, error, delay, delay_error, z_lens, z_source, fit, record.line
    )


def _number(record: Record, key: str) -> float:
    value = record.number(key)
    if key not in ("fermat", "delay") and value <= 0:
        raise record.fault(key, f"must be above 0 (found {value:g})")
    if value and not 1 / _LARGEST <= abs(value) <= _LARGEST:
        cause = f"must be from {1 / _LARGEST:g} to {_LARGEST:g} in size (found {value:g})"
        raise record.fault(key, f"{cause}; the units are arcsec^2 and days")
    return value


def _images(record: Record) -> tuple[str, str]:
    if "from" in record.cells or "pair" not in record.cells:
        key, start, end = "to", record.text("from").upper(), record.text("to").upper()
        for name, image in (("from", start), ("to", end)):
            if not re.fullmatch(_IMAGE, image):
                found = shown(record.text(name)) or "nothing"
                raise record.fault(name, f"must be an image's letter, such as A (found {found})")
    elif pair := _PAIR.fullmatch(record.text("pair").upper()):
        key, start, end = "pair", pair[1], pair[2]
        # B-A may be a range from B to A, or B minus A, and their signs differ.
        if re.search("-(?!>)", pair[0]):
            cause = f"{pair[0]} may mean from {start} to {end}, or {start} minus {end}"
            raise record.fault(key, f"{cause}; write {start}{end} or {end}{start}, from then to")
    else:
        found = shown(record.text("pair")) or "nothing"
        raise record.fault("pair", f"must be two letters, such as AB (found {found})")
    if start == end:
        raise record.fault(key, f"a pair needs two images (found {start} twice)")
    return start, end


def _check_together(path: str | os.PathLike[str], rows: list[Row]) -> None:
    pairs: dict[tuple[str, frozenset[str], str], Row] = {}
    placed: dict[str, Row] = {}
    faults = []
    for row in rows:
        place = f"{path}, line {row.line}"
        first = pairs.setdefault((row.lens, frozenset(row[1:3]), row.fit), row)
        if first is not row:
            cause = f"{row.lens} {row.from_}{row.to} is also on line {first.line}"
            faults.append(f"{place}: {cause}; keep one, or label each in a column headed fit")
        first = placed.setdefault(row.lens, row) if row.z_lens else row
        if (first.z_lens, first.z_source) != (row.z_lens, row.z_source):
            faults.append(f"{place}: {row.lens} has other redshifts on line {first.line}")
    raise_any(faults)


def _is_like_data(text: str) -> bool:
    numbers = re.findall(r"(?<![\w.])\d*[.,]\d+(?![.\d])", text)
    has_pair = re.search(r'(?i)[\s,;|"][A-D][\s,;|"]*[A-D][\s,;|"]+[-+.\d]', text)
    return len(numbers) > 1 or bool(has_pair or re.match(r"(?i)\W*rung\d+_seed", text))


def _is_complete(columns: set[str]) -> bool:
    return {"lens", "fermat", "error"} <= columns and (
        "pair" in columns or {"from", "to"} <= columns
    )


_FERMAT = "(d|delta)?(fermat(potential)?|phi)(diff|difference)?"
_DELAY = "(time)?delay|dt|deltat|days"
_ERROR = "errors?|err|sigma|sig|uncertainty|unc|std|sd"
_SQUARE, _DAYS = ('arcsec(onds?)?2|sq\\.?arcsec|"2', "arcsec^2"), ("d|days?", "days")
_LAYOUT = Layout(
    {
        "lens": Column("(data|lens)?(id|name)|lens|system"),
        "from": Column("from(image)?|image1"),
        "to": Column("to(image)?|image2"),
        "pair": Column("(image)?pair|images"),
        "fermat": Column(_FERMAT, *_SQUARE),
        "error": Column(f"({_FERMAT})?({_ERROR})|({_ERROR}|e)({_FERMAT})", *_SQUARE),
        "delay": Column(_DELAY, *_DAYS),
        "delay_error": Column(f"({_DELAY})({_ERROR})|({_ERROR}|e)({_DELAY})", *_DAYS),
        "z_lens": Column("z(l|d|lens)|lensredshift"),
        "z_source": Column("z(s|src|source)|sourceredshift"),
        "fit": Column("fit"),
        "psf_error": Column("psf(error|err)?"),
    },
    _is_complete,
    "lens, from, to (or pair), fermat and error",
    _is_like_data,
    MAX_ROWS,
    MAX_BYTES,
)
