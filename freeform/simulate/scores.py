"""How well measurements of H0, and their errors, match the truth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.errors import ExplainedError, InputError
from freeform.intervals import interval
from freeform.simulate.metrics import metrics

GROUPS = {"quads": 4, "doubles": 2}


class Score(NamedTuple):
    """One lens's H0. The numbers are None if no model fits."""

    name: str
    images: int
    """Of the first source, maxima aside."""
    prior: str
    median: float | None = None
    low: float | None = None
    high: float | None = None
    rank: float | None = None
    """The share of the models that lie below the truth."""
    converged: bool | None = None

    def measured(self, draws: Floats, truth: float, converged: bool) -> Score:
        found = interval(draws)
        if found is None or found["low"] == found["high"]:
            raise InputError("H0 has no error to score; leave it free, and draw more models")
        # This inverts the percentiles, so a rank of 0.16 to 0.84 means low <= truth <= high.
        rank = float(np.interp(truth, np.sort(draws), np.linspace(0, 1, draws.size)))
        ends = found["median"], found["low"], found["high"]
        return Score(self.name, self.images, self.prior, *ends, rank, converged)


def summarize_scores(scores: Sequence[Score], truth: float) -> dict[str, Any]:
    """The statistics of all lenses, and of quads and doubles apart. Unconverged ones count."""
    overall = statistics(scores, truth)
    if overall is None:
        advice = f"no model fits any lens; model {scores[0].name} alone to see what conflicts"
        raise ExplainedError(advice=advice)
    groups = {
        name: statistics([score for score in scores if score.images == images], truth)
        for name, images in GROUPS.items()
    }
    return {
        **overall,
        **groups,
        "count": len(scores),
        "H0_true": truth,
        "prior": ", ".join(sorted({score.prior for score in scores})),
        "no_model": [score.name for score in scores if score.median is None],
        "not_converged": [score.name for score in scores if score.converged is False],
        "lenses": [score._asdict() for score in scores],
    }


def statistics(scores: Sequence[Score], truth: float) -> dict[str, Any] | None:
    """Of the lenses that have a model; None if none has."""
    from scipy import stats

    rows = [(s.median, s.low, s.high, s.rank) for s in scores if s.median is not None]
    if not rows:
        return None
    median, low, high, rank = np.array(rows, float).T
    error, offset, log_offset = (high - low) / 2, median / truth - 1, np.log(median / truth)
    chi2, precision, bias = metrics((*one, truth) for one in zip(median, error, strict=True))
    return {
        "scored": len(rows),
        "chi2": chi2,
        "precision": precision,
        "bias": bias,
        "bias_error": _standard_error(offset),
        "log_bias": float(log_offset.mean()),
        "log_bias_error": _standard_error(log_offset),
        "coverage_68": float(coverage(rank, np.array(0.68))),
        "coverage_95": float(coverage(rank, np.array(0.95))),
        "ks_p": float(stats.kstest(rank, "uniform").pvalue),
    }


def coverage(ranks: Floats, claimed: Floats) -> Floats:
    """The share of truths inside the central interval, for each share that it claims to hold."""
    return np.mean(np.abs(2 * ranks - 1) <= claimed[..., None], axis=-1)


def _standard_error(values: Floats) -> float | None:
    return float(values.std(ddof=1) / values.size**0.5) if values.size > 1 else None
