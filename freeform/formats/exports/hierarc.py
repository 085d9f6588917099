"""Time-delay distances, weighted so that their density is the likelihood that hierArc expects."""

import logging
import math

import numpy as np
from scipy import special

from freeform.arrays import Floats
from freeform.ensemble import Ensemble, pile_notes
from freeform.errors import InputError
from freeform.formats.exports.request import Request, as_json

_POWERS = {"smooth": 1, "uniform": 2}
"""A prior even in ln H0 has a density of 1 / D in the distance; one even in H0 has 1 / D^2."""
_BINS_PER_BANDWIDTH = 4
_BINS = (200, 2000)
_ENOUGH_MODELS = 400


def contents(request: Request) -> list[bytes]:
    ensemble = request.ensemble
    lens, H0 = ensemble.lens, _measured_H0(ensemble)
    scale = ensemble.distances().delay_distance
    distances = scale / H0
    bandwidth = _bandwidth(distances)
    # Smoothing spills a sample near one of H0's limits over it, so it needs more weight inside.
    far, near = (special.ndtr((scale / limit - distances) / bandwidth) for limit in lens.model.H0)
    weights = distances ** _POWERS[lens.model.prior] / (far - near)
    bins = math.ceil(_BINS_PER_BANDWIDTH * np.ptp(distances) / bandwidth)
    cautions = _cautions(ensemble, H0)
    for caution in cautions:
        logging.getLogger("freeform").warning(f"{lens.name}: {caution}")
    data = request.provenance(*_what_is_counted(ensemble), *cautions) | {
        "H0_prior_removed": "even in H0" if lens.model.prior == "uniform" else "even in ln H0",
        "H0_limits": lens.model.H0,
        "Om": float(np.median(ensemble.distances().Om)),
        "includes_kappa_ext": lens.kappa_ext is not None,
        "includes_kinematics": lens.kinematics is not None,
        "kwargs_likelihood": {
            "name": lens.name,
            "z_lens": lens.z_lens,
            "z_source": lens.z_source,
            # DdtHist would choose its own bandwidth, from the number of bins.
            "likelihood_type": "DdtHistKDE",
            "bandwidth": bandwidth,
            "nbins_hist": int(np.clip(bins, *_BINS)),
            "ddt_samples": distances.tolist(),
            "ddt_weights": (weights / weights.mean()).tolist(),
        },
    }
    return [as_json(data)]


def _measured_H0(ensemble: Ensemble) -> Floats:
    name, settings, H0 = ensemble.lens.name, ensemble.lens.model, ensemble.H0
    if ensemble.joined > 1:
        raise InputError(
            f"to: {name} is from a joint run, so its H0 is that of all {ensemble.joined} lenses, "
            "and hierArc would count them again. Run freeform model on it alone, and export that."
        )
    if H0 is None or not ensemble.lens.all_delays:
        raise InputError(f"to: hierarc needs a measured distance, and {name} has no delays")
    if settings.H0_is_fixed:
        raise InputError(
            f"to: hierarc needs a measured distance, and H0 was fixed at {settings.H0[0]:g}; "
            "give H0 a range, and draw the models again"
        )
    if np.ptp(H0) == 0:
        raise InputError("to: hierarc needs a distribution, and this result has only one model")
    return H0


def _bandwidth(distances: Floats) -> float:
    """Silverman's rule, in Mpc."""
    low, high = np.percentile(distances, [25, 75])
    width = min(distances.std(), (high - low) / 1.34 or np.inf)
    return float(0.9 * width * distances.size**-0.2)


def _what_is_counted(ensemble: Ensemble) -> list[str]:
    lens = ensemble.lens
    notes = [
        "Distances are in Mpc. Use the weights: they divide out the prior on H0.",
        "The prior on the mass profile stays in, with its scatter; add no scatter in lambda_mst.",
        "kappa_ext is included; give hierArc no line-of-sight distribution for this lens."
        if lens.kappa_ext
        else "kappa_ext was taken as 0; hierArc can add a line-of-sight distribution.",
    ]
    if lens.kinematics:
        notes.append("The dispersion is included; give hierArc no kinematics for this lens.")
    if lens.kinematics or len({source.z_source for source in lens.sources}) > 1:
        notes.append("Ratios of distances were used at this Om, so other cosmologies are rough.")
    return notes


def _cautions(ensemble: Ensemble, H0: Floats) -> list[str]:
    limits, cautions = ensemble.lens.model.H0, []
    if pile_notes(H0, limits, "the lens"):
        cautions.append(
            "The likelihood is cut off by the limits on H0, {:g} and {:g}. Keep hierArc within "
            "them, or widen them and draw the models again.".format(*limits)
        )
    if len(ensemble) < _ENOUGH_MODELS:
        cautions.append(f"{len(ensemble)} models give a rough likelihood; draw more.")
    return cautions
