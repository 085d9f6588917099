"""What a FITS header says of its pixels' size and orientation."""

import cmath
import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from freeform.cutout import CutoutError, scale_of

_Floats = NDArray[np.floating[Any]]

_ARCSEC = {"mas": 1e-3, "arcsec": 1, "arcmin": 60, "deg": 3600, "rad": 648_000 / math.pi}
_OFFSET_AXES = {"DWEST": (1, 0), "DEAST": (-1, 0), "DNORTH": (0, 1), "DSOUTH": (0, -1)}
_CELESTIAL_AXIS = re.compile("(RA--|DEC-|.LON|.LAT)-")
_CD, _PC = ([f"{kind}{i}_{j}" for i in "12" for j in "12"] for kind in ("CD", "PC"))
_SCALE_KEYS = *_CD, *_PC, "CDELT1", "CDELT2"
_SIP_KEY = re.compile(r"[AB]P?_(ORDER|\d+_\d+)")
_TABLE_KEY = re.compile(r"CPDIS|CPERR|D[PQ]\d|D2IM|AXISCORR")
_BEYOND_PLAIN = "PV1_1", "PV2_1", "CROTA2", "PC001001", "CPDIS1", "CPDIS2", "D2IMDIS1", "AXISCORR"
_AS_PLAIN = {"LONPOLE": (180,), "EQUINOX": (2000,), "RADESYS": ("ICRS", "FK5")}


class Geometry(NamedTuple):
    """What a header says; None where it is silent."""

    to_sky: _Floats | None = None
    scale: float | None = None
    origin: tuple[float, float] | None = None
    unoriented: _Floats | None = None
    """As `to_sky`, for axes that name no direction."""

    @property
    def matrix(self) -> _Floats | None:
        return self.unoriented if self.to_sky is None else self.to_sky

    @property
    def elongation(self) -> float:
        """Of a pixel."""
        return 1.0 if self.matrix is None else float(np.linalg.cond(self.matrix))


def geometry(
    header: Any, shape: tuple[int, ...], centre: tuple[float, float] | None = None, hdus: Any = None
) -> Geometry:
    """At the pixel `centre`, or else in the middle. `hdus` may hold tables of distortion."""
    if any(key in header for key in _SCALE_KEYS):
        kinds, units = (
            [str(header.get(f"{key}{axis}", "")).strip() for axis in (1, 2)]
            for key in ("CTYPE", "CUNIT")
        )
        if is_celestial(header):
            column, row = centre or ((shape[-1] - 1) / 2, (shape[-2] - 1) / 2)
            if kinds == ["RA---TAN", "DEC--TAN"] and _is_plain(header, units):
                to_sky = _gnomonic(header, column, row)
            else:
                to_sky = _celestial(header, hdus, column, row)
            return Geometry(to_sky, scale_of(to_sky))
        if all(kind.upper() in _OFFSET_AXES for kind in kinds):
            matrix, origin = _linear(header, [unit or "arcsec" for unit in units])
            to_sky = np.array([_OFFSET_AXES[kind.upper()] for kind in kinds]).T @ matrix
            return Geometry(to_sky, scale_of(to_sky), origin if "CRPIX1" in header else None)
        if all(unit.lower() in _ARCSEC for unit in units):
            # Axes that name no direction give a scale, but no orientation.
            matrix, _ = _linear(header, units)
            return Geometry(scale=scale_of(matrix), unoriented=matrix)
    return Geometry(scale=positive(header, "PIXSCALE"))


def is_celestial(header: Any) -> bool:
    return all(_CELESTIAL_AXIS.match(str(header.get(key, ""))) for key in ("CTYPE1", "CTYPE2"))


def direction(header: Any, shape: tuple[int, ...]) -> tuple[float, float, float] | None:
    """The unit vector to the frame's middle; None unless the projection is the usual one."""
    if header.get("CTYPE1") != "RA---TAN" or not _is_plain(header, []):
        return None
    _, east, north, declination = _projected(header, (shape[1] - 1) / 2, (shape[0] - 1) / 2)
    raised = cmath.rect(1, declination) * complex(1, north) / math.hypot(1, east, north)
    level = complex(raised.real, east / math.hypot(1, east, north))
    level *= cmath.rect(1, math.radians(header.get("CRVAL1", 0)))
    return level.real, level.imag, raised.imag


def positive(header: Any, key: str) -> float | None:
    value = header.get(key)
    if value is not None and not (isinstance(value, int | float) and value > 0):
        raise CutoutError("", f"has {key} = {value!r} in its header; it must be a number above 0")
    return value


def on_sky(header: Any, columns: _Floats, rows: _Floats, hdus: Any = None) -> Any:
    """As astropy's SkyCoord, in the ICRS."""
    from astropy.io import fits
    from astropy.wcs import WCS

    header = fits.Header.fromstring(header.tostring())
    if "-SIP" not in header["CTYPE1"]:
        # Drizzled frames keep coefficients that no longer apply, and astropy would use them.
        for key in set(filter(_SIP_KEY.fullmatch, header)):
            del header[key]
    # Without their tables, these are wrong by a small part of a pixel.
    for key in set(filter(_TABLE_KEY.match, header)) if hdus is None else ():
        header.remove(key, ignore_missing=True, remove_all=True)
    return WCS(header, hdus, naxis=2).pixel_to_world(columns, rows).icrs


def _matrix(header: Any, prefers_cd: bool = True) -> list[float]:
    """From pixels to the header's own axes and units, row by row."""
    if prefers_cd and any(matrix := [float(header.get(key, 0)) for key in _CD]):
        return matrix
    return [
        float(header.get(key, key[2] == key[4])) * header.get(f"CDELT{key[2]}", 1) for key in _PC
    ]


def _linear(header: Any, units: list[str]) -> tuple[_Floats, tuple[float, float]]:
    """From pixels to the header's own axes, in arcsec; and the pixel where both are 0."""
    if unknown := [unit for unit in units if unit.lower() not in _ARCSEC]:
        raise CutoutError("", f"has a WCS in {unknown[0]!r}; use one of {', '.join(_ARCSEC)}")
    if header.get("CROTA2") and not ("CD1_1" in header or "PC1_1" in header):
        raise CutoutError("", "turns its linear WCS with CROTA2; give a CD or PC matrix instead")
    matrix = np.reshape(_matrix(header), (2, 2))
    pixel, value = (
        [float(header.get(key + axis, 0)) for axis in "12"] for key in ("CRPIX", "CRVAL")
    )
    column, row = pixel - np.linalg.solve(matrix, value) - 1
    return matrix * [[_ARCSEC[unit.lower()]] for unit in units], (float(column), float(row))


def _is_plain(header: Any, units: list[str]) -> bool:
    return (
        {*units} <= {"", "deg"}
        and not any(key in header for key in _BEYOND_PLAIN)
        and all(header.get(key, usual[0]) in usual for key, usual in _AS_PLAIN.items())
        and abs(header.get("CRVAL2", 0)) < 89
    )


def _projected(header: Any, column: float, row: float) -> tuple[list[float], float, float, float]:
    """The matrix; the pixel's place east and north on the tangent plane; and that's declination."""
    # Where a header has both, astropy takes PC.
    a, b, c, d = matrix = _matrix(header, not any(key in header for key in _PC))
    across, up = column + 1 - header.get("CRPIX1", 0), row + 1 - header.get("CRPIX2", 0)
    degrees = a * across + b * up, c * across + d * up, header.get("CRVAL2", 0)
    east, north, declination = map(math.radians, degrees)
    return matrix, east, north, declination


def _gnomonic(header: Any, column: float, row: float) -> _Floats:
    """`_celestial` in closed form, for the usual projection. It is 200 times as fast."""
    (a, b, c, d), east, north, declination = _projected(header, column, row)
    sine, cosine = math.sin(declination), math.cos(declination)
    # The point is at (x, east, z), with z towards the pole.
    x, z = cosine - north * sine, sine + north * cosine
    from_axis, distance = math.hypot(x, east), math.hypot(1, east, north)
    turn = [
        [-x, -east * sine],
        [-z * east / distance, (z * x * sine + from_axis**2 * cosine) / distance],
    ]
    if a * d == b * c:
        raise CutoutError("", "has a WCS that gives no position at the lens centre")
    return np.array(turn) @ [[a, b], [c, d]] * (3600 / from_axis / distance)


def _celestial(header: Any, hdus: Any, column: float, row: float) -> _Floats:
    """The WCS to first order at the lens, where north need not be as at the reference pixel."""
    columns, rows = np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]]) + np.array([[column], [row]])
    places = on_sky(header, columns, rows, hdus)
    east, north = places[0].spherical_offsets_to(places[1:])
    steps = np.array([-east.arcsec, north.arcsec])
    if not np.isfinite(steps).all():
        raise CutoutError("", "has a WCS that gives no position at the lens centre")
    return (steps[:, :2] - steps[:, 2:]) / 2
