"""Models as lenstronomy's profiles and their arguments, in JSON.

Shear and perturbers are its own analytic profiles. It has none for tiles or for our modes, so the
galaxy is a table for its cubic splines, with nodes that crowd round the images and the cusps.
"""

import itertools
import math
from typing import Any

import numpy as np

from freeform.analysis.images import find_images
from freeform.analysis.sightline import ASSUMED_H0, Sightline
from freeform.arrays import Complexes, Floats, middles
from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.formats.exports.request import Request, as_json
from freeform.mass import Perturbers, Shear
from freeform.mass.deflector import Deflector
from freeform.schema import plain

MOST_VALUES = 5_000_000
"""The nodes times the models: 200 to 400 MB."""
_PROFILES = {"sis": "SIS", "point": "POINT_MASS"}
_SPLINE = {"kwargs_spline": {"kx": 3, "ky": 3, "s": 0}}
# Lengths are in radii of the map, or of the outermost image if that is farther.
_STEPS = {"smooth": 1 / 30, "uniform": 1 / 100}
"""The deflection has a kink at each edge of a tile."""
_FINEST_STEP = 1 / 1000
_GROWTH = 0.3
"""Of the step, with the distance from where it is finest."""
_EXTENT = 4
_SEARCH_WINDOW = 3
_SEARCH_STEPS = {"smooth": 1 / 100, "uniform": 1 / 300}
"""A tile's edge can give an image a close twin, which a coarser search would take for it."""
_MOST_STEPS = 400
_FINE = 40_001
_DECIMALS = 10
_NOTES = (
    "x is arcsec west and y arcsec north.",
    "Give the solver kwargs_solver. Bare tiles can also make images that were not observed.",
    "Make a new LensModel for each model: INTERPOL keeps the first table that it is given.",
    "The lens is without kappa_ext: pass that to arrival_time, and divide magnifications by "
    "(1 - kappa_ext)^2.",
)


def contents(request: Request) -> list[bytes]:
    ensemble, choices = request.ensemble, request.choices()
    lens, bodies = ensemble.lens, ensemble.lens.perturbers
    radius = float(max(ensemble.grid.radius, *np.abs(lens.all_points)))
    x, y = _axes(ensemble, lens.all_points, radius)
    if len(choices) > (most := MOST_VALUES // (x.size * y.size)):
        raise InputError(f"models: the limit is {most} for this lens (found {len(choices)})")
    data = request.provenance(*_NOTES) | {
        "z_lens": lens.z_lens,
        "z_source": lens.z_source,
        "H0_assumed": ensemble.H0 is None,
        "lens_model_list": ["INTERPOL", "SHEAR", *(_PROFILES[body.kind] for body in bodies)],
        "profile_kwargs_list": [_SPLINE, {}, *({} for _ in bodies)],
        "kwargs_solver": {
            "search_window": _SEARCH_WINDOW * radius,
            "min_distance": _SEARCH_STEPS[lens.model.prior] * radius,
            # That cut drops a faint central image, whose neighbouring rays land far apart.
            "initial_guess_cut": all(source.is_outer.all() for source in lens.sources),
        },
        "observed": [plain(source) for source in lens.sources],
        "models": [_model(ensemble, choice, radius) for choice in choices],
    }
    return [as_json(data)]


def _model(ensemble: Ensemble, choice: Choice, radius: float) -> dict[str, Any]:
    model, lens = ensemble.choose(choice), ensemble.lens
    x, y = _axes(model, _images(model), radius)
    parts = Sightline.of(model).deflector.parts
    galaxy = Deflector([part for part in parts if not isinstance(part[0], Shear | Perturbers)])
    fields = galaxy.at(0, x + 1j * y[:, None])
    tables = {"f_": fields.potential, "f_x": fields.deflection.real, "f_y": fields.deflection.imag}
    if ensemble.modes is None:
        # Differences across a tile's edge would give an image beside it any magnification.
        kappa, shear = fields.kappa, fields.shear
        tables |= {"f_xx": kappa + shear.real, "f_yy": kappa - shear.real, "f_xy": shear.imag}
    return {
        "model": choice,
        "H0": ASSUMED_H0 if model.H0 is None else float(model.H0[0]),
        "Om0": float(np.ravel(model.distances().Om)[0]),
        "kappa_ext": float(model.kappa_ext[0]),
        "sources": [
            {"z_source": source.z_source, "x": place[0], "y": place[1]}
            for source, place in zip(lens.sources, model.source[0].tolist(), strict=True)
        ],
        "kwargs_lens": [
            {"grid_interp_x": x.tolist(), "grid_interp_y": y.tolist()}
            | {key: values.round(_DECIMALS).tolist() for key, values in tables.items()},
            dict(zip(("gamma1", "gamma2"), model.shear[0].tolist(), strict=True))
            | {"ra_0": 0.0, "dec_0": 0.0},
            *(
                {"theta_E": float(theta_E), "center_x": body.x, "center_y": body.y}
                for body, theta_E in zip(lens.perturbers, model.perturber_theta_E[0], strict=True)
            ),
        ],
    }


def _images(model: Ensemble) -> Complexes:
    """The observed ones will do, unless a shift within their errors could cross a tile's edge."""
    if model.modes is not None or model.lens.positions_are_exact:
        return model.lens.all_points
    found = [find_images(model, number + 1) for number in range(len(model.lens.sources))]
    return np.concatenate([images.position[images.known >= 0] for images in found])


def _axes(ensemble: Ensemble, images: Complexes, radius: float) -> list[Floats]:
    cusps = np.append(Perturbers(ensemble.lens.perturbers).centres, 0)
    if "perturber_distortion" not in ensemble.posterior:
        cusps = cusps[-1:]
    step = _STEPS[ensemble.lens.model.prior]
    return [
        radius * _nodes(part(images) / radius, part(cusps) / radius, step)
        for part in (np.real, np.imag)
    ]


def _nodes(images: Floats, cusps: Floats, usual: float) -> Floats:
    """Along one axis. Each image is on a node, where the table is exact."""
    fine = np.linspace(-_EXTENT, _EXTENT, _FINE)
    between = middles(fine)
    step = usual + _GROWTH * np.maximum(np.abs(between) - _SEARCH_WINDOW / 2, 0)
    for place in (*images, *cusps):
        step = np.minimum(step, _FINEST_STEP + _GROWTH * np.abs(between - place))
    steps = np.append(0, np.cumsum(np.diff(fine) / step))
    steps *= min(1, _MOST_STEPS / steps[-1])
    anchors = np.interp(np.unique([-_EXTENT, *images, _EXTENT]), fine, steps)
    # A spline through two nodes that nearly coincide would magnify the tables' rounding.
    anchors = anchors[np.diff(anchors, prepend=-1) > 1e-3]
    pieces = [
        np.linspace(start, end, math.ceil(end - start), endpoint=False)
        for start, end in itertools.pairwise(anchors)
    ]
    return np.interp(np.concatenate([*pieces, anchors[-1:]]), steps, fine)
