"""The numbers that describe a lens, each with its interval."""

from typing import Any

import numpy as np

from freeform.analysis import profiles
from freeform.analysis.delays import lags
from freeform.analysis.sightline import Sightline, apparent_H0, assumptions
from freeform.analysis.unseen import makes_unseen
from freeform.arrays import Floats
from freeform.ensemble import Choice, Ensemble
from freeform.intervals import axis_interval, interval
from freeform.joint_ensemble import JointEnsemble
from freeform.schema import plain

_MOST_RADII = 8


def summarize(ensemble: Ensemble | JointEnsemble, model: Choice = None) -> dict[str, Any]:
    """`ensemble.summary()`, with one lens's mass, shape, images and delays, as plain data."""
    if isinstance(ensemble, JointEnsemble) and model is None:
        return ensemble.summary()
    ensemble = ensemble.lens_named(None)
    chosen = ensemble.choose(model)
    summary = chosen.summary()
    H0, distances = apparent_H0(chosen), chosen.distances()
    radius = profiles.einstein_radius(chosen)
    shear = (chosen.shear if chosen.modes is None else chosen["external_shear"]) @ [1, 1j]
    # Mass stretches images at right angles to the direction in which it lies.
    towards_mass = profiles.position_angle(np.where(shear != 0, np.angle(-shear) / 2, np.nan))
    unseen = makes_unseen(chosen)
    return summary | {
        **assumptions(ensemble, model),
        "time_delay_distance": None
        if chosen.H0 is None
        else interval(distances.delay_distance / chosen.H0),
        "einstein_radius": interval(radius),
        "einstein_mass": interval(np.pi * radius**2 * distances.mass_scale / H0),
        **_profile(chosen),
        "shear_strength": interval(np.abs(shear)),
        "shear_angle": axis_interval(towards_mass),
        "sources": [
            _source(chosen, number) | {"unseen_share": share}
            for number, share in enumerate(unseen.mean(axis=1).tolist(), 1)
        ],
        "unseen_share": float(unseen.any(axis=0).mean()),
    }


def _profile(ensemble: Ensemble) -> dict[str, Any]:
    grid = ensemble.grid
    # Within two tiles there is no shape to measure, and the rim cuts the contours beyond these.
    steps = np.arange(min(2, grid.rp - 1), grid.rp)
    radii: Floats = steps[:: (steps.size - 1) // _MOST_RADII + 1] * grid.tile
    ellipticity, angle = profiles.shapes(ensemble, radii)
    kappa, enclosed = (
        f(ensemble, radii) for f in (profiles.annulus_kappa, profiles.enclosed_kappa)
    )
    span = profiles.slope_range(ensemble)
    return {
        "slope": interval(profiles.slope(ensemble, *span)),
        "slope_range": span,
        "profile": [
            {
                "radius": radius,
                "kappa": interval(kappa[:, i]),
                "enclosed_kappa": interval(enclosed[:, i]),
                "slope": interval(
                    profiles.slope(ensemble, radius - grid.tile / 2, radius + grid.tile / 2)
                ),
                "ellipticity": interval(ellipticity[:, i]),
                "position_angle": axis_interval(angle[:, i]),
            }
            for i, radius in enumerate(radii.tolist())
        ],
    }


def _source(ensemble: Ensemble, number: int) -> dict[str, Any]:
    source, sightline = ensemble.lens.sources[number - 1], Sightline.of(ensemble, number)
    models = np.arange(len(ensemble))
    fluxes = sightline.magnification(models, sightline.deflector.at(models, source.points[:, None]))
    return {
        "number": number,
        "name": source.name,
        "z_source": source.z_source,
        "x": interval(sightline.source.real),
        "y": interval(sightline.source.imag),
        "images": [
            plain(image) | {"magnification": interval(flux)}
            for image, flux in zip(source.images, fluxes, strict=True)
        ],
        "delays": [
            {
                "from": lag.start,
                "to": lag.end,
                "fermat_potential": interval(lag.fermat),
                "days": interval(lag.days),
                "measured": lag.measured and plain(lag.measured),
            }
            for lag in lags(sightline)
        ],
    }
