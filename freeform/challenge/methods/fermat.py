"""H0 from differences of the Fermat potential, each pair on its own, as by Tak."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from freeform.arrays import Floats
from freeform.challenge.methods import power_law_fit
from freeform.challenge.methods.choices import Choices
from freeform.challenge.methods.results import Context, Results, even_draws, summarised
from freeform.challenge.observation import Observation
from freeform.cosmology import Distances
from freeform.errors import ExplainedError, FreeformError, InputError
from freeform.formats.entry import Estimate
from freeform.formats.fermat_table import Row
from freeform.imaging.halves import helped
from freeform.lens import ExternalConvergence
from freeform.settings import USUAL_OM
from freeform.simulate.rungs.rules import KAPPA_EXT_SIGMA

PSF_ERRORS = 0.01, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3
_H0 = np.linspace(20, 120, 10_001)
_DEVIATES = special.ndtri((np.arange(200) + 0.5) / 200)
_USUAL = ExternalConvergence(0, KAPPA_EXT_SIGMA)
_LEAST_CHANCE = 1e-5
"""Of the best chi^2. Below it, no H0 on the grid fits a lens's pairs."""

type Sheets = Mapping[str, ExternalConvergence | None]
"""Each lens's kappa_ext."""


class _Pair(NamedTuple):
    """`fermat` should be H0 times `delay`, which is divided by its scale."""

    fermat: float
    error: float
    delay: float
    delay_error: float


def run(observations: list[Observation], context: Context) -> Results:
    found = context.each(differences, observations, context.choices.summary)
    sheets = {own.lens.name: own.lens.kappa_ext for own in observations}
    return from_rows(found, sheets, context.choices)


def differences(observation: Observation, summary: str, threads: int = 1) -> list[Row]:
    """From the frame alone: of each pair that has a delay, for each error of the PSF."""
    lens, rows = observation.lens, []
    with helped(threads != 1):
        descent = power_law_fit.fit(observation)
        for psf_error in PSF_ERRORS:
            descent.scene.weigh(psf_error)
            descent.settle(least_steps=1)
            draws = observation.delays[0] @ descent.draws()[1].T
            for delay, own in zip(lens.delays, draws, strict=True):
                row = Row(lens.name, delay.from_, delay.to, *summarised(own, summary))
                row = row._replace(delay=delay.days, delay_error=delay.error)
                row = row._replace(z_lens=lens.z_lens, z_source=lens.z_source)
                rows.append(row._replace(fit=f"PSF error {psf_error:.0%}"))
    return rows


def from_rows(
    found: Mapping[str, Sequence[Row] | FreeformError], sheets: Sheets, choices: Choices
) -> Results:
    """Every row has its delay and its redshifts."""
    logs: dict[str, Floats] = {}

    def estimate(rows: Sequence[Row]) -> Estimate:
        name = rows[0].lens
        _check_fit(_pairs(rows, "plain"))
        chi2, variances = _misses(_pairs(rows, choices.average))
        logs[name] = -np.sum(chi2 + np.log(variances), axis=0) / 2
        return _estimate(logs[name], [sheets.get(name, _USUAL)])

    results = Results.of(found, estimate).within(choices.cutoff)
    rows = [row for own in found.values() if not isinstance(own, FreeformError) for row in own]
    if kept := results.successes:
        total = np.sum([logs[name] for name in kept], axis=0)
        overall = _estimate(total, [sheets.get(name, _USUAL) for name in kept])
        results = replace(results, overall=overall)
    return replace(results, fermat=rows)


def _pairs(rows: Sequence[Row], average: str) -> dict[str, _Pair]:
    by_pair = defaultdict(list)
    for row in rows:
        given = row.delay, row.delay_error, row.z_lens, row.z_source
        days, days_error, z_lens, z_source = np.array(given, float)
        sign, scale = (
            1 - 2 * (row.from_ > row.to),
            Distances(z_lens, z_source, USUAL_OM).delay_scale,
        )
        delay = sign * days / scale, days_error / scale
        by_pair["".join(sorted(row[1:3]))].append((sign * row.fermat, row.error, *delay))
    pairs = {}
    for names, fits in by_pair.items():
        values, errors, delays, delay_errors = np.transpose(fits)
        if np.ptp(delays) > 1e-6 * delay_errors[0]:
            raise InputError(f"{names}: its fits have different delays; give one")
        if average == "scatter" and not np.ptp(values):
            raise InputError(f"{names}: average: scatter needs several fits that differ")
        pairs[names] = _Pair(*_averaged(values, errors, average), delays[0], delay_errors[0])
    return pairs


def _averaged(values: Floats, errors: Floats, average: str) -> tuple[float, float]:
    """The fits are of the same pixels, so their errors do not fall with their number."""
    if average == "weighted":
        return float(np.average(values, weights=errors**-2)), float(np.mean(errors**-2) ** -0.5)
    spread = values.std(ddof=1) if average == "scatter" else np.mean(errors**2) ** 0.5
    return float(values.mean()), float(spread)


def _misses(pairs: Mapping[str, _Pair]) -> tuple[Floats, Floats]:
    """Each pair's chi^2 and variance at each H0, with its true delay integrated out."""
    fermat, error, delay, delay_error = np.transpose(list(pairs.values()))[..., None]
    variances = error**2 + (_H0 * delay_error) ** 2
    return (fermat - _H0 * delay) ** 2 / variances, variances


def _check_fit(pairs: Mapping[str, _Pair]) -> None:
    """Pairs that clash, or the grid's edge, would otherwise pass for a tight measurement."""
    chi2 = _misses(pairs)[0]
    best = chi2[:, chi2.sum(axis=0).argmin()]
    if special.chdtrc(best.size, best.sum()) < _LEAST_CHANCE:
        worst = f"{[*pairs][best.argmax()]} misses by {best.max() ** 0.5:.0f} errors"
        raise ExplainedError(
            advice=f"no H0 from {_H0[0]:g} to {_H0[-1]:g} fits its delays: {worst}; check the "
            "signs, the letters and the units"
        )


def _estimate(log_likelihood: Floats, sheets: Sequence[ExternalConvergence | None]) -> Estimate:
    mean, sigma = np.mean([(own.mean, own.sigma) if own else (0, 0) for own in sheets], axis=0)
    draws = np.outer(even_draws(_H0, log_likelihood, _DEVIATES.size), 1 - mean - sigma * _DEVIATES)
    return Estimate("", *summarised(draws.ravel(), "median"))
