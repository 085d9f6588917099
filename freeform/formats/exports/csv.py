"""A table with a row of numbers for each model."""

import csv
import io
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from freeform.analysis import profiles
from freeform.analysis.delays import lags
from freeform.analysis.sightline import ASSUMED_H0, Sightline, apparent_H0
from freeform.ensemble import Choice, Ensemble
from freeform.formats.exports.request import Request
from freeform.joint_ensemble import JointEnsemble
from freeform.settings import AMPLITUDES

_Columns = Iterator[tuple[str, ArrayLike]]
_FORMULA_STARTS = ("=", "+", "-", "@")


def contents(request: Request) -> list[bytes]:
    result, choices = request.result, request.choices(default=None)
    is_mean = choices == ["mean"]
    if isinstance(result, JointEnsemble):
        name, count, columns = result.name, len(result), _shared(result)
    else:
        chosen = result.choose("mean") if is_mean else _only(result, choices)
        name, count, columns = result.lens.name, len(chosen), _own(chosen)
    titles, values = zip(*columns, strict=True)
    rows = np.column_stack([np.broadcast_to(column, count) for column in values])
    if len(rows) > len(choices):
        rows = rows.mean(axis=0, keepdims=True) if is_mean else rows[np.array(choices)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["lens", "model", "converged", *titles])
    # A spreadsheet would run such a name; after an apostrophe it is text.
    name = "'" * name.lstrip().startswith(_FORMULA_STARTS) + name
    for choice, row in zip(choices, rows.tolist(), strict=True):
        numbers = (number if math.isfinite(number) else "" for number in row)
        writer.writerow([name, choice, int(result.converged), *numbers])
    return [text.getvalue().encode()]


def _only(ensemble: Ensemble, choices: list[Choice]) -> Ensemble:
    return ensemble.keep(np.isin(np.arange(len(ensemble)), np.array(choices)), "those to export")


def _shared(joint: JointEnsemble) -> _Columns:
    yield from (("H0", joint.H0), ("H0_statistical", joint.H0_statistical), ("Om", joint.Om))
    yield "mean_slope_factor", joint.mean_slope_factor
    if "amplitude" in joint.posterior:
        yield from zip(AMPLITUDES, joint.posterior["amplitude"].reshape(-1, 3).T, strict=True)
    if "image_chi2" in joint.posterior:
        yield "image_chi2", joint.posterior["image_chi2"].ravel()


def _own(ensemble: Ensemble) -> _Columns:
    """No title starts with a user's name, so none is a formula."""
    lens, distances = ensemble.lens, ensemble.distances()
    if ensemble.H0 is None:
        yield "H0_assumed", ASSUMED_H0
    else:
        yield "H0", ensemble.H0
        yield "time_delay_distance", distances.delay_distance / ensemble.H0
    yield "Om", distances.Om
    yield "kappa_ext", ensemble.kappa_ext
    radius = profiles.einstein_radius(ensemble)
    yield "einstein_radius", radius
    yield "einstein_mass", np.pi * radius**2 * distances.mass_scale / apparent_H0(ensemble)
    yield "slope", profiles.slope(ensemble, *profiles.slope_range(ensemble))
    yield from zip(("gamma1", "gamma2"), ensemble.shear.T, strict=True)
    if ensemble.modes is not None:
        titles = "external_gamma1", "external_gamma2"
        yield from zip(titles, ensemble["external_shear"].T, strict=True)
        yield from zip(AMPLITUDES, ensemble["amplitude"].T, strict=True)
    for key in ("dispersion", "image_chi2"):
        if key in ensemble.posterior:
            yield key, ensemble[key]
    for number, theta_E in enumerate(ensemble.perturber_theta_E.T, 1):
        yield f"perturber{number}_theta_E", theta_E
    for number in range(1, len(lens.sources) + 1):
        yield from _source(ensemble, number)


def _source(ensemble: Ensemble, number: int) -> _Columns:
    source, sightline = ensemble.lens.sources[number - 1], Sightline.of(ensemble, number)
    lead = f"source{number}_" if number > 1 else ""
    yield f"{lead or 'source_'}x", sightline.source.real
    yield f"{lead or 'source_'}y", sightline.source.imag
    models = np.arange(len(ensemble))
    fluxes = sightline.magnification(models, sightline.deflector.at(models, source.points[:, None]))
    for image, flux in zip(source.images, fluxes, strict=True):
        yield f"{lead}magnification_{image.name}", flux
    for lag in lags(sightline):
        yield f"{lead}delay_{lag.start}_to_{lag.end}", lag.days
        yield f"{lead}fermat_{lag.start}_to_{lag.end}", lag.fermat
