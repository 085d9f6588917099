"""A table of any format as cells of text, and faults that say where they lie."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats.text import MOST_FAULTS, raise_any

MAX_ROWS = 100_000
_MAX_COLUMNS = 1000
_MAX_CELLS = 5_000_000


class Row(NamedTuple):
    number: int
    cells: list[str]


class Keyword(NamedTuple):
    """From a comment line or a header."""

    key: str
    value: str
    where: str
    is_binding: bool = True
    """False for what may be mere prose, such as "Units: see the paper"."""


class Sheet(NamedTuple):
    origin: str
    headings: list[str]
    units: list[str]
    rows: list[Row]
    keywords: tuple[Keyword, ...] = ()
    remarks: str = ""
    """Titles, comments and the columns' descriptions."""
    notes: tuple[str, ...] = ()
    row_word: str = "line"
    delays: Sheet | None = None
    """A FITS file's extension of that name."""


class Faults:
    """Gathers InputErrors, so that one run names them all."""

    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    @contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._lines |= dict.fromkeys(str(error).splitlines())

    def raise_any(self, most: int = MOST_FAULTS) -> None:
        raise_any(list(self._lines), most)


def check_size(origin: str, rows: int, columns: int) -> None:
    counts = {"rows": rows, "columns": columns, "cells": rows * columns}
    for (what, count), limit in zip(
        counts.items(), (MAX_ROWS, _MAX_COLUMNS, _MAX_CELLS), strict=True
    ):
        if count > limit:
            raise InputError(f"{origin}: has over {limit:,} {what}, which is the limit")


def how_to_state(key: str, value: str) -> str:
    return f"add the line '# {key} = {value}' or convert with --{key.replace('_', '-')} {value}"
