"""Every method on every rung."""

import itertools
import logging
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from freeform.challenge import running
from freeform.challenge.making import make
from freeform.challenge.methods import METHODS
from freeform.challenge.methods.results import Context
from freeform.challenge.scoring import score
from freeform.errors import InputError
from freeform.formats import entry, rung_folder
from freeform.formats import truth as truth_format
from freeform.formats.method_table import as_markdown
from freeform.formats.output import write_atomically
from freeform.neural import extras
from freeform.sampling.sampler import one_blas_thread
from freeform.simulate.rungs.plan import Plan
from freeform.workers import Workers

TABLE, FIGURE, ENTRIES = "table.md", "panels.png", "entries"
RUNGS = 0, 1, 2, 3
_TIMING = "seconds a lens"


def table(
    folder: str | os.PathLike[str] = "challenge",
    *,
    rungs: Sequence[int] = RUNGS,
    methods: Sequence[str] | None = None,
    count: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Make the rungs that `folder` lacks, run each method on each with its defaults, and score it.

    The entries, table.md and panels.png go into the folder, and rows from earlier runs there stay.
    Returns plain data, whose `entries` are as `score` gives them, with `method` and the `seconds`
    for one lens. Raises InputError.
    """
    if methods is None:
        methods = [*METHODS]
        if advice := extras.lacking("neural"):
            logging.getLogger("freeform").warning(f"bnn is left out: {advice}")
            methods.remove("bnn")
    chosen = dict(running.settled(method, {}) for method in methods)
    plans = {(plan := Plan.of(rung=rung, count=count, seed=seed)).rung: plan for rung in rungs}
    if not chosen or not plans:
        raise InputError(f"{'rungs' if chosen else 'methods'}: give at least one")
    home = Path(folder)
    missing = [plan for plan in plans.values() if not _is_made(home, plan, count, seed)]
    for plan in missing:
        make(plan.rung, plan.count, seed=plan.seed, output=home, threads=threads, progress=progress)
    _prepare(home, [*plans], [*chosen])
    with Workers(threads, progress=progress) as workers, one_blas_thread():
        for rung in plans:
            observed = running.observe_all(rung_folder.data_folder(home, rung), workers)
            for method, choices in chosen.items():
                start = time.perf_counter()
                results = running.apply(
                    method, observed, Context(choices, workers, threads, progress)
                )
                seconds = (time.perf_counter() - start) / len(observed)
                made = running.as_entry(method, choices, results)
                made = replace(made, comments=(*made.comments, f"{seconds:.3g} {_TIMING}"))
                made.save(_entry_file(home, rung, method))
    scores = list(_scores(home))

    from freeform.plot.files import save_challenge

    write_atomically(home / TABLE, as_markdown(scores).encode())
    save_challenge([(own["method"], own) for own in scores], home / FIGURE)
    return {"entries": scores, "table": str(home / TABLE), "figure": str(home / FIGURE)}


def _is_made(home: Path, plan: Plan, count: int | None, seed: int | None) -> bool:
    """A rung that is there already must be the one that was asked for."""
    path = rung_folder.truth_file(home, plan.rung)
    if not path.exists():
        rung_folder.check_free(home, plan.rung)
        if stale := sorted((home / ENTRIES).glob(f"rung{plan.rung}_*.h0")):
            raise InputError(f"{stale[0]}: its rung is gone; remove it, or give a new folder")
        return False
    truth = truth_format.load(path)
    found = {"count": len(truth.get("lenses") or ()), "seed": truth.get("seed")}
    for key, asked in {
        "count": count and plan.count,
        "seed": None if seed is None else plan.seed,
    }.items():
        if asked is not None and asked != found[key]:
            cause = f"{home} holds rung {plan.rung} already, with another {key}"
            raise InputError(f"{key}: {cause}; leave it out, or give a new folder")
    return True


def _prepare(home: Path, rungs: list[int], methods: list[str]) -> None:
    try:
        (home / ENTRIES).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{home / ENTRIES}: cannot make the folder: {error.strerror}") from None
    for rung, method in itertools.product(rungs, methods):
        entry.check_replaceable(_entry_file(home, rung, method))


def _entry_file(home: Path, rung: int, method: str) -> Path:
    return home / ENTRIES / f"rung{rung}_{method}.h0"


def _scores(home: Path) -> Iterator[dict[str, Any]]:
    """Of this run's entries and of earlier ones, so that a table can be made in parts."""
    for rung, method in itertools.product(RUNGS, METHODS):
        path, truth = _entry_file(home, rung, method), rung_folder.truth_file(home, rung)
        if path.is_file() and truth.is_file():
            own = entry.read(path)
            timing = re.search(rf"(\d+\.?\d*(e[-+]\d+)?) {_TIMING}", " ".join(own.comments))
            seconds = timing and float(timing[1])
            yield score(own, truth) | {"method": method, "rung": rung, "seconds": seconds}
