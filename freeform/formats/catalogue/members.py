"""Which lens each row belongs to, and whether it is an image, the galaxy or a bystander."""

import re
from collections import Counter
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats.catalogue.axes import Axes
from freeform.formats.catalogue.headings import squashed
from freeform.formats.catalogue.sheet import Row, how_to_state
from freeform.formats.catalogue.table import Column, Table
from freeform.formats.text import shown

_DITTO = '"', "''", "\u2033", "\u3003", "ditto"
_GALAXY = re.compile(
    "(main)?(gal|galaxy|lg|lens(ing)?gal(axy)?|lens|deflector|cent(re|er)|bcg)[01]?"
)
_COMPANION = re.compile(
    r"(gal|galaxy|lens|lg)([2-9]|\d\d|[a-z])|source|src"
    r"|(star|psf|sat|satellite|companion|perturber|group)\d*"
)
_KINDS = {
    "image": "im(age|g)?|qso|quasar|agn|sn|arc|min(imum)?|sad(dle)?|max(imum)?",
    "galaxy": "g|gal(axy)?|lens|lensgalaxy|deflector|cent(re|er)",
    "other": "star|psf|satellite|companion|perturber|group",
}
_NUMBERED = re.compile(r"(.+)[.,](?:\d+|[a-z])|(\d[\d.]*)[a-z]")
_WITH_LENS = re.compile(r"(.*\d{4}.*\d)[ _-]?([A-Za-z][A-Za-z]{0,5}\d?'?)")


class Member(NamedTuple):
    row: Row
    name: str
    source: str


class Cast(NamedTuple):
    images: list[Member]
    galaxy: Member | None
    others: list[Member]


class Labels:
    """Name, ID and System may each label the lens or the image; their values tell which."""

    def __init__(self, table: Table, axes: Axes) -> None:
        self._table, self._axes = table, axes
        self._type = next(iter(table.candidates("type")), None)
        self._parity = table.column("parity")
        self.image, self.lens = table.column("image"), table.column("lens")
        self.source: Column | None = None
        roles = "name", "system", "id", "source"
        loose = [column for role in roles for column in table.candidates(role)]
        if not table.columns[0].heading.role and table.columns[0].title == "#1":
            loose.append(table.columns[0])
        if not self.image:
            unique = [column for column in loose if self._changes(column) > 0.8]
            self.image = min(unique, key=self._length, default=None)
        for column in loose:
            if column != self.image and self._changes(column) <= 0.8:
                if self._is_source(column):
                    self.source = self.source or column
                else:
                    self.lens = self.lens or column
        for label in filter(None, (self.image, self.lens, self.source)):
            table.use(label)

    def lenses(self) -> dict[str, list[Member]]:
        """A name stands for the rows below it too. A row without a position may hold no more."""
        table = self._table
        names = [table.text(row, self.image) for row in table.rows]
        joined = [_WITH_LENS.fullmatch(name[:100]) for name in names]
        is_joined = not self.lens and all(joined)
        found: dict[str, list[Member]] = {}
        lens = source = ""
        has_lenses = any(table.text(row, self.lens) for row in table.rows)
        for row, name, both in zip(table.rows, names, joined, strict=True):
            own = table.text(row, self.lens)
            if is_joined and both:
                own, name = both.groups()
            if own and own not in (lens, *_DITTO):
                lens, source = own, ""
            if has_lenses and not lens:
                raise table.fault(row, self.lens, "is blank; name the lens on its first row")
            if (own := table.text(row, self.source)) and own not in _DITTO:
                source = own
            found.setdefault(lens, []).append(Member(row, name, source))
        return found

    def cast(self, members: list[Member], galaxy: str | None) -> Cast:
        """`galaxy` is the user's word on which row it is."""
        members = [one for one in members if one.name or self._axes.has_position(one.row)]
        initials = {one.name[0].upper() for one in members if re.fullmatch(r"\w\d?", one.name)}
        if galaxy and galaxy.lower() not in ("none", *(one.name.lower() for one in members)):
            galaxy = None
        kinds = [self._kind(one, initials, galaxy) for one in members]
        for one, kind in zip(members, kinds, strict=True):
            if kind == "either" and "galaxy" not in kinds:
                advice = f"{how_to_state('galaxy', one.name)} (or none)"
                cause = f"{one.name} may be an image or the lens galaxy; {advice}"
                raise self._table.fault(one.row, self.image, cause)
        of: dict[str, list[Member]] = {"image": [], "galaxy": [], "other": []}
        for one, kind in zip(members, kinds, strict=True):
            of["image" if kind == "either" else kind].append(one)
        galaxies = self._main_first(of["galaxy"])
        main = galaxies[0] if galaxies else None
        return Cast(self._with_sources(of["image"]), main, galaxies[1:] + of["other"])

    def _kind(self, member: Member, initials: set[str], galaxy: str | None) -> str:
        name = squashed(member.name) + "2" * member.name.endswith(("'", "\u2032"))
        if galaxy and member.name.lower() == galaxy.lower():
            return "galaxy"
        kind = self._stated_kind(member.row)
        if not kind and _GALAXY.fullmatch(name):
            kind = "galaxy"
        elif not kind and _COMPANION.fullmatch(name):
            kind = "other"
        elif not kind and (letter := re.fullmatch(r"([gl])(\d*|[abx])|x\d?", name)):
            # After F, a G may be the next image; so may L after K, and X after W.
            follows = chr(ord(name[0]) - 1).upper() in initials
            is_main = letter[1] and letter[2] in ("", "0", "1", "a")
            if (follows and (galaxy or not is_main)) or (
                is_main and (galaxy or "").lower() == "none"
            ):
                return "image"
            kind = "either" if follows else "galaxy" if is_main else "other"
        return "other" if galaxy and kind == "galaxy" else kind or "image"

    def _stated_kind(self, row: Row) -> str:
        for column in self._type, self._parity:
            word = squashed(self._table.text(row, column))
            for kind, words in _KINDS.items():
                if column and re.fullmatch(words, word):
                    self._table.use(column)
                    return kind
        return ""

    def _main_first(self, galaxies: list[Member]) -> list[Member]:
        """G goes before G1, and G1 before Ga or a G2 that a type column calls a galaxy."""

        def rank(one: Member) -> int:
            if squashed(one.name) in ("ga", "la"):
                return 2
            digits = re.search(r"\d{0,9}$", one.name[-9:])
            return int(digits[0]) if digits and digits[0] else 0

        ranked = sorted(galaxies, key=rank)
        if len(ranked) > 1 and rank(ranked[0]) == rank(ranked[1]):
            raise self._two_galaxies(*ranked[:2])
        return ranked

    def _two_galaxies(self, first: Member, second: Member) -> InputError:
        cause = f"{shown(second.name)} is a second lens galaxy, after {self._table.spot(first.row)}"
        advice = how_to_state("galaxy", shown(first.name))
        if first.name == second.name:
            advice = "name each row's lens in a column 'lens'"
        return self._table.fault(second.row, self.image, f"{cause}; {advice}")

    def _with_sources(self, images: list[Member]) -> list[Member]:
        """Lists for clusters put the source in the image's name: 1.1, 1.2, 2.1 or 1a, 1b, 2a."""
        numbered = [_NUMBERED.fullmatch(one.name[:100]) for one in images]
        if not self.source and all(numbered):
            sources = [match[1] or match[2] for match in numbered if match]
            return [one._replace(source=own) for one, own in zip(images, sources, strict=True)]
        if self.image:
            return images
        counts: Counter[str] = Counter()
        named = []
        for one in images:
            counts[one.source] += 1
            named.append(one._replace(name=str(counts[one.source])))
        return named

    def _changes(self, column: Column) -> float:
        """The share of rows where a new value begins: all for images, up to half for lenses."""
        rows = [row for row in self._table.rows if self._axes.has_position(row)]
        texts = [self._table.text(row, column) for row in rows]
        pairs = zip(texts, ["", *texts], strict=False)
        changes = sum(text not in ("", before, *_DITTO) for text, before in pairs)
        # A catalogue that is sorted by image changes its lens on every row, and repeats it later.
        is_lens_name = any(re.search(r"\d{4}[-+]\d{2}", text) for text in texts[:5])
        if is_lens_name or self.image:
            changes = min(changes, len(set(texts)))
        return changes / max(len(rows), 1)

    def _length(self, column: Column) -> tuple[bool, int]:
        """Short names make the best labels, but a running number only if there is no other."""
        texts = [self._table.text(row, column) for row in self._table.rows]
        return all(map(str.isdigit, texts)), sum(map(len, texts))

    def _is_source(self, column: Column) -> bool:
        if column.heading.role != "system":
            return column.heading.role == "source"
        texts = ((self._table.text(row, column), row) for row in self._table.rows)
        numbers = [(text, self._table.text(row, self.image)) for text, row in texts if text]
        return bool(self.lens) or all(
            name.startswith(text) and _NUMBERED.fullmatch(name[:100])
            for text, name in numbers
            if not _GALAXY.fullmatch(squashed(name)) and name != "G"
        )
