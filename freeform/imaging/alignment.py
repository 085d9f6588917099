"""Lay a lens file's coordinates on its frame, by the quasar images that both show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes
from freeform.cutout import Cutout
from freeform.imaging.foreground import Foreground
from freeform.imaging.peaks import sharpened
from freeform.imaging.registration import Registration
from freeform.imaging.source import Sightlines
from freeform.imaging.window import Window, radius_for
from freeform.lens import Lens
from freeform.mass import Perturbers

_SEARCH = 0.6
"""How far off the frame's stated centre may be, over the ring's radius."""
_NEAR_EDGE = 1.1
"""A perturber gets light of its own within this many of the window's radii."""


class Aligned(NamedTuple):
    sightlines: Sightlines
    foreground: Foreground
    unseen: list[str]
    """The images at which the frame shows no point source. They may be masked, or have faded."""


def aligned(lens: Lens, most_pixels: int) -> Aligned:
    """Of a lens that has a cutout, for its first source."""
    source, ring = lens.sources[0], lens.ring_radius
    assert lens.cutout is not None
    images = source.points[source.is_outer]
    window = Window(_recentred(lens.cutout, images, ring), radius_for(images, ring), most_pixels)
    bodies = Perturbers(lens.perturbers).centres
    galaxies = np.append(0j, bodies[np.abs(bodies) < _NEAR_EDGE * window.radius])
    foreground = Foreground.guess(window, images, galaxies).settled()
    registration = Registration(foreground, images)
    names = [image.name for image in source.images if image.parity != "max"]
    return Aligned(
        Sightlines(window, images, ring, registration.listed),
        foreground,
        [name for name, is_seen in zip(names, registration.seen, strict=True) if not is_seen],
    )


def _recentred(cutout: Cutout, images: Complexes, ring: float) -> Cutout:
    """With its centre moved by whole pixels, if that puts the images on clear peaks."""
    peaks = (
        sharpened(cutout.image, cutout.psf.fwhm) / ndimage.maximum_filter(cutout.noise, 3) ** 0.5
    )
    reach = int(_SEARCH * ring / cutout.pixel_scale)
    steps = np.arange(-reach, reach + 1)
    moves = (steps + 1j * steps[:, None]).ravel()
    places = cutout.pixels(images) + moves[:, None]
    heights = np.sort(ndimage.map_coordinates(peaks, [places.imag, places.real], order=1))
    # One image of a quad may be masked, or have faded.
    faintest = heights[:, int(images.size > 3)]
    best, stated = faintest.argmax(), moves.size // 2
    noise = np.median(cutout.noise[np.isfinite(cutout.noise)]) ** 0.5
    if faintest[best] < max(1.3 * faintest[stated], noise):
        return cutout
    centre = complex(*cutout.centre) + moves[best]
    return replace(cutout, centre=(centre.real, centre.imag))
