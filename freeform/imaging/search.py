"""Find a lens in a frame: a galaxy, and two or four point sources that it could make of one."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freeform.arrays import Complexes, Flags, Floats, Integers, to_nearest
from freeform.cutout import Cutout
from freeform.errors import ExplainedError
from freeform.imaging import image_sets, peaks
from freeform.imaging.foreground import Foreground, Solution
from freeform.imaging.window import Window, radius_for

_REACH = 6.0
"""Images are sought within this many arcsec of a galaxy."""
_USUAL_RING, _RING_SCATTER = 1.2, 0.8
"""In arcsec, and in the logarithm."""
_MOST_PEAKS, _MOST_GALAXIES, _TRIED, _MOST_POINTS = 2000, 300, 3, 10
_ROUNDS = 2
_WORST = {2: 16, 4: 36}
"""The chi^2 beyond which points are no images; four times this if the user gives their number."""
_QUAD_ODDS, _FLUX_ODDS = 9, 3
"""Four points seldom fit by chance, and the quasar's images outshine those of its host's clumps."""
_DISTURBED = 12
"""The chi^2 that it costs to suppose a companion, which doubles every deviation."""
_LEFT_OVER, _MINOR, _NEAR = 3, 0.25, 2.5
"""The odds against a point source that is no image, unless it has less than this share of the
faintest one's flux, or is this many times as far out as they are."""
_POINTLIKE = 3
"""A peak this many times as high as the light beneath it is no clump."""
_GALAXY_ODDS, _OUTSHONE = 2, 1.5
_FAINTEST = 0.01
"""Of a point source that is worth fitting, over the brightest."""
_STANDS_OUT = 0.15, 0.7
"""The least height of each image, and of one, over the other light beneath it."""
_RESOLVED = 0.6
"""The least share of a galaxy's light, within a few FWHM, that is not in a point."""
_GALAXY_SEEN = 10
"""The least signal over noise of its core."""
_DIMMEST = 0.015
"""Points with less than this share of the galaxy's light are more likely cosmic rays or knots."""
_FEWEST_PIXELS, _USUAL_PIXELS, _MOST_PIXELS = 100, 9000, 30_000
_WELL_SAMPLED = 2.5
"""The FWHM, in pixels, to which finer frames are binned."""


class Found(NamedTuple):
    """`cutout` is centred on the galaxy, and places are on its sky."""

    cutout: Cutout
    images: Complexes
    others: Complexes
    other_fluxes: Floats
    faintest: float
    """The least of the images' fluxes."""
    chi2: float
    score: float


class _Choice(NamedTuple):
    which: Integers
    chi2: float
    score: float


def find(cutout: Cutout, count: int | None, is_centred: bool) -> Found:
    """With `count` images if that is given, and at the cutout's centre if it `is_centred`."""
    psf, frame = cutout.psf, (cutout.image, cutout.noise)
    points = peaks.compact(*frame, psf.kernel, psf.fwhm, _MOST_PEAKS)
    if not points.places.size:
        raise no_lens("nothing compact stands above the noise; check the image, noise and mask")
    galaxies, heights = peaks.broad(*frame, psf, points, _MOST_GALAXIES)
    if is_centred:
        stated = complex(*cutout.centre)
        near = galaxies[np.abs(galaxies - stated) < 2 * psf.fwhm + 2]
        galaxies = np.append(near[:1], stated)
        heights = np.ones(galaxies.size)
    if not galaxies.size:
        raise no_lens("there is no galaxy; if it is faint, give its place with --centre")
    views = [_View.of(cutout, galaxy, points, count) for galaxy in galaxies]
    odds = _GALAXY_ODDS * np.log(heights)
    hopes = odds + [view.score for view in views]
    best: Found | None = None
    score, brightest, causes = -np.inf, 0.0, []
    # The brightest is always tried, since its glare may hide an image from the first look.
    for at in [0, *(1 + np.argsort(-hopes[1:])[: _TRIED - 1])]:
        if at and hopes[at] <= score and not (is_centred and best is None):
            break
        outcome = views[at].examined(count)
        if isinstance(outcome, str):
            causes.append(outcome)
            continue
        # A clump of the host can pass for a double's lens, but the true one then outshines it.
        is_faint_double = outcome.images.size == 2 and brightest > _OUTSHONE * heights[at]
        is_clump = is_faint_double and _encloses(best, galaxies[at : at + 1])
        if outcome.score + odds[at] > score and not is_clump:
            best, score, brightest = outcome, outcome.score + odds[at], heights[at]
    if best is None:
        raise no_lens(causes[0])
    return best


def _encloses(found: Found | None, pixels: Complexes) -> bool:
    return bool(found and np.all(np.abs(found.cutout.sky(pixels)) < np.abs(found.images).max()))


def window_for(cutout: Cutout, images: Complexes, most: int = _MOST_PIXELS) -> Window:
    """A wide lens gives up its outskirts before its pixels are binned."""
    scale, fwhm = cutout.pixel_scale, cutout.psf.fwhm
    binning = max(int(fwhm / _WELL_SAMPLED), 1)
    usual = math.sqrt(_USUAL_PIXELS / math.pi) * binning * scale
    radius = min(radius_for(images, float(np.abs(images).mean())), usual)
    radius = max(radius, float(np.abs(images).max()) + 4 * fwhm * scale)
    return Window(cutout, radius, min(most, int(math.pi * (radius / scale / binning) ** 2) + 1))


class _View(NamedTuple):
    """The peaks round one galaxy, and those that look most like its images."""

    cutout: Cutout
    points: Complexes
    fluxes: Floats
    choice: _Choice | None

    @classmethod
    def of(cls, cutout: Cutout, galaxy: complex, seen: peaks.Peaks, count: int | None) -> _View:
        fwhm, gaps = cutout.psf.fwhm, np.abs(seen.places - galaxy)
        if gaps.min() < 0.7 * fwhm:
            galaxy = seen.places[gaps.argmin()]
        cutout = replace(cutout, centre=(galaxy.real, galaxy.imag))
        near = np.flatnonzero((gaps >= 0.7 * fwhm) & (gaps < _REACH / cutout.pixel_scale))
        near = near[seen.fluxes[near] > _FAINTEST * seen.fluxes[near].max(initial=0)][:_MOST_POINTS]
        points, fluxes = cutout.sky(seen.places[near]), seen.fluxes[near]
        return cls(cutout, points, fluxes, _chosen(points, fluxes, np.ones(near.size), count))

    @property
    def score(self) -> float:
        return self.choice.score if self.choice else -np.inf

    def examined(self, count: int | None) -> Found | str:
        """By a fit of the light; or why it is no lens."""
        cutout, points = self.cutout, self.points
        where = f"the source at (column, row) = ({cutout.centre[0]:.0f}, {cutout.centre[1]:.0f})"
        if not points.size:
            return f"{where} has no point source within {_REACH:g} arcsec"
        spanned = points[self.choice.which] if self.choice else points[:1]
        # The first look may have paired an inner image with the galaxy's own cusp.
        spanned = np.append(spanned, points[:2][np.abs(points[:2]) < _REACH * 2 / 3])
        window = window_for(cutout, spanned, 2 * _USUAL_PIXELS)
        if window.data.size < _FEWEST_PIXELS:
            return f"{where} has too few pixels round it that are not masked"
        fit = _with_hidden_points(window, points[np.abs(points) < window.radius])
        lights = fit.foreground
        if not _is_resolved(lights):
            return f"{where} is a star or is too faint, and no galaxy lies among the point sources"
        heights = _heights(fit)
        kept = lights.seen & (heights > _STANDS_OUT[0]) & _are_apart(lights)
        centre = cutout.pixels(window.to_sky(lights.galaxies))[0]
        points = window.to_sky(lights.quasars[kept]) - window.to_sky(lights.galaxies)
        fluxes, heights = lights.fluxes[kept], heights[kept]
        choice = _chosen(points, fluxes, heights, count)
        if choice is None or heights[choice.which].max() < _STANDS_OUT[1]:
            clear = np.count_nonzero(heights > _STANDS_OUT[1])
            wanted = count or "2 or 4"
            return f"{where} has {clear} clear point sources, and no {wanted} lie as images would"
        if not count and fluxes[choice.which].sum() < _DIMMEST * lights.light.sum():
            return f"{where} has only very faint point sources; if they are images, give --images"
        rest = np.delete(np.arange(points.size), choice.which)
        rest = rest[heights[rest] > _STANDS_OUT[1]]
        centred = replace(cutout, centre=(float(centre.real), float(centre.imag)))
        images, faintest = points[choice.which], float(fluxes[choice.which].min())
        return Found(centred, images, points[rest], fluxes[rest], faintest, *choice[1:])


def _with_hidden_points(window: Window, points: Complexes) -> Solution:
    """Fit, then add what the galaxy or a close neighbour had hidden."""
    galaxy = np.zeros(1, complex)
    star = window.psf(window.places - window.side // 2 * (1 + 1j))
    for round_ in range(_ROUNDS + 2):
        fit = Foreground.guess(window, points, galaxy).solution()
        lights = fit.foreground
        kept, noise = lights.seen & _are_apart(lights), window.spread(lights.sigma(0.05), np.inf)
        more = peaks.compact(window.spread(fit.left), noise, star, window.fwhm, _MOST_POINTS)
        known = np.append(lights.quasars[kept], lights.galaxies)
        is_new = to_nearest(more.places, known) > 0.7 * window.fwhm
        # Only what could be an image, or rival one.
        is_new &= more.fluxes > 0.3 * np.sort(np.append(lights.fluxes[kept], [0, 0]))[-2]
        is_new &= more.fluxes > 2 * _FAINTEST * lights.fluxes.max()
        is_new &= round_ < _ROUNDS
        if not is_new.any() and (_are_apart(lights).all() or not kept.any()):
            break
        points = window.to_sky(np.append(lights.quasars[kept], more.places[is_new][:2]))
        galaxy = window.to_sky(lights.galaxies)
    return fit


def _are_apart(lights: Foreground) -> Flags:
    """False where a point has slid on to a brighter one, or on to the galaxy's centre."""
    limit = 0.6 * lights.window.fwhm
    is_close = np.abs(lights.quasars[:, None] - lights.quasars) < limit
    is_outshone = (is_close & (lights.fluxes[:, None] < lights.fluxes)).any(axis=1)
    return ~is_outshone & (np.abs(lights.quasars - lights.galaxies[0]) > limit)


def _heights(fit: Solution) -> Floats:
    """Of each point source, over the galaxy and the arcs beneath it."""
    lights, window = fit.foreground, fit.foreground.window
    offsets = window.places[window.used] - lights.quasars[:, None]
    cores = window.psf(offsets) * (np.abs(offsets) < max(window.fwhm / 2, 1))
    beneath = cores @ (lights.light + np.abs(fit.left) + window.sigma)
    return lights.fluxes * np.sum(cores**2, axis=1) / np.maximum(beneath, 1e-300)


def _is_resolved(lights: Foreground) -> bool:
    widths, profile = lights.parts(0) / lights.window.fwhm, lights.profiles[0]
    inner = profile / (1 + (widths / 3) ** 2)
    window = lights.window
    core = np.abs(window.places[window.used] - lights.galaxies[0]) < window.fwhm
    is_seen = np.linalg.norm((lights.light / lights.sigma(0.1))[core]) > _GALAXY_SEEN
    return bool(is_seen and inner[widths > 0.3].sum() > _RESOLVED * inner.sum())


def _chosen(
    points: Complexes, fluxes: Floats, heights: Floats, count: int | None
) -> _Choice | None:
    choices: list[_Choice] = []
    for size in [count] if count else _WORST:
        if points.size >= size:
            sets = np.array(list(itertools.combinations(range(points.size), size)))
            chi2 = image_sets.chi2(points[sets], fluxes[sets])
            # Clumps must not be excused in this way.
            are_points = heights[sets].min(axis=1) > _POINTLIKE / 2
            cost = np.minimum(chi2, np.where(are_points, chi2 / 4 + _DISTURBED, np.inf))
            rings = np.log(np.abs(points[sets]).mean(axis=1) / _USUAL_RING) / _RING_SCATTER
            scores = _FLUX_ODDS * np.log(fluxes[sets].sum(axis=1)) - (cost + rings**2) / 2
            scores += _QUAD_ODDS * (size == 4)
            rivals = np.log1p((fluxes / (_MINOR * fluxes[sets].min(axis=1)[:, None])) ** 2)
            rivals *= np.abs(points) < _NEAR * np.abs(points[sets]).max(axis=1)[:, None]
            np.put_along_axis(rivals, sets, 0, axis=1)
            scores -= _LEFT_OVER * rivals @ np.minimum(heights / _POINTLIKE, 1)
            # Images surround their lens, or very nearly.
            angles = np.sort(np.angle(points[sets]))
            widest = np.diff(angles, append=angles[:, :1] + 2 * np.pi).max(axis=1)
            fits = (cost < _WORST[size] * (4 if count else 1)) & (widest < 1.45 * np.pi)
            choices += map(
                _Choice, sets[fits], chi2[fits].tolist(), scores[fits].tolist(), strict=True
            )
    return max(choices, key=lambda choice: choice.score, default=None)


def no_lens(cause: str) -> ExplainedError:
    return ExplainedError(advice=f"no lensed quasar was found: {cause}")
