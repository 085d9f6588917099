"""The columns that give parities and the order of arrival."""

import re

from freeform.formats.catalogue.cells import tidy
from freeform.formats.catalogue.members import Member
from freeform.formats.catalogue.sheet import Row
from freeform.formats.catalogue.table import Table
from freeform.formats.text import shown

_POSITIVE = "positive"
_WORDS = {
    "min": "min(imum|ima)?|i|type ?i|l",
    "saddle": "sad(dle)?( ?point)?|ii|type ?ii|s|neg(ative)?|odd|-1(.0)?",
    "max": "max(imum|ima)?|iii|type ?iii|h",
    _POSITIVE: r"\+|\+1(.0)?|pos(itive)?|even|m",
}
_USUAL = {
    2: ["min", "saddle"],
    4: ["min", "min", "saddle", "saddle"],
    5: ["min", "min", "saddle", "saddle", "max"],
}


class Arrival:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.order = table.column("order")
        self.parity = table.column("parity")
        for column in [] if self.parity else table.candidates("type"):
            if any(tidy(row.cells[column.at]).startswith("sad") for row in table.rows):
                self.parity = table.use(column)
        words = {tidy(row.cells[self.parity.at]) for row in table.rows} if self.parity else set()
        # Alone, a dash is a blank and a 1 may be a Morse index.
        self._synonyms = {"-": "-1"} if "+" in words else {}
        if words & {"-1", "-1.0"}:
            self._synonyms |= {"1": "+1", "1.0": "+1"}

    def sorted(self, images: list[Member]) -> list[Member] | None:
        """By the order column; None where that is absent or wholly blank."""
        ranks = [self._table.measure(one.row, self.order) for one in images]
        if not any(ranks):
            return None
        ranked: dict[float, Member] = {}
        for one, rank in zip(images, ranks, strict=True):
            if rank is None:
                cause = "is blank; give every image its place in the order of arrival, or none"
                raise self._table.fault(one.row, self.order, cause)
            if (other := ranked.setdefault(rank.value, one)) is not one:
                cause = f"{rank.value:g} is also on {self._table.spot(other.row)}; change one"
                raise self._table.fault(one.row, self.order, cause)
        return [ranked[rank] for rank in sorted(ranked)]

    def parities(
        self, images: list[Member], radii: list[float], is_ordered: bool, notes: list[str]
    ) -> list[str | None]:
        found = [self._parity(one.row) for one in images]
        if _POSITIVE in found:
            # Minima and saddles pair off, so a spare positive image may be the central maximum.
            is_spare = found.count(_POSITIVE) + found.count("min") > found.count("saddle")
            inner = radii.index(min(radii))
            if is_spare and found[inner] == _POSITIVE:
                found[inner] = None
            found = ["min" if parity == _POSITIVE else parity for parity in found]
            notes.append("Positive parity is read as a minimum, a central image aside.")
        return self._from_order(images, found, radii, notes) if is_ordered else found

    def _from_order(
        self, images: list[Member], found: list[str | None], radii: list[float], notes: list[str]
    ) -> list[str | None]:
        if None not in found or len(images) < 2:
            return found
        usual = _USUAL.get(len(images), [])
        if len(images) == 3 and radii[2] < min(radii[0] / 3, radii[1]):
            usual = ["min", "saddle", "max"]
        if not usual or any(own not in (None, p) for own, p in zip(found, usual, strict=True)):
            row = images[found.index(None)].row
            cause = "the order leaves this image's parity open; give it, or remove the order"
            raise self._table.fault(row, self.order, cause)
        pairs = ", ".join(f"{shown(one.name)} {p}" for one, p in zip(images, usual, strict=True))
        notes.append(f"The parities follow from the order of arrival: {pairs}.")
        return list(usual)

    def _parity(self, row: Row) -> str | None:
        if self.parity is None:
            return None
        word = tidy(row.cells[self.parity.at][:100])
        if word not in self._synonyms and not self._table.text(row, self.parity):
            return None
        for parity, words in _WORDS.items():
            if re.fullmatch(words, self._synonyms.get(word, word)):
                return parity
        cause = f"{shown(word)} is no parity; write min, saddle or max, or leave it blank"
        raise self._table.fault(row, self.parity, cause)
