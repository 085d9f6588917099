"""A joint run, from the inputs to the result."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats import inputs, lens_yaml
from freeform.formats.loading import load
from freeform.formats.saved_work import SavedWork
from freeform.inference import membership
from freeform.inference.defaults import request, resolve
from freeform.inference.membership import Entry
from freeform.joint_ensemble import JointEnsemble
from freeform.joint_run import JointRun
from freeform.lens import Lens
from freeform.schema import build
from freeform.settings import USUAL_OM, Settings, Shared
from freeform.workers import Workers

MAX_LENSES = 5000
type _Input = Lens | Ensemble | JointEnsemble | str | os.PathLike[str]
_ONE_INPUT = (Lens, Ensemble, JointEnsemble, str, os.PathLike)


class _Given(NamedTuple):
    label: str
    lens: Lens
    defaulted: tuple[str, ...]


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
    faults: list[str] = []
    given, earlier = _gather(lenses, faults)
    chosen = _inherited(earlier, {"Om": Om, "mean_slope_sigma": mean_slope_sigma}, faults)
    try:
        Settings().updated(**settings)
        asked = build(Shared, chosen)
    except InputError as error:
        raise InputError("\n".join([*faults, str(error)])) from None
    if Om is not None:
        settings["Om"] = min(max(USUAL_OM, asked.Om[0]), asked.Om[1])
    entries = _entries(given, settings, asked.Om_is_free, faults)
    is_uniform = any(entry.lens.model.prior == "uniform" for entry in entries)
    if is_uniform and mean_slope_sigma is not None and asked.mean_slope_sigma:
        faults.append("mean_slope_sigma: belongs to the smooth prior; leave it out")
    if faults := [*faults, *membership.mutual_faults(entries)]:
        raise InputError("\n".join(faults))
    if not entries:
        raise InputError("lenses: none is given")

    with Workers(threads, scheduler, progress) as workers:
        saved = SavedWork(cache)
        shared = membership.shared_settings(entries, saved.seed(), **chosen)
        return JointRun(entries, shared, saved, workers).finish()


def _gather(
    lenses: Iterable[_Input] | _Input, faults: list[str]
) -> tuple[list[_Given], dict[str, Shared]]:
    """The lenses, and the settings of any joint results among the inputs."""
    opened = _with_folders_opened([lenses] if isinstance(lenses, _ONE_INPUT) else lenses, faults)
    _check_count(len(opened))
    gathered: list[_Given] = []
    earlier = {}
    for number, one in enumerate(opened, 1):
        is_path = isinstance(one, str | os.PathLike)
        label = str(one) if is_path else f"lens {number}"
        try:
            if is_path and label.lower().endswith(".nc"):
                one = load(label)
            if isinstance(one, str | os.PathLike):
                found = inputs.read_all(label)
                gathered += [_given(label, lens, len(found) > 1) for lens in found]
            elif isinstance(one, JointEnsemble):
                earlier[label] = one.shared
                gathered += [_given(label, one[at], True) for at in range(len(one.names))]
            else:
                gathered.append(_given(label, one, not is_path))
        except InputError as error:
            faults.append(str(error))
        _check_count(len(gathered))
    return gathered, earlier


def _check_count(count: int) -> None:
    if count > MAX_LENSES:
        raise InputError(f"lenses: the limit is {MAX_LENSES} (found {count})")


def _given(label: str, one: Any, needs_name: bool) -> _Given:
    lens, defaulted = (one.lens, one.defaulted) if isinstance(one, Ensemble) else (one, ())
    if not isinstance(lens, Lens):
        raise InputError(f"{label}: must be a Lens or a file, not {type(one).__name__}")
    if isinstance(one, Ensemble) and one.priors:
        raise InputError(f"{label}: a joint run takes no priors of your own")
    if "gradient" in defaulted:  # As in its file, so that its saved work is found.
        lens = lens.with_settings(gradient="auto")
    return _Given(label + f" ({lens.name})" * needs_name, lens, defaulted)


def _inherited(
    earlier: dict[str, Shared], chosen: dict[str, Any], faults: list[str]
) -> dict[str, Any]:
    """What the caller leaves open is as in the joint results, which must agree."""
    offered: dict[str, dict[str, Any]] = {
        "Om": {label: shared.Om for label, shared in earlier.items()},
        "mean_slope_sigma": {
            label: shared.mean_slope_sigma
            for label, shared in earlier.items()
            if shared.prior == "smooth"
        },
    }
    chosen = {key: value for key, value in chosen.items() if value is not None}
    for key in sorted(offered.keys() - chosen.keys()):
        faults += membership.disagreement(key, offered[key].items())
        if offered[key]:
            chosen[key] = next(iter(offered[key].values()))
    return chosen


def _with_folders_opened(lenses: Iterable[_Input], faults: list[str]) -> list[_Input]:
    opened: list[_Input] = []
    for one in lenses:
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


def _entries(
    given: list[_Given], settings: dict[str, Any], Om_is_free: bool, faults: list[str]
) -> list[Entry]:
    """A lens with faults of its own stays in, so that those it has with others are found too."""
    entries = []
    for label, lens, defaulted in given:
        try:
            entries.append(entry := Entry(label, request(lens, settings, defaulted)))
            faults += [f"{label}: {own}" for own in membership.own_faults(entry.lens, Om_is_free)]
            resolve(entry.lens)
        except InputError as error:
            faults.append(f"{label}: {error}")
    return entries
