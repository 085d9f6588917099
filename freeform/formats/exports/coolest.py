"""One model as a COOLEST template in JSON, with its potential and a blank frame in FITS files.

COOLEST's x runs to the right, which is west, so its axes are ours.
"""

import json
from typing import Any

import numpy as np
from astropy.io import fits

from freeform.analysis.sightline import Sightline
from freeform.ensemble import Ensemble
from freeform.formats.exports.pixels import Pixels, as_bytes
from freeform.formats.exports.request import Request
from freeform.mass import Shear
from freeform.mass.deflector import Deflector

_LEAST_PIXELS = 250
"""More than for maps, since a reader must differentiate the potential."""
_STATISTICS = ("mean", "median", "percentile_16th", "percentile_84th")
_NOTES = (
    "The pixelated potential holds the galaxy and any perturbers, for the first source.",
    "The external shear and the convergence sheet, kappa_ext, are apart: add all three.",
    "The amplitudes of the images are their magnifications, without the sign.",
    "The observation is a blank frame, which only sets the coordinates.",
)


def contents(request: Request) -> list[bytes]:
    (choice,) = request.choices()
    model, provenance = request.ensemble.choose(choice), request.provenance(*_NOTES)
    lens, kappa_ext = model.lens, float(model.kappa_ext[0])
    pixels = Pixels.of(model, request.options, _LEAST_PIXELS)
    parts = [part for part in Sightline.of(model).deflector.parts if not isinstance(part[0], Shear)]
    potential = (1 - kappa_ext) * Deflector(parts).at(0, pixels.points(model)).potential
    header = pixels.header(provenance)
    image = fits.PrimaryHDU(potential.reshape(pixels.side, -1), header)
    # The reader refuses a template with no frame, and its tools take their coordinates from that.
    frame = fits.PrimaryHDU(np.zeros((pixels.side,) * 2, np.float32), header)
    image.header["BUNIT"] = "arcsec2"

    mass = {
        "type": "PixelatedRegularGridPotential",
        "parameters": {"pixels": _grid(pixels, request.paths[1].name)},
    }
    sources = (model.source[0] * (1 - kappa_ext)).tolist()
    template = {
        "meta": provenance
        | {"model": choice, "source_positions": sources, "has_sky_position": bool(pixels.centre)},
        "standard": "COOLEST",
        "mode": "MAP",
        "coordinates_origin": _origin(*pixels.centre or (0, 0)),
        "cosmology": None
        if model.H0 is None
        else {
            "H0": float(model.H0[0]),
            "Om0": float(np.ravel(model.distances().Om)[0]),
            "astropy_name": "FlatLambdaCDM",
        },
        "instrument": {"pixel_size": pixels.scale, "psf": {"type": None}},
        "observation": {"pixels": _grid(pixels, request.paths[2].name), "noise": {"type": None}},
        "lensing_entities": [
            _galaxy(lens.name, lens.z_lens, mass=[mass], light=[]),
            _environment(model, kappa_ext),
            *(_source(model, number) for number in range(1, len(lens.sources) + 1)),
        ],
    }
    return [(json.dumps(template, indent=2) + "\n").encode(), as_bytes([image]), as_bytes([frame])]


def _grid(pixels: Pixels, path: str) -> dict[str, Any]:
    """The field of view runs between the outer edges of the pixels."""
    half = pixels.side * pixels.scale / 2
    return {
        "fits_file": {"path": path},
        "field_of_view_x": [-half, half],
        "field_of_view_y": [-half, half],
        "num_pix_x": pixels.side,
        "num_pix_y": pixels.side,
    }


def _origin(ra: float, dec: float) -> dict[str, str]:
    def sexagesimal(value: float, unit: str) -> str:
        minutes, microseconds = divmod(round(value * 3600e6), 60_000_000)
        return f"{minutes // 60:02d}{unit}{minutes % 60:02d}m{microseconds / 1e6:09.6f}s"

    return {
        "ra": sexagesimal(ra % 360 / 15, "h"),
        "dec": ("-" if dec < 0 else "+") + sexagesimal(abs(dec), "d"),
    }


def _environment(model: Ensemble, kappa_ext: float) -> dict[str, Any]:
    shear = complex(*model.shear[0]) * (1 - kappa_ext)
    # The angle is anticlockwise from the y axis, a quarter turn on from ours.
    angle = float(np.degrees(np.angle(-shear)) / 2)
    return {
        "type": "MassField",
        "name": "environment",
        "redshift": model.lens.z_lens,
        "mass_model": [
            _profile(
                "ExternalShear", gamma_ext=abs(shear), phi_ext=90.0 if angle == -90 else angle
            ),
            _profile("ConvergenceSheet", kappa_s=kappa_ext),
        ],
    }


def _source(model: Ensemble, number: int) -> dict[str, Any]:
    source, sightline = model.lens.sources[number - 1], Sightline.of(model, number)
    fluxes = np.abs(sightline.magnification(0, sightline.deflector.at(0, source.points)))
    images = _profile(
        "LensedPS",
        ra_list=source.points.real.tolist(),
        dec_list=source.points.imag.tolist(),
        amps=fluxes.tolist(),
    )
    return _galaxy(source.name or f"source {number}", source.z_source, mass=[], light=[images])


def _galaxy(name: str, redshift: float, mass: list[Any], light: list[Any]) -> dict[str, Any]:
    entity = {"type": "Galaxy", "name": name, "redshift": redshift}
    return entity | {"mass_model": mass, "light_model": light}


def _profile(kind: str, **values: Any) -> dict[str, Any]:
    rest = {"posterior_stats": dict.fromkeys(_STATISTICS), "prior": {"type": None}}
    parameters = {key: {"point_estimate": {"value": value}} | rest for key, value in values.items()}
    return {"type": kind, "parameters": parameters}
