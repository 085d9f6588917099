"""From a file's bytes to a Sheet, in whichever format they are."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from freeform.errors import InputError
from freeform.formats.catalogue import delimited
from freeform.formats.catalogue.delimited import Line, Wanted
from freeform.formats.catalogue.sheet import Keyword, Row, Sheet, check_size
from freeform.formats.text import shown

_MAX_HEADER_BYTES = 200_000
_MAX_EXTENSIONS = 100
_SPLIT_ANGLES = {"RA": ("RAh", "RAm", "RAs"), "Dec": ("DE-", "DEd", "DEm", "DEs")}


def open_sheet(path: Path, content: bytes, wanted: Wanted, needs: str) -> Sheet:
    """`needs` says in words which headings are `wanted`."""
    origin = str(path)
    if content.startswith(b"SIMPLE  ="):
        return _fits(origin, content, wanted, needs)
    if path.suffix.lower() in (".fits", ".fit", ".fts"):
        raise InputError(f"{origin}: is not a FITS file; if it is compressed, unpack it")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{origin}: is not plain UTF-8 text; save it as such (CSV UTF-8)")
    lines = delimited.numbered_lines(origin, text)
    if lines and lines[0][1].startswith("# %ECSV"):
        return _ecsv(origin, lines, wanted, needs)
    if re.search("(?im)^Byte-by-byte Description", text):
        return _checked(_machine_readable(origin, text), wanted, needs)
    return delimited.read(origin, lines, wanted, needs)


def _ecsv(origin: str, lines: list[Line], wanted: Wanted, needs: str) -> Sheet:
    """The header is read as plain text, since astropy's loader builds objects from its tags."""
    body = [line for line in lines if not line[1].startswith("#")]
    if not body:
        raise InputError(f"{origin}: has no rows; a table needs {needs}")
    header = "\n".join(text[2:] for _, text in lines[1:] if text.startswith("# "))
    if len(header) > _MAX_HEADER_BYTES:
        raise InputError(f"{origin}: its ECSV header is over {_MAX_HEADER_BYTES:,} bytes")
    with _blaming(origin, "ECSV"):
        fields = yaml.load(header, yaml.BaseLoader)
        sheet = delimited.read_plainly(origin, body, "," if fields.get("delimiter") == "," else " ")
        columns = {column["name"]: column for column in fields["datatype"]}
        meta = fields.get("meta") or {}
        meta = meta if isinstance(meta, dict) else dict(next(iter(one.items())) for one in meta)
        described = [columns.get(name, {}) for name in sheet.headings]
        units = [_as_text(column.get("unit")) for column in described]
        comments = [_as_text(line) for line in _listed(meta.get("comments"))]
        remarks = [_as_text(column.get("description")) for column in described] + comments
    keywords = [Keyword(key, _as_text(value), "the header") for key, value in meta.items()]
    keywords += _in_comments(comments)
    places = {name: at for at, name in enumerate(sheet.headings)}
    for name, at in places.items():
        if (mask := places.get(f"{name}.mask")) is not None:
            for row in sheet.rows:
                row.cells[at] = "" if row.cells[mask] == "True" else row.cells[at]
    said = tuple(keyword for keyword in keywords if keyword.value)
    sheet = sheet._replace(units=units, keywords=said, remarks="\n".join(remarks))
    return _checked(sheet, wanted, needs)


def _listed(value: Any) -> list[Any]:
    return value[:1000] if isinstance(value, list) else []


def _as_text(value: Any) -> str:
    """Of a word, a short list or a Quantity; whatever lies deeper is not ours."""
    parts = [value] if isinstance(value, str) else _listed(value)[:3]
    if isinstance(value, dict) and isinstance(value.get("unit"), dict):
        parts = [value.get("value"), value["unit"].get("unit")]
    return " ".join(part[:1000] for part in parts if isinstance(part, str) and part != "null")


def _fits(origin: str, content: bytes, wanted: Wanted, needs: str) -> Sheet:
    from astropy.io import fits

    with _blaming(origin, "FITS"), fits.open(io.BytesIO(content)) as hdus:
        kinds = fits.BinTableHDU, fits.TableHDU
        tables = [hdu for hdu in hdus[:_MAX_EXTENSIONS] if isinstance(hdu, kinds)]
        if not tables:
            raise InputError(f"{origin}: holds no table; for a frame, see freeform measure")
        found = [hdu for hdu in tables if wanted(hdu.columns.names)] or tables[:1]
        sheet = _checked(_extension(origin, found[0], hdus[0].header), wanted, needs)
        delays = next((hdu for hdu in tables if hdu.name == "DELAYS" and hdu not in found), None)
        if delays is not None:
            sheet = sheet._replace(delays=_extension(f"{origin}[DELAYS]", delays, fits.Header()))
        if others := [str(hdus.index(hdu)) for hdu in tables if hdu not in (found[0], delays)]:
            sheet = sheet._replace(notes=(f"Extensions not used: {', '.join(others)}.",))
        return sheet


def _extension(origin: str, hdu: Any, primary: Any) -> Sheet:
    check_size(origin, hdu.header["NAXIS2"], len(hdu.columns))
    columns = []
    for at, column in enumerate(hdu.columns):
        values = hdu.data.field(at)
        if values.ndim > 1 or values.dtype == object:
            columns.append(["(a list)"] * len(values))
        else:
            # numpy prints the digits that a float32 really has.
            cells = [str(value).strip() for value in values]
            columns.append(["" if cell == str(column.null) else cell for cell in cells])
    cards = [*primary.cards, *hdu.header.cards]
    comments = [str(card.value) for card in cards if card.keyword == "COMMENT"]
    comments = list(itertools.takewhile(lambda line: "BEGIN-ASTROPY" not in line, comments))
    keywords = [
        Keyword(card.keyword, str(card.value), "the header", is_binding=card.keyword != "OBJECT")
        for card in cards
        if isinstance(card.value, str | int | float) and card.value != ""
    ]
    described = [str(card.value) for card in cards if card.keyword.startswith("TCOMM")]
    return Sheet(
        origin,
        hdu.columns.names,
        [column.unit or "" for column in hdu.columns],
        _rows(columns),
        (*keywords, *_in_comments(comments)),
        "\n".join(comments + described),
        row_word="row",
    )


def _machine_readable(origin: str, text: str) -> Sheet:
    """The fixed-width tables of the AAS journals and the CDS."""
    from astropy.io import ascii

    with _blaming(origin, "machine-readable"):
        table = ascii.read(text.splitlines(), format="cds", guess=False)
    check_size(origin, len(table), len(table.columns))
    cells = {name: [str(value).strip() for value in table[name]] for name in table.colnames}
    units = {name: str(table[name].unit or "") for name in cells}
    for name, parts in _SPLIT_ANGLES.items():
        if all(part in cells for part in parts):
            fields = zip(*map(cells.pop, parts), strict=True)
            signed = (
                ["-" * (row[0] == "-") + row[1], *row[2:]] if row[3:] else row for row in fields
            )
            cells[name] = ["" if "--" in row else ":".join(row) for row in signed]
    remarks = "\n".join(table[name].description or "" for name in table.colnames)
    rows = _rows(list(cells.values()))
    units_left = [units.get(name, "") for name in cells]
    return Sheet(origin, list(cells), units_left, rows, (), remarks, row_word="row")


def _rows(columns: list[list[str]]) -> list[Row]:
    return [Row(number, list(row)) for number, row in enumerate(zip(*columns, strict=True), 1)]


def _in_comments(comments: list[str]) -> list[Keyword]:
    found = delimited.keywords(enumerate(comments))
    return [keyword._replace(where="the header") for keyword in found]


def _checked(sheet: Sheet, wanted: Wanted, needs: str) -> Sheet:
    if not wanted(sheet.headings):
        found = shown(", ".join(sheet.headings))
        raise InputError(f"{sheet.origin}: the columns must include {needs} (found {found})")
    return sheet


@contextmanager
def _blaming(origin: str, kind: str) -> Iterator[None]:
    """Archives break the standards in harmless ways, and a damaged file fails in many others."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = shown(" ".join(str(error).split()))
        raise InputError(f"{origin}: is a damaged {kind} table ({cause}); write it again") from None
