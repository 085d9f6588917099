"""Trace many rays through a smooth galaxy, from a table of its deflections at a few points."""

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes, Floats
from freeform.mass.deflector import Deflector
from freeform.mass.profiles import PowerLaw
from freeform.simulate.rungs.rendering import Rays

_NEAREST = 1e-5
"""Rays nearer to the centre, in arcsec, are bent less, and the one through it goes straight."""
_ANGLES = 256
_RING_ANGLES = 32
_LOG_RADII, _LOG_STEP = np.linspace(np.log(_NEAREST), np.log(30), 100, retstep=True)
_WAYS = np.exp(2j * np.pi * np.arange(181) / 180)
_NUDGE = 1e-4


def through_power_law(mass: PowerLaw, shear: complex) -> Rays:
    """A power law's deflection is a power of the radius times a function of the angle."""
    ring = np.exp(1j * np.pi * np.arange(_ANGLES + 2) / _ANGLES)
    x, y = mass.deflection(ring.real, ring.imag)[..., 0]
    table = ((x + 1j * y) / ring).astype(np.complex64)
    # Half a turn repeats itself.
    table = np.append(table[:_ANGLES], table)
    rises, power = np.diff(table), -float(mass.slope) / 2

    def rays(points: Complexes) -> Complexes:
        x, y = points.real.copy(), points.imag.copy()
        place = (np.arctan2(y, x) + np.pi) * (_ANGLES / np.pi)
        below = place.astype(np.intp)
        bend = table.take(below) + rises.take(below) * (place - np.trunc(place))
        bend *= (x * x + y * y + _NEAREST**2) ** power
        return points * (1 - bend) - complex(shear) * points.conj()

    return rays


def through_ellipsoids(deflector: Deflector) -> Rays:
    """For any mass that is smooth in angle and log radius, and the same after half a turn."""
    nodes = np.exp(_LOG_RADII[:, None] + 1j * np.pi * np.arange(_RING_ANGLES) / _RING_ANGLES)
    table = deflector.at(0, nodes).deflection / nodes
    # Mirrored, the radii too can be taken as periodic.
    table = ndimage.spline_filter(np.vstack([table, table[-2:0:-1]]), 3, complex, "grid-wrap")

    def rays(points: Complexes) -> Complexes:
        row = (np.log(np.maximum(np.abs(points), _NEAREST)) - _LOG_RADII[0]) / _LOG_STEP
        places = row, np.angle(points) * (_RING_ANGLES / np.pi)
        bend = ndimage.map_coordinates(table, places, mode="grid-wrap", prefilter=False)
        return points * (1 - bend.astype(points.dtype))

    return rays


def outer_images(rays: Rays, theta_E: float, source: complex) -> tuple[Complexes, Floats]:
    """The minima and saddles of one nearly isothermal galaxy, and their magnifications.

    Each direction has one radius whose ray passes level with the source, so the search is along
    one curve. That is far quicker than the image finder, which takes any lens.
    """
    radii = np.full(_WAYS.size, theta_E + abs(source))
    for _ in range(4):
        misses = (rays(np.add.outer([0, _NUDGE], radii) * _WAYS) - source) * _WAYS.conj()
        rises = np.maximum((misses[1] - misses[0]).real / _NUDGE, 0.1)
        steps = misses[0].real / rises
        radii = np.maximum(radii - steps, 0.01 * theta_E)
    aside = np.where(np.abs(steps) < 1e-3 * theta_E, misses[0].imag, np.nan)
    at = np.flatnonzero((aside[:-1] * aside[1:] <= 0) & (aside[1:] != 0))
    curve = radii * _WAYS
    images = curve[at] + np.diff(curve)[at] * aside[at] / (aside[at] - aside[at + 1])
    # Wide steps span the corners of the rays' table.
    along = rays(images + 0.01 * np.outer([1, 1j], np.abs(images)))
    along -= rays(images - 0.01 * np.outer([1, 1j], np.abs(images)))
    return images, (0.02 * np.abs(images)) ** 2 / (along[0].conj() * along[1]).imag
