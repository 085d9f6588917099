"""Maps of the whole lens, as the HDUs of one FITS file."""

from typing import Any

import numpy as np
from astropy.io import fits

from freeform.analysis.sightline import Sightline
from freeform.arrays import Complexes, Floats, slices
from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.formats.exports import convergence
from freeform.formats.exports.pixels import Pixels, as_bytes, escaped
from freeform.formats.exports.request import Request, evenly

MOST_VALUES = 5_000_000
"""In each map: its pixels times its models."""
MOST_IN_SPREAD = 2000
_LEAST_PIXELS = 120
_POINTS_AT_ONCE = 2**13
_MAPS = {
    "KAPPA": ("", "convergence"),
    "POTENTIAL": ("arcsec2", "psi, whose Laplacian is 2 KAPPA"),
    "ALPHA_X": ("arcsec", "deflection, d psi / dx, with x to the west"),
    "ALPHA_Y": ("arcsec", "deflection, d psi / dy, with y to the north"),
    "GAMMA1": ("", "shear, (psi_xx - psi_yy) / 2"),
    "GAMMA2": ("", "shear, psi_xy"),
    "MAGNIFICATION": ("", "negative at a saddle"),
}
_NOTES = (
    "Each map holds the galaxy, shear, perturbers and kappa_ext, at Z_SOURCE.",
    "x is arcsec west (with the columns) and y arcsec north (with the rows).",
)


def contents(request: Request) -> list[bytes]:
    ensemble, choices = request.ensemble, request.choices()
    pixels = Pixels.of(ensemble, request.options, _LEAST_PIXELS)
    if len(choices) * pixels.side**2 > MOST_VALUES:
        raise InputError(
            f"models: the limit is {MOST_VALUES // pixels.side**2} at {pixels.side} pixels a side "
            f"(found {len(choices)}); ask for fewer, or for a larger --pixel-scale"
        )
    points, models = pixels.points(ensemble), [ensemble.choose(one) for one in choices]
    maps = np.empty((len(_MAPS), len(models), points.size))
    for place, model in enumerate(models):
        sightline = Sightline.of(model)
        for some in slices(points.size, _POINTS_AT_ONCE):
            maps[:, place, some] = _maps(sightline, points[some], pixels.scale)

    header = pixels.header(request.provenance(*_NOTES))
    header["Z_LENS"], header["Z_SOURCE"] = ensemble.lens.z_lens, ensemble.lens.z_source
    own, shape = header.copy(), [pixels.side] * 2
    if request.options.models is None:
        own["MODEL"] = choices[0], "counted from 0, or the mean"
    else:
        shape.insert(0, len(models))
        own["CTYPE3"] = "MODEL", "a row of the table MODELS, from 1"
        own["CRPIX3"] = own["CRVAL3"] = own["CDELT3"] = 1.0
    hdus = [
        _image(name, values.reshape(shape), own, *_MAPS[name])
        for name, values in zip(_MAPS, maps, strict=True)
    ]
    if len(ensemble) > 1:
        hdus.insert(1, _spread(ensemble, points, pixels, header))
    return [as_bytes([*hdus, _model_table(choices, models), _image_table(ensemble)])]


def _maps(sightline: Sightline, points: Complexes, scale: float) -> list[Floats]:
    """Of one model, in the order of _MAPS."""
    sheet, fields = sightline.ensemble.kappa_ext, sightline.deflector.at(0, points)
    deflection = (1 - sheet) * fields.deflection + sheet * points
    with np.errstate(divide="ignore"):
        magnification = sightline.magnification(0, fields)
    return [
        convergence.in_pixels(sightline.deflector, sheet, points, scale)[0],
        (1 - sheet) * fields.potential + sheet * np.abs(points) ** 2 / 2,
        deflection.real,
        deflection.imag,
        (1 - sheet) * fields.shear.real,
        (1 - sheet) * fields.shear.imag,
        magnification,
    ]


def _spread(ensemble: Ensemble, points: Complexes, pixels: Pixels, header: Any) -> Any:
    some = np.array(evenly(len(ensemble), MOST_IN_SPREAD))
    deflector = Sightline.of(ensemble).deflector.select(some)
    values = convergence.spread(deflector, ensemble.kappa_ext[some], points, pixels.scale)
    about = "standard deviation of KAPPA in the ensemble"
    hdu = _image("KAPPA_STD", values.reshape(pixels.side, -1), header, "", about)
    hdu.header["NMODELS"] = some.size, "how many models it is over"
    return hdu


def _image(name: str, values: Floats, header: Any, unit: str, about: str) -> Any:
    hdu = (fits.PrimaryHDU if name == "KAPPA" else fits.ImageHDU)(values, header)
    hdu.header["EXTNAME"], hdu.header["BUNIT"] = (name, about), unit
    return hdu


def _model_table(choices: list[Choice], models: list[Ensemble]) -> Any:
    sheets = np.array([model.kappa_ext[0] for model in models])
    x, y = np.transpose([model.source[0, 0] for model in models]) * (1 - sheets)
    H0 = [np.nan if model.H0 is None else model.H0[0] for model in models]
    columns = [
        _text("MODEL", list(map(str, choices))),
        fits.Column("H0", "D", "km s-1 Mpc-1", array=H0),
        fits.Column("OM", "D", array=[np.ravel(model.distances().Om)[0] for model in models]),
        fits.Column("KAPPA_EXT", "D", array=sheets),
        fits.Column("SOURCE_X", "D", "arcsec", array=x),
        fits.Column("SOURCE_Y", "D", "arcsec", array=y),
    ]
    return _table("MODELS", columns)


def _image_table(ensemble: Ensemble) -> Any:
    images = ensemble.lens.images
    columns = [
        _text("NAME", [escaped(image.name) for image in images]),
        fits.Column("X", "D", "arcsec", array=[image.x for image in images]),
        fits.Column("Y", "D", "arcsec", array=[image.y for image in images]),
        _text("PARITY", [image.parity for image in images]),
    ]
    return _table("IMAGES", columns)


def _text(name: str, words: list[str]) -> Any:
    return fits.Column(name, f"{max(map(len, words))}A", array=words)


def _table(name: str, columns: list[Any]) -> Any:
    return fits.BinTableHDU.from_columns(columns, name=name)
