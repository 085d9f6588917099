"""Where, when and how brightly a source appears, with intervals over the ensemble."""

import itertools
from typing import Any

import numpy as np

from freeform.analysis.delays import ALL_PAIRS_UP_TO
from freeform.analysis.images import Images, images_along
from freeform.analysis.matching import match
from freeform.analysis.sightline import Point, Sightline, assumptions
from freeform.analysis.unseen import unseen_along
from freeform.arrays import Floats
from freeform.ensemble import Choice, Ensemble
from freeform.intervals import interval

_ABOUT_THE_RUN = ("name", "models", "H0", "ess_min", "rhat_max", "converged", "notes")


def predict(
    ensemble: Ensemble,
    source: int | Point | None = None,
    *,
    z_source: float | None = None,
    image: Point | None = None,
    model: Choice = None,
) -> dict[str, Any]:
    """All images of a source, with their parities, magnifications and delays, as plain data.

    `source` is the number of an observed one, from 1, or a position (x, y) in the source plane.
    `image` gives instead the position of one image, which each model traces back to its source.
    """
    sightline = Sightline.of(ensemble.choose(model), source, z_source, image)
    chosen, everything = sightline.ensemble, images_along(sightline)
    images = everything[~everything.false]
    observed = sightline.observed
    given = [own.name for own in observed.images] if observed else ["given"] * sightline.known.size
    unseen = unseen_along(sightline, images).mean() if sightline.observed else None
    return {
        **{key: value for key, value in chosen.summary().items() if key in _ABOUT_THE_RUN},
        **assumptions(ensemble, model),
        "z_source": sightline.distances.z_source,
        "source": {"x": interval(sightline.source.real), "y": interval(sightline.source.imag)},
        **families(images, len(chosen), chosen.grid.tile, given),
        "unseen_share": None if unseen is None else float(unseen),
        "false_share": np.unique(everything.model[everything.false]).size / len(chosen),
    }


def families(images: Images, models: int, tile: float, given: list[str]) -> dict[str, Any]:
    """Each image over all the models, the delays, and the counts. `given` names those observed."""
    table, known = match(images, models, tile), len(given)
    counts = np.bincount(np.bincount(images.model, minlength=models))

    def by_family(values: Floats) -> Floats:
        return np.where(table >= 0, values[table], np.nan)

    delay, magnification = by_family(images.delay), by_family(images.magnification)
    x, y = by_family(images.position.real), by_family(images.position.imag)
    if known:
        delay -= delay[0]
    order = np.argsort(np.nanmedian(delay, axis=1), kind="stable").tolist()
    labels = (f"new{n}" if known else str(n) for n in itertools.count(1))
    numbers = (label for label in labels if label not in given)
    names = {row: given[row] if row < known else next(numbers) for row in order}
    share = (table >= 0).mean(axis=1)
    usual = [row for row in order if share[row] >= 0.5]

    def parity(row: int) -> str:
        kinds, counts = np.unique(images.parity[table[row][table[row] >= 0]], return_counts=True)
        return str(kinds[counts.argmax()])

    return {
        "delays_from": names[0] if known else None,
        "images": [
            {
                "name": names[row],
                "observed": row < known,
                "parity": parity(row),
                "share": float(share[row]),
                "x": interval(x[row]),
                "y": interval(y[row]),
                "magnification": interval(magnification[row]),
                "delay": interval(delay[row]),
            }
            for row in order
        ],
        "delays": [
            {"from": names[start], "to": names[end], "days": interval(delay[end] - delay[start])}
            for start, end in itertools.combinations(usual, 2)
            if len(usual) <= ALL_PAIRS_UP_TO or usual.index(end) == usual.index(start) + 1
        ],
        "multiplicity": [
            {"images": count, "share": share / models}
            for count, share in enumerate(counts.tolist())
            if share
        ],
    }
