"""An ensemble's rays through the pixels of its lens's frame."""

import logging
from collections.abc import Iterator

import numpy as np

from freeform.analysis.sightline import Sightline
from freeform.arrays import Complexes, slices
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.imaging.alignment import Aligned, aligned
from freeform.lens import Lens
from freeform.mass.tracer import Tracer
from freeform.names import listed

NO_PIXELS = "Add an imaging block to the lens file, and draw the models again."
_MODELS_AT_ONCE = 16
_STEP = 0.005
"""Of a difference that stands for a derivative, in arcsec."""


def frame_of(lens: Lens, most_pixels: int, purpose: str) -> Aligned:
    """`purpose` leads the error for a lens that has none."""
    if lens.cutout is None:
        raise InputError(f"{purpose}: {lens.name} has no imaging. {NO_PIXELS}")
    frame = aligned(lens, most_pixels)
    if frame.unseen:
        logging.getLogger("freeform").warning(
            f"{lens.name}: the frame shows no point source at {listed(frame.unseen)}. Unless that "
            "is meant, check the imaging block's centre and orientation."
        )
    return frame


def rays_through(ensemble: Ensemble, points: Complexes) -> Iterator[Complexes]:
    """To the first source's plane, for a few models at a time, shaped (model, point).

    The points are placed by the observed images, so they move by a model's mean offset from those.
    """
    has_offsets = "offset" in ensemble.posterior
    steps = _STEP * np.array([0, 1, 1j] if has_offsets else [0])
    tracer = Tracer(Sightline.of(ensemble).deflector, (points + steps[:, None]).ravel())
    weights = np.ones((len(ensemble), 1, steps.size), np.float32)
    if has_offsets:
        outer = np.flatnonzero(ensemble.lens.sources[0].is_outer)
        moves = ensemble["offset"][:, outer].mean(axis=1) / _STEP
        weights[:, 0] = np.column_stack([1 - moves.sum(axis=1), moves])
    for some in slices(len(ensemble), _MODELS_AT_ONCE):
        rays = tracer.rays(some).view(np.float32).reshape(-1, steps.size, 2 * points.size)
        yield (weights[some] @ rays)[:, 0].view(np.complex64)
