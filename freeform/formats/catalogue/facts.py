"""What may be said in several places: by the user's options, by the rows or by a keyword."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.formats.catalogue import angles, cells
from freeform.formats.catalogue.given import Given
from freeform.formats.catalogue.headings import squashed, understand
from freeform.formats.catalogue.sheet import Keyword, Row
from freeform.formats.catalogue.table import Column, Table
from freeform.formats.text import shown
from freeform.names import listed
from freeform.schema import build, field_keys

_OPTION = "the option"
_NUMBERS = "z_lens", "z_source", "position_sigma", "centre_sigma", "kappa_ext", "delay_sigma"
_HALVES = ("ra_lens", "dec_lens"), ("x_lens", "y_lens")
_KEYS = {squashed(key): key for key in field_keys(Given)} | {
    "center": "centre",
    "lenscentre": "centre",
    "lenscenter": "centre",
    "units": "unit",
    "lens": "name",
    "lensname": "name",
    "object": "name",
    # FITS keywords have eight letters.
    "delfrom": "delay_from",
    "posdelay": "positive_delay",
    "delsigma": "delay_sigma",
}


class Stated(NamedTuple):
    value: Any
    where: str


class Facts:
    """An option wins over the rows, and they over a keyword.

    In a catalogue the rows come first, or one option would overwrite every lens's redshift.
    """

    def __init__(self, table: Table, given: Given) -> None:
        self._table = table
        self.is_catalogue = False
        values = {key: getattr(given, key) for key in field_keys(Given)}
        self.options = {k: Stated(v, _OPTION) for k, v in values.items() if v is not None}
        self.keywords: dict[str, Stated] = {}
        self.notes: list[str] = []
        self._unknown: list[str] = []
        for keyword in table.sheet.keywords:
            self._add(keyword)
        if self._unknown:
            self.notes.append(f"Keywords not used: {listed(self._unknown)}.")
        for first, second in _HALVES:
            if first in self.keywords and second in self.keywords:
                one, other = self.keywords[first], self.keywords[second]
                key = "centre" if first == "x_lens" else "sky_centre"
                self._keep(key, Stated((one.value, other.value), one.where))

    def setting(self, key: str) -> Any:
        """Of the whole table, or None."""
        stated = self.choose(key, None, self.notes)
        return stated and stated.value

    def choose(self, key: str, in_rows: Stated | None, notes: list[str]) -> Stated | None:
        option, keyword = self.options.get(key), self.keywords.get(key)
        ranked = [in_rows, option, keyword] if self.is_catalogue else [option, in_rows, keyword]
        if not (found := [stated for stated in ranked if stated]):
            return None
        for other in found[1:]:
            if other.value != found[0].value:
                notes.append(f"{key} is {_quoted(found[0])}, not {_quoted(other)}.")
        return found[0]

    def in_rows(
        self, spots: Iterable[tuple[Row, Column | None]], advice: str = ""
    ) -> Stated | None:
        """The number on which these cells agree; any of them may be blank."""
        first = None
        for row, column in spots:
            number = self._table.measure(row, column)
            # Catalogues mark an unknown redshift with 0, -1 or -99.
            if number is None or number.value <= 0:
                continue
            first = first or Stated(number.value, self._table.spot(row, column))
            if number.value != first.value:
                cause = f"{number.value:g} differs from {_quoted(first)}; {advice or 'keep one'}"
                raise self._table.fault(row, column, cause)
        return first

    def place(self, stated: Stated) -> str:
        return f"{self._table.sheet.origin}, {stated.where}: "

    def _add(self, keyword: Keyword) -> None:
        role = understand(keyword.key).role
        is_fact = role in _NUMBERS or role.endswith("_lens")
        if not (key := _KEYS.get(squashed(keyword.key)) or (role if is_fact else "")):
            # Headers are full of other keywords, but a comment's may be one of ours, misspelt.
            if keyword.is_binding and keyword.where.startswith("line"):
                self._unknown.append(shown(keyword.key))
            return
        text = keyword.value.strip()
        text = text[1:-1] if len(text) > 2 and text[0] == text[-1] in "'\"" else text
        if cells.is_blank(text) and key != "galaxy":
            return
        if not keyword.is_binding and _may_be_prose(key, text):
            return
        try:
            self._keep(key, Stated(self._value(key, text), keyword.where))
        except InputError:
            raise
        except ValueError as error:
            if keyword.is_binding:
                place = self.place(Stated(text, keyword.where))
                raise InputError(f"{place}{shown(keyword.key)}: {error}") from None
            self.notes.append(f"What {keyword.where} says of {key} was not understood, or used.")

    def _keep(self, key: str, stated: Stated) -> None:
        first = self.keywords.setdefault(key, stated)
        if first.value != stated.value and key != "name":
            cause = f"{key} is {_quoted(stated)} and {_quoted(first)}; keep one"
            raise InputError(f"{self._table.sheet.origin}: {cause}")

    def _value(self, key: str, text: str) -> Any:
        """Raises ValueError."""
        if key in _NUMBERS:
            bare = re.sub(r"\s?(\([^\d(][^(]*\)|arcsec|days?|d)$", "", text)
            number = cells.measure(bare, self._table.decimal_comma)
            if key == "delay_sigma" and number.value <= 0:
                raise ValueError("must be above 0")
            return number[:2] if key == "kappa_ext" else number.value
        if key == "unit":
            angles.arcsec_in(text)
        if key.endswith("_lens"):
            return text
        try:
            return getattr(build(Given, {key: _halves(text) if key == "centre" else text}), key)
        except InputError as error:
            raise ValueError(str(error).partition(": ")[2]) from None


def _may_be_prose(key: str, text: str) -> bool:
    """Credits such as "Delays: Bonvin et al. 2017" look like keywords."""
    is_table = re.fullmatch(r"\S+\.(csv|tsv|ecsv|txt|dat|fits?|fts)", text.lower())
    is_sentence = len(text.split()) > 2 or not text.isprintable()
    return {"galaxy": True, "delays": not is_table, "name": is_sentence}.get(key, False)


def _halves(text: str) -> list[str]:
    """Two numbers, or two angles of three fields each."""
    text = text.strip("()[]")
    parts = re.split(r",\s+|[;\s]+", text) if re.search(r"[;\s]", text) else text.split(",")
    if len(parts) not in (2, 6):
        raise ValueError(f"must be two coordinates (found {shown(text)})")
    return [" ".join(parts[: len(parts) // 2]), " ".join(parts[len(parts) // 2 :])]


def _quoted(stated: Stated) -> str:
    parts = stated.value if isinstance(stated.value, tuple) else [stated.value]
    return f"{shown(' '.join(str(part) for part in parts if part is not None))} ({stated.where})"
