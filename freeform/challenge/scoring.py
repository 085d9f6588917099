"""Score entries against the truth."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from freeform import plot
from freeform.challenge import entries
from freeform.challenge.entries import Source
from freeform.errors import InputError
from freeform.formats import truth as truth_format
from freeform.formats.entry import Entry, Estimate, rung_of
from freeform.formats.output import check_suffix, check_writable
from freeform.formats.text import raise_any
from freeform.formats.truth import Truth
from freeform.simulate.metrics import TARGETS, metrics
from freeform.simulate.rungs.rules import CONFIGURATIONS

type _Data = dict[str, Any]

_MAX_TOTAL = 1_000_000


class _Matched(NamedTuple):
    estimate: Estimate
    truth: Truth


def score(
    entry: Source | Iterable[Source],
    truth: float | str | os.PathLike[str],
    total: int | None = None,
    *,
    by_configuration: bool = False,
    output: str | os.PathLike[str] | None = None,
) -> _Data:
    """`f`, `chi2`, `P` and `A` as fractions, with the counts and the targets that are met.

    `truth` is H0, a truth.json, or a folder that `make` wrote. `total` is how many lenses there
    were to try. `output` is a figure. A list of entries gives `{"entries": [...]}`.
    """
    if output is not None:
        check_suffix(output, plot.SUFFIXES)
        check_writable(output)
    truths, sources = _truths(truth), entries.listed(entry)
    if total is not None and not (1 <= total <= _MAX_TOTAL and total == int(total)):
        raise InputError(f"total: must be a whole number from 1 to {_MAX_TOTAL:,} (found {total})")
    results = [_scored(entries.opened(one), truths, total, by_configuration) for one in sources]
    if output is not None:
        from freeform.plot.files import save_challenge

        save_challenge(list(zip(_labels(results), results, strict=True)), output)
    result = results[0] if sources[0] is entry else {"entries": results}
    return result | {"output": None if output is None else os.fspath(output)}


def _truths(given: float | str | os.PathLike[str]) -> list[Truth]:
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        if not re.fullmatch(r"\s*([-+]?[\d.,]+(e[-+]?\d+)?|nan|inf|)\s*", text, re.IGNORECASE):
            if not os.path.exists(text):
                raise InputError(f"truth: {text} is no number, and no file or folder has that name")
            return truth_format.read(text)
        if os.path.exists(text) and isinstance(given, os.PathLike):
            return truth_format.read(text)
        given = text.replace(",", ".")
    return [Truth(truth_format.checked_H0(given, "truth"), "truth")]


def _scored(entry: Entry, truths: list[Truth], total: int | None, by_configuration: bool) -> _Data:
    lenses, overall = _match(entry, truths)
    used = [truth for truth in truths if any(one.truth is truth for one in lenses + overall)]
    known = [lens for truth in used for lens in (truth.lenses or {}).values()]
    if total is not None and total < len(lenses):
        cause = f"has {len(lenses)} lenses, failures included, but the total is {total}"
        raise InputError(f"{entry.origin}: {cause}; give the number of lenses in the rung")
    if by_configuration and known and total not in (None, len(known)):
        cause = f"is {total}, but the truth that gives the configurations has {len(known)} lenses"
        raise InputError(f"total: {cause}; leave it out")
    total = int(total or len(known) or len(lenses))
    rungs = set(_rungs(entry))
    scored = {one.name.casefold() for one in entry.lenses if one.H0 is not None}
    result = {
        "entry": entry.origin,
        "rung": int(rungs.pop().removeprefix("rung")) if len(rungs) == 1 else None,
        "H0_true": used[0].H0 if len({truth.H0 for truth in used}) == 1 else None,
        **_statistics(lenses, total),
        "overall": _overall(overall),
        "bright_central_image": [
            lens.name
            for lens in known
            if lens.has_bright_central_image and lens.name.casefold() in scored
        ],
    }
    return result | (_by_configuration(lenses, used) if by_configuration else {})


def _rungs(entry: Entry) -> dict[str, str]:
    """Each rung that the entry has, and its first ID."""
    names = reversed([one.name for one in entry.lenses + entry.overall])
    return {rung: name for name in names if (rung := rung_of(name))}


def _match(entry: Entry, truths: list[Truth]) -> tuple[list[_Matched], list[_Matched]]:
    """The lenses and the overall values, each with the truth of its rung."""
    if len(truths) == 1 and truths[0].lenses is None:
        _check_one_rung(entry)
        lenses = [_Matched(one, truths[0]) for one in entry.lenses]
        return lenses, [_Matched(one, truths[0]) for one in entry.overall]
    homes: dict[str, Truth] = {}
    for truth in truths:
        for name in truth.lenses or ():
            if (other := homes.setdefault(name, truth)) is not truth:
                raise InputError(f"truth: {name} is in {other.origin} and {truth.origin}; give one")
    where = f"{' or '.join(truth.origin for truth in truths)}, whose IDs are like"
    example = next(iter(homes), "rung1_seed3")
    raise_any(
        [
            f"{entry.place(one.name)}, dataID: {one.name} is not in {where} {example}"
            for one in entry.lenses
            if one.name.casefold() not in homes
        ]
    )
    lenses = [_Matched(one, homes[one.name.casefold()]) for one in entry.lenses]
    tried = {one.name: truth for one, truth in lenses}
    return lenses, [_match_overall(entry, one, tried, homes) for one in entry.overall]


def _check_one_rung(entry: Entry) -> None:
    if len(rungs := _rungs(entry)) > 1:
        first, second = sorted(rungs)[:2]
        raise InputError(
            f"{entry.place(rungs[second])}, dataID: {second} and {first} are in one entry, but "
            "each rung has its own H0; split the entry, or give a folder with every rung's truth"
        )


def _match_overall(
    entry: Entry, estimate: Estimate, tried: dict[str, Truth], homes: dict[str, Truth]
) -> _Matched:
    """A value that names no rung is of the entry's lenses."""
    found = list((tried or homes).values())
    if (rung := rung_of(estimate.name)) and any(map(rung_of, homes)):
        found = [truth for name, truth in homes.items() if rung_of(name) == rung]
    if len({truth.H0 for truth in found}) != 1:
        cause = "spans rungs that differ in H0" if found else "is of a rung that the truth lacks"
        raise InputError(f"{entry.place(estimate.name)}, dataID: {estimate.name} {cause}")
    return _Matched(estimate, found[0])


def _statistics(matched: Sequence[_Matched], total: int) -> _Data:
    measured = [(H0, error, truth.H0) for (_, H0, error), truth in matched if H0 and error]
    found = metrics(measured) if measured else None
    met = found.targets_met() if found else dict.fromkeys(TARGETS, False)
    return {
        "f": len(measured) / total if total else 0.0,
        **(found._asdict() if found else dict.fromkeys(TARGETS)),
        "N": len(measured),
        "failed": len(matched) - len(measured),
        "total": total,
        "targets_met": met | {"all": all(met.values())},
    }


def _overall(matched: Sequence[_Matched]) -> _Data | None:
    if not matched:
        return None
    only = matched[0].estimate._asdict() if len(matched) == 1 else dict.fromkeys(Estimate._fields)
    return only | _statistics(matched, len(matched))


def _by_configuration(lenses: Sequence[_Matched], truths: Sequence[Truth]) -> _Data:
    kinds: dict[str, str] = {}
    is_classified = False
    for truth in truths:
        if truth.lenses is None:
            cause = "needs each lens's configuration, which H0 alone does not give"
            raise InputError(f"by_configuration: {cause}; give a truth.json that lists the lenses")
        for name, lens in truth.lenses.items():
            if lens.configuration is None:
                cause = "has no configuration, nor the positions of two or four images"
                raise InputError(f"{truth.origin}: {lens.name}: {cause}; add one of them")
            kinds[name] = lens.configuration
            is_classified |= lens.is_classified
    groups = {
        kind: _statistics([one for one in lenses if kinds[one[0].name.casefold()] == kind], count)
        for kind in CONFIGURATIONS
        if (count := list(kinds.values()).count(kind))
    }
    return {"configurations": groups, "classified_by_position": is_classified}


def _labels(results: Sequence[_Data]) -> list[str]:
    """The files' names, with their folders only where a name would stand for two markers."""
    for label in (lambda path: Path(path).stem, str):
        labels = [label(result["entry"]) for result in results]
        if len(set(zip(labels, (one["rung"] for one in results), strict=True))) == len(results):
            return labels
    return [f"{label} {number}" for number, label in enumerate(labels, 1)]
