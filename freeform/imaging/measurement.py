"""Measure a lensed quasar in a frame: its images, its galaxy, and how well they are placed."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from freeform.arrays import Complexes, Floats, to_nearest
from freeform.cutout import Cutout
from freeform.imaging import search
from freeform.imaging.foreground import Foreground, Solution
from freeform.imaging.linear import Block, Normal
from freeform.imaging.noise import bad_pixels
from freeform.lens import Image
from freeform.ordering.by_position import arrivals

_LEAST_ERROR = 0.008, 0.01
"""Of an image's place and of the galaxy's, over the FWHM: what no PSF and no ellipse can fix."""
_DRIFT = 0.25, 0.5
"""For the same two: the share of what modelling clumps and the PSF changed that counts as error."""
_WORTH_NAMING = 0.02
"""Of another source, over the faintest image."""
_RIVAL = 0.3
_POOR_FIT = 16
_MOST_CHANGE = 2
"""Of a flux ratio, between the two fits."""
_MOST_NAMED = 5


@dataclass(frozen=True)
class Galaxy:
    """Of its light within the fitted disc."""

    flux: float
    r_eff: float
    """In arcsec: the circle with the area of the ellipse that holds half of the light."""
    axis_ratio: float
    position_angle: float
    """Of the major axis, in degrees east of north."""


@dataclass(frozen=True)
class OtherSource:
    """A companion, a star or a clump of the host."""

    x: float
    y: float
    flux: float


@dataclass(frozen=True)
class Measurement:
    """Places are in arcsec from the galaxy, and fluxes in the frame's units."""

    images: tuple[Image, ...]
    """In their likely order of arrival."""
    fluxes: tuple[float, ...]
    position_sigma: float
    centre_sigma: float
    centre: tuple[float, float]
    """The galaxy's zero-based (column, row)."""
    galaxy: Galaxy
    others: tuple[OtherSource, ...]
    warnings: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        """As plain data."""
        data = asdict(self)
        pairs = zip(data["images"], data.pop("fluxes"), strict=True)
        return data | {"images": [image | {"flux": flux} for image, flux in pairs]}

    def lines(self) -> list[str]:
        """What a lens file has no key for."""
        galaxy, pairs = self.galaxy, zip(self.images, self.fluxes, strict=True)
        return [
            "Fluxes: " + ", ".join(f"{image.name} {flux:.4g}" for image, flux in pairs),
            f"Galaxy: flux {galaxy.flux:.3g}, half-light radius {galaxy.r_eff:.2f} arcsec, axis "
            f"ratio {galaxy.axis_ratio:.2f}, {galaxy.position_angle:.0f} degrees east of north",
            *(f"Another source: x {s.x:.3f}, y {s.y:.3f}, flux {s.flux:.3g}" for s in self.others),
        ]


def without_bad_pixels(cutout: Cutout) -> tuple[Cutout, Complexes]:
    """And each one's column + i row."""
    is_bad = bad_pixels(cutout)
    image, noise = np.where(is_bad, 0, cutout.image), np.where(is_bad, np.inf, cutout.noise)
    rows, columns = np.nonzero(is_bad)
    return replace(cutout, image=image, noise=noise), columns + 1j * rows


def measured(found: search.Found, bad: Complexes) -> Measurement:
    """`bad` are the pixels that were left out without the user's asking."""
    cutout = found.cutout
    window = search.window_for(cutout, found.images)
    fwhm = window.fwhm * window.pixel_scale
    is_other = (np.abs(found.others) < window.radius) & (
        to_nearest(found.others, found.images) > 1.5 * fwhm
    )
    is_other &= found.other_fluxes > _WORTH_NAMING * found.faintest
    others = found.others[is_other]
    rough = Foreground.guess(
        window, np.append(found.images, others), np.zeros(1, complex)
    ).solution()
    fit = rough.foreground.solution(rough)
    lights, count = fit.foreground, found.images.size
    if np.any(lights.fluxes[:count] <= 0):
        raise search.no_lens("on a closer fit, one of its images is no point source")
    centre = window.to_sky(lights.galaxies)[0]
    points = window.to_sky(lights.quasars) - centre
    order, close = arrivals(points[:count])
    images = tuple(
        Image("ABCD"[at], *_xy(points[own], 4), "min" if at < count // 2 else "saddle")
        for at, own in enumerate(order)
    )
    fluxes = tuple(_steady(lights.fluxes[order], rough.foreground.fluxes[order]).tolist())
    rest = zip(points[count:], lights.fluxes[count:].tolist(), strict=True)
    named = [
        OtherSource(*_xy(at, 3), flux) for at, flux in rest if flux > _WORTH_NAMING * min(fluxes)
    ]
    near = bad[np.abs(cutout.sky(bad)) < window.radius]
    return Measurement(
        images,
        fluxes,
        *_errors(fit, rough.foreground, count),
        _xy(cutout.pixels(centre), 3),
        _galaxy(lights),
        tuple(sorted(named, key=lambda source: -source.flux)),
        tuple(_warnings(images, close, found, near)),
    )


def _steady(fine: Floats, rough: Floats) -> Floats:
    """The finer fit's fluxes, unless a poor PSF has let its clumps take a quasar's light."""
    changes = rough / fine
    return rough if 0 < _MOST_CHANGE * changes.min() < changes.max() else fine


def _xy(point: Any, digits: int) -> tuple[float, float]:
    return round(float(point.real), digits), round(float(point.imag), digits)


def _errors(fit: Solution, rough: Foreground, count: int) -> tuple[float, float]:
    """Of each coordinate, in arcsec: for the worst image, and for the galaxy."""
    lights, window, blocks = fit.foreground, fit.foreground.window, dict(fit.blocks)
    moves, steps = blocks.pop("moves").columns[: 2 * count], blocks["steps"].columns[:2]
    blocks["steps"] = Block(blocks["steps"].columns[2:], 1.0)
    normal = Normal(blocks, window.data, fit.sigma)
    normal.solve()
    information = (
        normal.products(np.vstack([moves, steps])) + np.eye(2 * count + 2) / window.fwhm**2
    )
    variances = np.linalg.inv(information).diagonal().reshape(-1, 2).mean(axis=1)
    drifts = np.append((lights.quasars - rough.quasars)[:count], lights.galaxies - rough.galaxies)
    variances = variances + np.abs(np.repeat(_DRIFT, [count, 1]) * drifts) ** 2 / 2
    worst = np.array([variances[:-1].max(), variances[-1]])
    errors = np.sqrt(worst + (window.fwhm * np.array(_LEAST_ERROR)) ** 2) * window.pixel_scale
    return float(f"{errors[0]:.2g}"), float(f"{errors[1]:.2g}")


def _galaxy(lights: Foreground) -> Galaxy:
    window, shape = lights.window, lights.shapes[0]
    profile, variances = lights.profiles[0].clip(0), lights.parts(0) ** 2 + 1e-6

    def within(radius: float) -> float:
        return float(profile @ -np.expm1(-(radius**2) / (2 * variances)))

    flux = within(window.side / 2)
    half = optimize.brentq(lambda radius: within(radius) - flux / 2, 0, window.side / 2)
    start, end = window.to_sky(np.array([0, np.exp(0.5j * np.angle(shape))]))
    angle = math.degrees(np.angle((end - start) / 1j)) % 180
    ratio = float((1 - abs(shape)) / (1 + abs(shape)))
    return Galaxy(flux, half * window.pixel_scale, ratio, angle)


def _warnings(
    images: tuple[Image, ...], close: list[tuple[int, int]], found: search.Found, bad: Complexes
) -> list[str]:
    warnings = []
    for first, second in close:
        one, other = images[first], images[second]
        swap = "their lines" if one.parity == other.parity else "their lines and their parities"
        warnings.append(
            f"{one.name} and {other.name} may arrive in either order, and models must obey the "
            f"order given. If a delay has {other.name} first, swap {swap}."
        )
    if found.chi2 > _POOR_FIT:
        warnings.append("A simple lens fits these images poorly: check them, and their order.")
    if np.any(found.other_fluxes > _RIVAL * found.faintest):
        warnings.append("Another compact source rivals the faintest image: check which is which.")
    if bad.size:
        listed = ", ".join(f"({at.real:.0f}, {at.imag:.0f})" for at in bad[:_MOST_NAMED])
        more = f" and {bad.size - _MOST_NAMED} more" * (bad.size > _MOST_NAMED)
        warnings.append(f"Left out as bad, at (column, row): {listed}{more}.")
    return warnings
