"""What a method is given besides the lenses, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.challenge.combining import weighted_mean
from freeform.challenge.methods.choices import Choices
from freeform.challenge.observation import Observation
from freeform.errors import FreeformError, InputError, NoModelError
from freeform.formats.entry import Estimate
from freeform.formats.fermat_table import Row
from freeform.intervals import interval
from freeform.workers import Workers


class Context(NamedTuple):
    choices: Choices
    workers: Workers
    threads: int | None = None
    progress: bool = False

    def each[Result](
        self, job: Callable[..., Result], observations: Sequence[Observation], *arguments: Any
    ) -> dict[str, Result | FreeformError]:
        """Each lens's `job(observation, *arguments, threads)` or its error, by name."""
        tasks = [(observation, *arguments) for observation in observations]
        found = dict(self.workers.each(job, tasks, "Fitting"))
        return {own.lens.name: found[at] for at, own in enumerate(observations)}


@dataclass(frozen=True)
class Results:
    """Of the lenses of one rung. A failure has a note that says why."""

    lenses: Mapping[str, Estimate]
    notes: Mapping[str, str]
    overall: Estimate = field(default_factory=lambda: Estimate(""))
    fermat: Sequence[Row] = ()

    @classmethod
    def of[Found](
        cls,
        found: Mapping[str, Found | FreeformError],
        estimate: Callable[[Any], Estimate] = lambda own: own,
    ) -> Results:
        lenses, notes = {}, {}
        for name, own in found.items():
            try:
                if isinstance(own, FreeformError):
                    raise own
                lenses[name] = estimate(own)._replace(name=name)
            except NoModelError as error:
                lenses[name], notes[name] = Estimate(name), " ".join(str(error).split())
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        return cls(lenses, notes)

    @property
    def successes(self) -> list[str]:
        return [name for name, own in self.lenses.items() if own.H0 is not None]

    def averaged(self, names: Iterable[str] | None = None) -> Results:
        """With the weighted mean of these lenses, or of all, as the overall value."""
        chosen = self.lenses if names is None else names
        return replace(self, overall=weighted_mean([self.lenses[name] for name in chosen], ""))

    def updated(self, other: Results, order: Iterable[str]) -> Results:
        """The other's results, with these for the lenses that it lacks."""
        lenses = {name: other.lenses.get(name) or self.lenses[name] for name in order}
        notes = {name: (other if name in other.lenses else self).notes.get(name) for name in lenses}
        return replace(other, lenses=lenses, notes={k: note for k, note in notes.items() if note})

    def within(self, cutoff: float | None) -> Results:
        """With each lens whose error is larger as a failure."""
        vague = {
            name: f"its error, {own.error:.1f}, is over the cutoff of {cutoff:g}"
            for name, own in self.lenses.items()
            if own.error and cutoff and own.error > cutoff
        }
        failures = {name: Estimate(name) for name in vague}
        return replace(self, lenses={**self.lenses, **failures}, notes={**self.notes, **vague})


def summarised(draws: Floats, summary: str) -> tuple[float, float]:
    """The mean and the deviation; or the median, and half of the 68% interval."""
    found = interval(draws)
    if summary == "mean" or found is None:
        return float(draws.mean()), float(draws.std())
    return found["median"], (found["high"] - found["low"]) / 2


def even_draws(nodes: Floats, log_density: Floats, count: int = 1000) -> Floats:
    """The quantiles at even steps, of a density on evenly weighted nodes."""
    weights = np.exp(log_density - log_density.max())
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.interp((np.arange(count) + 0.5) / count, below, nodes)
