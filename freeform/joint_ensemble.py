"""The result of a joint run: draws of what the lenses share, and a model of each for every draw."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import special

from freeform.arrays import Flags, Floats
from freeform.ensemble import Ensemble, Ranking, Shown, filter_note, pile_notes
from freeform.intervals import Interval, interval
from freeform.names import listed, place_among
from freeform.settings import AMPLITUDES, Shared

ALONE_SHARES = (0.025, 0.16, 0.5, 0.84, 0.975)
_LEAST_TENSION = 2.5
_FALSE_ALARMS = 0.1
"""The chance that a sound sample has a lens said to be in tension."""
_TOO_SCATTERED = 0.01
_ODD_STEEPENING = 2
"""In deviations of its prior, which ends at three."""


class Member(NamedTuple):
    """One lens's part in the result. With no other lens, `pull` and `H0_without` are None."""

    name: str
    H0_alone: list[float]
    """At ALONE_SHARES of its own distribution."""
    pull: float | None
    H0_without: Interval | None
    ess_min: float
    rhat_max: float
    converged: bool
    shapes: Mapping[str, list[int]]
    """Of each quantity of one model."""
    arc_fault: str | None = None
    """Empty if its arcs were fitted, and None if that was not tried."""


@dataclass(frozen=True, eq=False, repr=False)
class JointEnsemble(Shown):
    """`joint[name]` is one lens's Ensemble, whose model k fits at the joint draw k.

    `posterior` has the shared numbers, shaped (chain, draw, ...). The models stay on disk until
    `fetch` is given a lens's place.
    """

    shared: Shared
    posterior: Mapping[str, Floats]
    members: tuple[Member, ...]
    fetch: Callable[[int], Ensemble]
    reweighted_from: int = 0
    """If the draws were resampled from those of a saved run: how many lenses that had."""
    filters: tuple[str, ...] = ()
    ranking: Ranking | None = None

    def __len__(self) -> int:
        return self.H0.size

    def __getitem__(self, lens: str | int) -> Ensemble:
        """By its name, or by its place in `names`."""
        return (
            self.lens_named(lens)
            if isinstance(lens, str)
            else self.fetch(range(len(self.names))[lens])
        )

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a JointEnsemble has no {name}; for one lens's models, use joint[name]"
        )

    @property
    def _contents(self) -> str:
        return f"{len(self)} draws of {self.name}"

    @property
    def name(self) -> str:
        return f"{len(self.members)} lens{'es' * (len(self.members) > 1)}"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members)

    @property
    def H0(self) -> Floats:
        """In km/s/Mpc, with every error."""
        return self.posterior["H0"].ravel()

    @property
    def H0_statistical(self) -> Floats:
        """What each draw's H0 would be if the population's mean slope were exactly as assumed."""
        return self.posterior["H0_statistical"].ravel()

    @property
    def mean_slope_factor(self) -> Floats:
        """The population's mean slope over the assumed one. Only kinematics measure it."""
        return np.resize(self.posterior.get("mean_slope_factor", 1.0), len(self))

    @property
    def Om(self) -> Floats:
        return np.resize(self.posterior.get("Om", self.shared.Om), len(self))

    @property
    def ess_min(self) -> float:
        return min(member.ess_min for member in self.members)

    @property
    def rhat_max(self) -> float:
        return max(member.rhat_max for member in self.members)

    @property
    def converged(self) -> bool:
        return all(member.converged for member in self.members)

    @property
    def arcs_failed(self) -> bool:
        return any(member.arc_fault for member in self.members)

    @cached_property
    def tension_limit(self) -> float:
        """The pull beyond which a lens is in tension. With more lenses, chance gives more."""
        return max(_LEAST_TENSION, float(-special.ndtri(_FALSE_ALARMS / 2 / len(self.members))))

    def is_in_tension(self, member: Member) -> bool:
        return abs(member.pull or 0) > self.tension_limit

    def lens_named(self, name: str | None) -> Ensemble:
        return self.fetch(place_among(self.names, name))

    def keep(self, kept: Flags, reason: str) -> JointEnsemble:
        """The flagged draws, of every lens alike; see `Ensemble.keep`."""
        if kept.all():
            return self
        flags, share = kept.reshape(self.posterior["H0"].shape), float(kept.mean())
        return replace(
            self,
            posterior={key: draws[flags][None] for key, draws in self.posterior.items()},
            members=tuple(one._replace(ess_min=one.ess_min * share) for one in self.members),
            fetch=lambda at: self.fetch(at).keep(kept, reason),
            filters=(*self.filters, filter_note(kept, reason)),
            ranking=self.ranking and self.ranking.narrowed(kept),
        )

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as plain data. Intervals are 16th to 84th percentiles."""
        posterior, shared = self.posterior, self.shared
        amplitudes, chi2 = posterior.get("amplitude"), posterior.get("image_chi2")
        return {
            "name": self.name,
            "H0": interval(self.H0),
            "H0_measured": True,
            "H0_statistical": interval(self.H0_statistical),
            "Om": interval(self.Om),
            "Om_free": shared.Om_is_free,
            "mean_slope_sigma": shared.mean_slope_sigma,
            "mean_slope_factor": interval(self.mean_slope_factor),
            "with_kinematics": self._with_kinematics,
            "with_arcs": sum(member.arc_fault == "" for member in self.members),
            "image_chi2": None if chi2 is None else interval(chi2.ravel()),
            "amplitudes": None
            if amplitudes is None
            else dict(zip(AMPLITUDES, map(interval, amplitudes.reshape(-1, 3).T), strict=True)),
            "lenses": [self._entry(member) for member in self.members],
            "tension": [member.name for member in self.members if self.is_in_tension(member)],
            "tension_limit": self.tension_limit,
            "models": len(self),
            "prior": shared.prior,
            "seed": shared.seed,
            "ess_min": self.ess_min,
            "rhat_max": self.rhat_max,
            "converged": self.converged,
            "notes": self._notes(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF-4 result file; an older file is replaced whole or not at all."""
        from freeform.formats.joint_result import save

        save(self, path)

    @property
    def _with_kinematics(self) -> int:
        return sum("dispersion" in member.shapes for member in self.members)

    def _entry(self, member: Member) -> dict[str, Any]:
        _, low, median, high, _ = member.H0_alone
        return {
            "name": member.name,
            "H0": {"median": median, "low": low, "high": high},
            "pull": member.pull,
            "H0_without": member.H0_without,
            "in_tension": self.is_in_tension(member),
            "converged": member.converged,
        }

    def _notes(self) -> list[str]:
        notes = list(self.filters)
        if self.filters:
            notes.append("Each lens's own H0 and its pull are those from before the filter.")
        notes += pile_notes(self.H0, self.shared.H0, "the lenses")
        tense = sorted(filter(self.is_in_tension, self.members), key=lambda m: -abs(m.pull or 0))
        if tense:
            named = listed([f"{member.name} (pull {member.pull:+.1f})" for member in tense])
            notes.append(
                f"In tension with the others, and kept in the result: {named}. Check the delays, "
                "the redshifts, the lens centre and any companion."
            )
        count = len(self.members)
        chi2 = sum((member.pull or 0) ** 2 for member in self.members) / count
        if count > 2 and special.chdtrc(count - 1, chi2 * (count - 1)) < _TOO_SCATTERED:
            notes.append(
                f"The lenses scatter {chi2**0.5:.1f} times more than their errors allow, so the "
                "statistical error is too small by about that factor."
            )
        factor = float(np.median(self.mean_slope_factor))
        limit = _ODD_STEEPENING * self.shared.mean_slope_sigma
        if self._with_kinematics and abs(np.log(factor)) > limit:
            notes.append(
                f"The dispersions make the mean slope {factor:.2f} times the assumed one, and its "
                "prior holds it back. Check them, or raise --mean-slope-sigma."
            )
        if failed := [f"{one.name} ({one.arc_fault})" for one in self.members if one.arc_fault]:
            notes.append(f"No model describes the image of {listed(failed)}; only points are used.")
        if stuck := [one.name for one in self.members if not (one.converged or one.arc_fault)]:
            notes.append(f"The chains did not converge for {listed(stuck)}.")
        if self.reweighted_from:
            notes.append(
                f"The draws were resampled from a saved run of {self.reweighted_from} lenses."
            )
        return notes
