"""Settle the settings of a joint run, and find all that is wrong with its lenses."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from freeform.constraints.topology import parity_conflict
from freeform.inference.defaults import Request, resolve
from freeform.lens import Lens
from freeform.names import listed
from freeform.schema import build
from freeform.settings import AMPLITUDES, Settings, Shared

_SAME_PLACE, _SAME_REDSHIFT, _SAME_DELAY = 0.008, 0.006, 3
"""In arcsec, in z and in errors: what rounding to two decimals, or measuring anew, changes."""


class Entry(NamedTuple):
    """A lens, and what messages call it: its file, or else its name."""

    label: str
    request: Request

    @property
    def lens(self) -> Lens:
        return self.request.lens


def shared_settings(entries: Sequence[Entry], seed: int, **chosen: Any) -> Shared:
    """`chosen` may have Om and mean_slope_sigma. `seed` serves unless the lenses agree on one."""
    every = [entry.lens.model for entry in entries]
    first, most = every[0], max(every, key=lambda settings: settings.models)
    seeds = {settings.seed for settings in every} - {None}
    if first.prior == "uniform":
        chosen["mean_slope_sigma"] = 0
    settings: dict[str, Any] = {key: getattr(first, key) for key in ("prior", "H0", "Om")}
    settings |= {"models": most.models, "chains": most.usual_chains}
    settings["seed"] = seeds.pop() if len(seeds) == 1 else seed
    return build(Shared, settings | chosen)


def settled(entry: Entry, shared: Shared) -> Lens:
    """The lens, resolved, with the run's own settings."""
    own = {key: getattr(shared, key) for key in ("models", "chains", "seed")}
    return resolve(entry.lens.with_settings(**own))


def own_faults(lens: Lens, Om_is_free: bool) -> Iterator[str]:
    """What keeps one lens out of any joint run."""
    settings = lens.model
    if not lens.all_delays:
        yield "delays: there are none, so the lens says nothing of H0; leave it out"
    if conflict := parity_conflict(lens):
        yield f"images: these conflict: {'; '.join(conflict)}"
    needs_Om = "depends on Om, so Om cannot be left free; fix Om, or leave this out"
    if Om_is_free and len({source.z_source for source in lens.sources}) > 1:
        yield f"more_sources: the lens's strength at a second redshift {needs_Om}"
    if Om_is_free and lens.kinematics:
        yield f"kinematics: the dispersion that a mass gives {needs_Om}"
    if Om_is_free and any(limits.solar_masses for limits in settings.enclosed_mass):
        yield f"enclosed_mass: a limit in solar masses {needs_Om}"


def mutual_faults(entries: Sequence[Entry]) -> Iterator[str]:
    if fixed := [entry.label for entry in entries if entry.lens.model.H0_is_fixed]:
        yield f"{listed(fixed)}: H0: is fixed, but a joint run measures it; give a range"
    yield from _disagreements(entries)
    yield from _repeats(entries)


def _disagreements(entries: Sequence[Entry]) -> Iterator[str]:
    is_smooth = all(entry.lens.model.prior == "smooth" for entry in entries)
    for key in ("Om", "H0", "prior", *AMPLITUDES * is_smooth):
        values = [(entry.label, getattr(entry.lens.model, key)) for entry in entries]
        yield from disagreement(key, values)


def disagreement(key: str, values: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """The fault, if these labelled values of a setting differ."""
    having = defaultdict(list)
    for label, value in values:
        having[value].append(label)
    if len(having) > 1:
        usual = getattr(Settings(), key, None)
        found = "; ".join(
            f"{_as_typed(value)}{' (the default)' * (value == usual)} in {listed(labels)}"
            for value, labels in itertools.islice(having.items(), 10)
        )
        yield (
            f"{key}: must be the same for all lenses, but is {found}. Change the files, or set "
            f"it for all with --{key.replace('_', '-')}"
        )


def _as_typed(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_typed, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _repeats(entries: Sequence[Entry]) -> Iterator[str]:
    by_name: dict[str, int] = {}
    signs = np.array([(e.lens.z_lens, e.lens.z_source, e.lens.ring_radius) for e in entries])
    for at, entry in enumerate(entries):
        name = entry.lens.name
        near = np.abs(signs[:at] - signs[at]) <= (_SAME_REDSHIFT, _SAME_REDSHIFT, _SAME_PLACE)
        alike = [entries[i] for i in np.flatnonzero(near.all(axis=1)).tolist()]
        twin = next((other for other in alike if _is_same(entry.lens, other.lens)), None)
        namesake = by_name.setdefault(re.sub(r"[\s_]", "", name.casefold()), at)
        if twin is not None:
            yield f"{entry.label}: is the same lens as {twin.label}; give each lens once"
        elif namesake != at:
            yield (
                f"{entry.label}: name: {name} is that of {entries[namesake].label} too; give each "
                "lens once, under a name of its own"
            )


def _is_same(first: Lens, second: Lens) -> bool:
    """The same images, and no delay that tells the two apart."""
    ours, theirs = first.sources[0], second.sources[0]
    gaps = np.abs(ours.points[:, None] - theirs.points)
    if gaps.min(axis=1 if len(ours.images) <= len(theirs.images) else 0).max() > _SAME_PLACE:
        return False
    match = gaps.argmin(axis=1).tolist()
    known = {theirs.ends(delay): delay for delay in theirs.delays}
    for delay in ours.delays:
        ends = tuple(match[end] for end in ours.ends(delay))
        for other, sign in ((known.get(ends), 1), (known.get(ends[::-1]), -1)):
            if other and abs(delay.days - sign * other.days) > _SAME_DELAY * np.hypot(
                delay.error, other.error
            ):
                return False
    return True
