"""Combine entries into one, lens by lens."""

import difflib
import functools
import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from freeform.challenge import entries as given_entries
from freeform.challenge import pooling
from freeform.challenge.entries import Source
from freeform.challenge.pooling import Pooled
from freeform.errors import InputError
from freeform.formats.entry import (
    LARGEST,
    SMALLEST,
    Entry,
    Estimate,
    check_replaceable,
    overall_name,
    rung_of,
)
from freeform.formats.text import shown
from freeform.names import by_number

SEED, DRAWS = 1, 2000
_LEAST_DRAWS, _MOST_DRAWS = 100, 20_000
_MOST_WORK = 200_000_000
_FEWEST_FOR_WIDTH = 4
_PLAIN = {"average": pooling.average, "bagging": pooling.bagging}
_RULES = {
    "reject-median": pooling.errors_from_median,
    "reject-mean": pooling.errors_from_mean,
    "reject-width": pooling.widths_from_median,
}
METHODS = (*_PLAIN, *_RULES)
_SPELLINGS = {
    "average": "direct|(direct)?(average|avg)|mean",
    "bagging": "bag(ging)?|bootstrap",
    "reject-median": "(reject(ion)?)?(sigma|errors?)?median",
    "reject-mean": "(?=reject|sigma|error)(reject(ion)?)?(sigma|errors?)?(weighted)?mean",
    "reject-width": "(reject(ion)?)?(half)?widths?(median)?",
}


class _Value(NamedTuple):
    H0: float
    error: float
    entry: int


class _Lens(NamedTuple):
    name: str
    values: list[_Value]
    pooled: Pooled | None
    """None if it failed in every entry."""

    def estimate(self) -> Estimate:
        if self.pooled is None:
            return Estimate(self.name)
        return _estimate(self.name, self.pooled.H0, self.pooled.error)


def combine(
    entries: Iterable[Source],
    by: str = "bagging",
    *,
    seed: int = SEED,
    draws: int = DRAWS,
    output: str | os.PathLike[str] | None = None,
) -> Entry:
    """An entry with every lens that any of these has, and an overall value for each rung.

    `by` is one of `METHODS`. The order of the entries, and of their lines, does not matter.
    """
    return combine_in_detail(entries, by, seed=seed, draws=draws, output=output)[0]


def combine_in_detail(
    entries: Iterable[Source],
    by: str = "bagging",
    *,
    seed: int = SEED,
    draws: int = DRAWS,
    output: str | os.PathLike[str] | None = None,
) -> tuple[Entry, dict[str, Any]]:
    """As `combine`, and also as plain data, with the parts of each error and what was rejected."""
    by, sources = _method(by), given_entries.listed(entries)
    if output is not None:
        check_replaceable(output, given_entries.paths(sources))
    opened = _opened(sources)
    lenses = _lenses(opened, _pool(by, seed, draws, sum(len(one.lenses) for one in opened)))
    if by == "reject-width" and any(1 < len(lens.values) < _FEWEST_FOR_WIDTH for lens in lenses):
        logging.getLogger("freeform").warning(
            f"reject-width can reject nothing where a lens has under {_FEWEST_FOR_WIDTH} values; "
            "reject-median can among 3."
        )
    rungs: dict[str, list[_Lens]] = defaultdict(list)
    for lens in lenses:
        rungs[overall_name([lens.name])].append(lens)
    overall = tuple(_overall(name, members, opened) for name, members in rungs.items())
    chance = {"seed": seed, "draws": draws} if by in _RULES else {}
    origins = sorted(one.origin for one in opened)
    how = ", ".join([by, *(f"{key} {value}" for key, value in chance.items())])
    comment = f"freeform challenge combine, by {how}, of: {', '.join(origins)}"
    entry = Entry(tuple(lens.estimate() for lens in lenses), overall, (comment,), by)
    if output is not None:
        entry.save(output)
    return entry, {
        "by": by,
        **chance,
        "entries": origins,
        "lenses": [_detail(lens, opened) for lens in lenses],
        "overall": [one._asdict() for one in overall],
        "output": None if output is None else os.fspath(output),
    }


def weighted_mean(estimates: Iterable[Estimate], name: str) -> Estimate:
    """By inverse variance, of those that are no failures; a failure if there are none."""
    terms = [(H0, error**-2) for _, H0, error in estimates if H0 is not None and error is not None]
    if not terms:
        return Estimate(name)
    total = math.fsum(weight for _, weight in terms)
    return _estimate(name, math.fsum(H0 * weight for H0, weight in terms) / total, total**-0.5)


def _estimate(name: str, H0: float, error: float) -> Estimate:
    """Held to what an entry can hold, which only absurd inputs pass."""
    return Estimate(name, *(min(max(value, SMALLEST), LARGEST) for value in (H0, error)))


def _method(given: str) -> str:
    word = re.sub(r"[-_\s]|(?<![a-z])3", "", str(given).lower().replace("\u03c3", "sigma"))
    for method, spellings in _SPELLINGS.items():
        if re.fullmatch(spellings, word):
            return method
    close = difflib.get_close_matches(word, METHODS, n=1)
    advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(METHODS)}"
    raise InputError(f"by: {shown(str(given))} is not known; {advice}")


def _opened(sources: Sequence[Source]) -> list[Entry]:
    opened = list(map(given_entries.opened, sources))
    seen: set[str] = set()
    for path in given_entries.paths(sources):
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path}: is given twice, and would count twice; give it once")
        seen.add(real)
    for entry in opened:
        if not entry.lenses:
            cause = "has no lines for single lenses, which are what is combined"
            raise InputError(f"{entry.origin}: {cause}; leave it out")
    return opened


def _pool(by: str, seed: int, draws: int, lines: int) -> Callable[..., Pooled]:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed: must be a whole number, 0 or more (found {seed})")
    if not isinstance(draws, int | np.integer) or not _LEAST_DRAWS <= draws <= _MOST_DRAWS:
        raise InputError(f"draws: must be from {_LEAST_DRAWS} to {_MOST_DRAWS:,} (found {draws})")
    if by in _PLAIN:
        return _PLAIN[by]
    if lines * draws > _MOST_WORK:
        cause = f"{draws:,} draws of {lines:,} lines are over {_MOST_WORK:,} values, the limit"
        raise InputError(f"draws: {cause}; draw fewer")
    return functools.partial(pooling.rejecting, _RULES[by], draws=draws, seed=seed)


def _lenses(entries: Sequence[Entry], pool: Callable[..., Pooled]) -> list[_Lens]:
    spellings: dict[str, str] = {}
    found: dict[str, list[_Value]] = defaultdict(list)
    for at, entry in enumerate(entries):
        for name, H0, error in entry.lenses:
            key = name.casefold()
            spellings[key] = min(spellings.get(key, name), name)
            if H0 is not None and error is not None:
                found[key].append(_Value(H0, error, at))
    lenses = []
    for key in sorted(spellings, key=by_number):
        # Sorted, so that a draw picks the same values in whichever order the entries came.
        values = sorted(found[key])
        pooled = pool(*np.array(values, float).T[:2]) if values else None
        lenses.append(_Lens(spellings[key], values, pooled))
    return lenses


def _overall(name: str, lenses: Sequence[_Lens], entries: Sequence[Entry]) -> Estimate:
    """The weighted mean of the lenses, with two more errors that no number of lenses reduces.

    An entry's bias is the same in all its lenses, and so is any error that it puts in common.
    """
    _, H0, error = weighted_mean([lens.estimate() for lens in lenses], name)
    if H0 is None or error is None:
        return Estimate(name)
    shares, pulls = np.zeros((2, len(entries)))
    for _, values, pooled in lenses:
        if pooled is not None:
            weights, which = pooled.shares * (error / pooled.error) ** 2, [v.entry for v in values]
            shares[which] += weights
            pulls[which] += weights * [value.H0 - pooled.H0 for value in values]
    common = math.fsum(shares * [_common_error(entry, name) for entry in entries])
    return _estimate(name, H0, math.sqrt(math.fsum([error**2, common**2, *pulls**2])))


def _common_error(entry: Entry, name: str) -> float:
    """What the entry's own overall error has beyond that of its lenses' weighted mean."""
    members = [one for one in entry.lenses if overall_name([one.name]) == name]
    own = [one for one in entry.overall if overall_name([one.name]) == name]
    # A value that names no rung is of the entry's lenses.
    own = own or [one for one in entry.overall if members and not rung_of(one.name)]
    stated = own[0].error if own else None
    independent = weighted_mean(members, name).error
    return math.sqrt(max(stated**2 - independent**2, 0)) if stated and independent else 0.0


def _detail(lens: _Lens, entries: Sequence[Entry]) -> dict[str, Any]:
    pooled = lens.pooled
    shares = zip(lens.values, pooled.shares if pooled else (), strict=True)
    return lens.estimate()._asdict() | {
        "shared_error": pooled and pooled.shared_error,
        "bootstrap_error": pooled and pooled.bootstrap_error,
        "count": len(lens.values),
        "rejected": sorted(entries[value.entry].origin for value, share in shares if not share),
    }
