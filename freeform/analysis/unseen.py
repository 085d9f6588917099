"""Bright images that a model makes and nobody saw."""

import numpy as np

from freeform.analysis.images import Images, images_along
from freeform.analysis.sightline import Sightline
from freeform.arrays import Flags
from freeform.ensemble import Ensemble
from freeform.errors import ExplainedError, InputError

BRIGHT = 0.1
"""An image is bright if it has this share of the flux of its source's faintest observed image."""


def clean(ensemble: Ensemble, bright: float = BRIGHT) -> Ensemble:
    """The models that make no bright image besides the observed ones. Raises NoModelError."""
    spoilt = np.logical_or.reduce(makes_unseen(ensemble, bright))
    if spoilt.all():
        raise ExplainedError(
            advice=f"no model is clean: each of the {len(ensemble)} makes a bright image that "
            "nobody saw. `freeform predict` shows where. Check the parities, and list any missing "
            "image; else draw more models, or for a double lower the shear limit."
        )
    reason = f"those with no unseen image above {100 * bright:g}% of the faintest observed one"
    return ensemble.keep(~spoilt, reason)


def makes_unseen(ensemble: Ensemble, bright: float = BRIGHT) -> Flags:
    """Whether a model makes a bright image that nobody saw, shaped (source, model)."""
    if not 0 <= bright <= 1000:
        raise InputError(f"bright: must be from 0 to 1000 (found {bright:g})")
    sightlines = (Sightline.of(ensemble, n + 1) for n in range(len(ensemble.lens.sources)))
    return np.array([unseen_along(line, images_along(line), bright) for line in sightlines])


def unseen_along(sightline: Sightline, images: Images, bright: float = BRIGHT) -> Flags:
    flux, count = np.abs(images.magnification), len(sightline.ensemble)
    faintest = np.full(count, np.inf)
    seen = (images.known >= 0) & (images.parity != "max")
    np.minimum.at(faintest, images.model[seen], flux[seen])
    # A real galaxy's stars dim this image; no data say how much the model's should be.
    ensemble = sightline.ensemble
    core = ensemble.grid.size[0] if ensemble.modes is None else ensemble.lens.ring_radius / 4
    is_central = (images.parity == "max") & (np.abs(images.position) < core)
    extra = (images.known < 0) & ~images.false & ~is_central
    is_bright = flux >= bright * faintest[images.model]
    return np.isin(np.arange(count), images.model[extra & is_bright])
