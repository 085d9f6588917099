"""A joint run, from the inputs to the result."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats import lens_yaml
from freeform.formats.loading import load
from freeform.formats.saved_work import SavedWork
from freeform.inference import sample_checks
from freeform.inference.defaults import request, resolve
from freeform.inference.sample_checks import Entry
from freeform.joint_ensemble import JointEnsemble
from freeform.joint_run import JointRun
from freeform.lens import Lens
from freeform.schema import build
from freeform.settings import USUAL_OM, Settings, Shared
from freeform.workers import Workers

MAX_LENSES = 5000
_Input: TypeAlias = Lens | Ensemble | JointEnsemble | str | os.PathLike[str]


def joint(
    lenses: Iterable[_Input] | _Input,
    *,
    Om: float | tuple[float, float] | str | None = None,
    mean_slope_sigma: float | None = None,
    cache: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    threads: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> JointEnsemble:
    """Measure one H0 from many lenses, given as lenses, results, or their files and folders.

    `settings` are those of `model`, for every lens. `Om` may also be a range, or "free". Finished
    work is kept in the folder `cache`, and reused. `scheduler` is a Dask address or client.
    Check the result's `converged`. Raises InputError or NoModelError.
    """
    chosen = {"Om": Om, "mean_slope_sigma": mean_slope_sigma}
    chosen = {key: value for key, value in chosen.items() if value is not None}
    Settings().updated(**settings)
    faults: list[str] = []
    given, earlier = _gather(lenses, faults)
    if earlier is not None:
        chosen = {"Om": earlier.Om} | chosen
        if earlier.prior == "smooth":
            chosen.setdefault("mean_slope_sigma", earlier.mean_slope_sigma)
    asked = build(Shared, chosen)
    if "Om" in chosen:
        settings["Om"] = min(max(USUAL_OM, asked.Om[0]), asked.Om[1])
    entries = list(_checked(given, settings, asked.Om_is_free, faults))
    if entries and entries[0].lens.model.prior == "uniform" and mean_slope_sigma:
        faults.append("mean_slope_sigma: belongs to the smooth prior; leave it out")
    if faults := [*faults, *sample_checks.mutual_faults(entries)]:
        raise InputError("\n".join(faults))
    if not entries:
        raise InputError("lenses: none is given")

    with Workers(threads, scheduler, progress) as workers:
        saved = SavedWork(cache)
        shared = sample_checks.shared_settings(entries, saved.seed(), **chosen)
        return JointRun(entries, shared, saved, workers).finish()


def _gather(
    lenses: Iterable[_Input] | _Input, faults: list[str]
) -> tuple[list[tuple[str, Lens, tuple[str, ...]]], Shared | None]:
    """Each lens with its label and its defaulted keys, and the settings of any joint result."""
    inputs = _with_folders_opened([lenses] if isinstance(lenses, _ONE_INPUT) else lenses, faults)
    if len(inputs) > MAX_LENSES:
        raise InputError(f"lenses: the limit is {MAX_LENSES} (found {len(inputs)})")
    gathered, earlier = [], None
    for number, one in enumerate(inputs, 1):
        path = os.fspath(one) if isinstance(one, str | os.PathLike) else None
        try:
            if path is not None:
                one = load(path) if path.lower().endswith(".nc") else lens_yaml.read(path)
            if isinstance(one, JointEnsemble):
                earlier = one.shared
                for part in map(one.fetch, range(len(one.members))):
                    label = f"{path or 'the joint result'} ({part.lens.name})"
                    gathered.append((label, part.lens, part.defaulted))
            elif isinstance(one, Lens):
                gathered.append((path or f"lens {number} ({one.name})", one, ()))
            elif not isinstance(one, Ensemble):
                raise InputError(
                    f"lens {number}: must be a Lens or a file, not {type(one).__name__}"
                )
            elif one.priors:
                raise InputError(
                    f"{path or one.lens.name}: a joint run takes no priors of your own"
                )
            else:
                gathered.append((path or one.lens.name, one.lens, one.defaulted))
        except InputError as error:
            faults.append(str(error))
    return gathered, earlier


_ONE_INPUT = (Lens, Ensemble, JointEnsemble, str, os.PathLike)


def _with_folders_opened(inputs: Iterable[_Input], faults: list[str]) -> list[_Input]:
    opened: list[_Input] = []
    for one in inputs:
        if isinstance(one, str | os.PathLike) and os.path.isdir(one):
            try:
                names = lens_yaml.names_in(one)
            except OSError as error:
                raise InputError(f"{one}: cannot read the folder: {error.strerror}") from None
            faults += [f"{one}: the folder has no .yaml files"] * (not names)
            opened += [Path(one, name) for name in names]
        else:
            opened.append(one)
    return opened


def _checked(
    given: list[tuple[str, Lens, tuple[str, ...]]],
    settings: dict[str, Any],
    Om_is_free: bool,
    faults: list[str],
) -> Iterator[Entry]:
    for label, lens, defaulted in given:
        try:
            asked = request(lens, settings, defaulted)
            yield Entry(label, asked)
            faults += [f"{label}: {f}" for f in sample_checks.own_faults(asked.lens, Om_is_free)]
            resolve(asked.lens)
        except InputError as error:
            faults.append(f"{label}: {error}")
