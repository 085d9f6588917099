"""Run a method on the observer's files, and write its entry."""

import importlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from freeform.challenge.methods import METHODS, fermat
from freeform.challenge.methods.choices import Choices
from freeform.challenge.methods.results import Context, Results
from freeform.challenge.observation import Observation, observe
from freeform.challenge.outside_fits import completed
from freeform.errors import FreeformError, InputError
from freeform.formats import challenge_folder, entry, fermat_table, observer_sheet
from freeform.formats.entry import Entry
from freeform.formats.output import check_suffix, check_writable
from freeform.formats.text import raise_any
from freeform.neural import network
from freeform.sampling.sampler import one_blas_thread
from freeform.schema import build, plain, suggestion
from freeform.version import __version__
from freeform.workers import Workers

type _Path = str | os.PathLike[str]
type Observed = Mapping[str, Observation | FreeformError]


def run(
    folder: _Path | None = None,
    method: str = "freeform",
    output: _Path | None = None,
    *,
    table: _Path | None = None,
    save_table: _Path | None = None,
    threads: int | None = None,
    progress: bool = False,
    **choices: Any,
) -> Entry:
    """H0 for every lens at or below `folder`, and each rung's overall value.

    For `fermat`, `table` has another code's Fermat differences, and `save_table` takes our own.
    A lens that the method cannot fit is a failure, with a comment. Raises InputError.
    """
    method, chosen = settled(method, choices)
    if method != "fermat" and (table or save_table):
        raise InputError(f"{'table' if table else 'save_table'}: is for the method fermat")
    if table and choices.get("summary"):
        raise InputError("summary: is of our own fits, but with table there are none")
    if folder is None and table is None:
        raise InputError("folder: is missing; give one that holds a rung, or one lens")
    _check_outputs(output, table, save_table)
    with Workers(threads, progress=progress) as workers, one_blas_thread():
        if table is None:
            assert folder is not None
            context = Context(chosen, workers, threads, progress)
            results = apply(method, observe_all(folder, workers), context)
        else:
            rows, sheets = completed(table, folder)
            results = [fermat.from_rows(some, sheets, chosen) for some in _by_rung(rows)]
    made = as_entry(method, chosen, results)
    if output is not None:
        made.save(output)
    if save_table is not None and (fits := [row for own in results for row in own.fermat]):
        fermat_table.write(fits, save_table)
    return made


def settled(method: str, choices: Mapping[str, Any]) -> tuple[str, Choices]:
    """The method's own name, and its choices with their defaults. None is no choice."""
    word = str(method).strip().lower().replace("_", "-")
    word = word.replace("power-law", "powerlaw").replace("free-form", "freeform")
    if word not in METHODS:
        raise InputError(f"method: {method!r} is not known; {suggestion(word, METHODS)}")
    given = {key: value for key, value in choices.items() if value is not None}
    chosen = build(Choices, {**METHODS[word].defaults, **given})
    for key in given.keys() - {"cutoff", "seed", *METHODS[word].choices}:
        takers = [name for name, own in METHODS.items() if key in own.choices]
        raise InputError(f"{key}: does not apply to {word}; it is for {', '.join(takers)}")
    if word == "bnn":
        network.load(word, chosen.weights)
    return word, chosen


def observe_all(folder: _Path, workers: Workers) -> Observed:
    """Each lens, or why its frame shows none. Every bad file is reported at once."""
    cases, sheets, faults = challenge_folder.find(folder), [], []
    for case in cases:
        try:
            sheets.append(observer_sheet.read(case.sheet))
        except InputError as error:
            faults.append(str(error))
    raise_any(faults)
    found = dict(workers.each(observe, list(zip(cases, sheets, strict=True)), "Measuring"))
    raise_any([str(own) for _, own in sorted(found.items()) if isinstance(own, InputError)])
    return {case.name: found[at] for at, case in enumerate(cases)}


def apply(method: str, observed: Observed, context: Context) -> list[Results]:
    """To each rung apart, since each has its own H0."""
    module, name = METHODS[method].home.split(".")
    function: Callable[[list[Observation], Context], Results] = getattr(
        importlib.import_module(f"freeform.challenge.methods.{module}"), name
    )
    rungs = []
    for some in _by_rung(observed):
        own = function([one for one in some.values() if isinstance(one, Observation)], context)
        unseen = {name: one for name, one in some.items() if isinstance(one, FreeformError)}
        rungs.append(Results.of(unseen).updated(own, order=some))
    return rungs


def as_entry(method: str, chosen: Choices, rungs: Sequence[Results]) -> Entry:
    values = plain(chosen)
    keys = *METHODS[method].choices, "cutoff", *["seed"] * method.startswith("freeform")
    settings = [f"{key} {values[key]}" for key in keys if values[key] is not None]
    heading = ", ".join([f"freeform {__version__}, method {method}", *settings])
    notes = [f"{name}: {note}" for own in rungs for name, note in own.notes.items()]
    return Entry(
        tuple(one for own in rungs for one in own.lenses.values()),
        tuple(own.overall._replace(name=entry.overall_name(own.lenses)) for own in rungs),
        (heading, *notes),
    )


def _by_rung[Value](by_name: Mapping[str, Value]) -> Iterable[dict[str, Value]]:
    rungs = defaultdict[str | None, dict[str, Value]](dict)
    for name, value in by_name.items():
        rungs[entry.rung_of(name)][name] = value
    return rungs.values()


def _check_outputs(output: _Path | None, table: _Path | None, save_table: _Path | None) -> None:
    if output is not None:
        entry.check_replaceable(output, [table] if table else [])
    if save_table is not None:
        if table is not None:
            raise InputError("save_table: saves our own fits, but with table there are none")
        if output is not None and os.path.realpath(output) == os.path.realpath(save_table):
            raise InputError(f"{save_table}: is also the entry; give the table another name")
        check_suffix(save_table, [".csv"])
        check_writable(save_table)
