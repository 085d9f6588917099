"""An entry to the Time Delay Lens Modelling Challenge: lines of `dataID H0 H0_error`."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats import typed_table
from freeform.formats.output import check_writable, write_atomically
from freeform.formats.text import comments, raise_any, shown
from freeform.formats.typed_table import Column, Layout, Record

MAX_LINES = 10_000
MAX_BYTES = 2_000_000
SMALLEST, LARGEST = 1e-9, 1e9
"""Of H0 and its error. No score overflows within these."""
_FAILURE = -99
_NAME = re.compile(r"\w[\w.+:/-]{0,254}|[.+-][\w.+-]{0,254}")
_OFFICIAL = re.compile(r"rung\d+_(seed\d+|overall)", re.IGNORECASE)


class Estimate(NamedTuple):
    """In km/s/Mpc. Both numbers are None for a failure."""

    name: str
    H0: float | None = None
    error: float | None = None


@dataclass(frozen=True)
class Entry:
    """IDs are the same in any letter case. Raises InputError for what a file could not hold."""

    lenses: tuple[Estimate, ...]
    overall: tuple[Estimate, ...] = ()
    """The combined value of each rung."""
    comments: tuple[str, ...] = ()
    origin: str = field(default="entry", compare=False, repr=False)
    lines: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)
    """Where each ID stands in the file, if it came from one."""

    def __post_init__(self) -> None:
        for key in ("lenses", "overall"):
            object.__setattr__(self, key, tuple(Estimate(*one) for one in getattr(self, key)))
        object.__setattr__(self, "comments", tuple(self.comments))
        seen: set[str] = set()
        for at, estimate in enumerate(self.lenses + self.overall):
            name = estimate.name
            if fault := _fault(estimate):
                raise InputError(f"{self.place(name)}, {fault[0]}: {fault[1]}")
            if is_overall(name) != (at >= len(self.lenses)):
                cause = "the IDs of overall values, and no others, end in _overall"
                raise InputError(f"{self.place(name)}, dataID: {cause}")
            if name.casefold() in seen:
                raise InputError(f"{self.place(name)}, dataID: is given twice; keep one")
            seen.add(name.casefold())

    def place(self, name: str) -> str:
        """Leads a message about this ID."""
        spot = f"line {self.lines[name]}" if name in self.lines else shown(str(name))
        return f"{self.origin}, {spot}"

    def text(self) -> str:
        rows = map(_as_line, self.lenses + self.overall)
        return "\n".join([*comments(self.comments), "#dataID H0 H0_error", *rows, ""])

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, self.text().encode())


def read(path: str | os.PathLike[str]) -> Entry:
    """Raises one InputError, with a line for each fault."""
    rows, remarks = typed_table.read(path, _LAYOUT, _estimate)
    first: dict[str, int] = {}
    faults = []
    for line, (name, *_) in rows:
        if (earlier := first.setdefault(name.casefold(), line)) != line:
            faults.append(
                f"{path}, line {line}, dataID: {name} is also on line {earlier}; keep one"
            )
    raise_any(faults)
    return Entry(
        tuple(one for _, one in rows if not is_overall(one.name)),
        tuple(one for _, one in rows if is_overall(one.name)),
        tuple(filter(None, remarks)),
        os.fspath(path),
        {one.name: line for line, one in rows},
    )


def is_overall(name: str) -> bool:
    return name.casefold().rpartition("_")[2] == "overall"


def rung_of(name: str) -> str | None:
    """rung1, for rung1_seed3."""
    found = re.match(r"(rung\d+)_", name.casefold())
    return found[1] if found else None


def overall_name(names: Iterable[str]) -> str:
    """The ID for the combined value of these lenses."""
    rungs = set(map(rung_of, names))
    return f"{rungs.pop() or 'all' if len(rungs) == 1 else 'all'}_overall"


def check_replaceable(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Raise now, before any work, if saving an entry here would fail or destroy something else."""
    if os.path.isfile(path):
        if any(os.path.exists(given) and os.path.samefile(path, given) for given in inputs):
            raise InputError(f"{path}: is also an input; give the output another name")
        try:
            if Path(path).stat().st_size:
                read(path)
        except InputError:
            cause = "exists, and is not an entry, so it is not replaced"
            raise InputError(f"{path}: {cause}; give the output another name") from None
    check_writable(path)


def _as_line(estimate: Estimate) -> str:
    # The shortest digits that read back as the same number.
    numbers = (_FAILURE if value is None else float(value) for value in estimate[1:])
    return "\t".join([estimate.name, *map(repr, numbers)])


def _fault(estimate: Estimate) -> tuple[str, str] | None:
    """The field at fault, and the cause."""
    name, H0, error = estimate
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        return "dataID", f"must be one word, such as rung1_seed3 (found {shown(str(name))})"
    if H0 is None and error is None:
        return None
    for key, value in (("H0", H0), ("H0_error", error)):
        if value is None:
            return key, "marks a failure, but the other number does not; write -99 -99"
    for key, value in (("H0", H0), ("H0_error", error)):
        if value is not None and not SMALLEST <= value <= LARGEST:
            limits = f"from {SMALLEST:g} to {LARGEST:g}" if value > 0 else "above 0"
            return key, f"must be {limits} (found {value:g}); write -99 -99 for a failure"
    return None


def _estimate(record: Record) -> tuple[int, Estimate]:
    if not (name := record.text("dataID")):
        raise record.fault("dataID", "is missing")
    if name.lower() in ("total", "sum", "mean", "average", "median"):
        cause = f"{name} would count as a lens; remove the line, or end its ID in _overall"
        raise record.fault("dataID", cause)
    numbers = []
    for key in ("H0", "H0_error"):
        if not record.text(key):
            found = record.cells.get(key) or "nothing"
            raise record.fault(
                key, f"is no number (found {shown(found)}); write -99 -99 for a failure"
            )
        numbers.append(record.number(key))
    H0, error = (None if value == _FAILURE else value for value in numbers)
    estimate = Estimate(name.lower() if _OFFICIAL.fullmatch(name) else name, H0, error)
    if fault := _fault(estimate):
        raise record.fault(*fault)
    return record.line, estimate


def _is_like_data(text: str) -> bool:
    words = re.findall(r'[^\s,;|&"]+', text.lower())
    if not words or re.search(r"seed\d|_overall", words[0]):
        return True
    # A title may count a rung or give a date, but it holds no value of H0 or an error.
    values = [word for word in words[1:5] if re.fullmatch(r"[-+]?(\d\w\w?|\w*\.\d\w*|nan)", word)]
    is_row = len(words) > 2 and all(re.fullmatch(r"[-+]?[\d.]+(e.\d*)?", w) for w in words[-2:])
    return is_row or (bool(values) and (len(words) <= 3 or values[0] == words[1]))


_H0 = "h[0o]|hubble(constant)?"
_ERROR = "errors?|err|sigma|sig|uncertainty|unc|std|sd"
_UNITS = "km/s/mpc|kms-1mpc-1|km/smpc"
_LAYOUT = Layout(
    {
        "dataID": Column("(data|lens)?(id|name)|lens|system"),
        "H0": Column(_H0, _UNITS, "km/s/Mpc"),
        "H0_error": Column(f"({_H0})?({_ERROR})|({_ERROR}|e|d)({_H0})", _UNITS, "km/s/Mpc"),
    },
    {"dataID", "H0", "H0_error"}.issubset,
    "dataID, H0 and H0_error",
    _is_like_data,
    MAX_LINES,
    MAX_BYTES,
    ("dataID", "H0", "H0_error"),
)
