"""The smooth prior's lenses: a power law, times one plus a Gaussian process in ln r and angle."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats, to_nearest
from freeform.lens import Lens
from freeform.mass import Perturbers
from freeform.mass.multipoles import Modes
from freeform.settings import AMPLITUDES, SLOPES, Settings

GALAXY = {"slope": 1.0, "slope_sigma": 0.13}

_GROUP = {"slope": 0.64, "slope_sigma": 0.25}
_GROUP_RADII = (2.5, 5.0)
_TINY_CORE = 1e-3
"""Over the pivot. No image feels it, and it keeps the centre finite."""
_RADIUS_SIGMA = 0.4
"""Of the Einstein radius about the pivot: wide enough to leave it to the images."""
_FADE = 0.25
"""Waves grow as this power of r. They die out in the centre, so finer tiles find no new walls."""
_WAVE_STEP, _WAVE_KNEE = 1.2, 1.5
_SLOPE_STEPS = np.arange(-7, 8) / 2
_BETWEEN_SLOPES = 0.3
"""Of the slope's scatter, this much is a linear tilt, which fills the gaps between the steps."""
_NARROWEST = 0.275
"""Of the scatter. A narrower Gaussian would fall between the steps."""
_SLOW_WAVE = 0.01
_PERTURBER_SLOPE_SIGMA = 0.3
"""A companion may be stripped by tides, and a group is shallower than a galaxy."""


class _Mode(NamedTuple):
    order: int
    tilt: complex
    sigma: Floats | float
    """Of each of its two shapes, for every set of amplitudes."""


class Population:
    """A lens has one of `slopes`, and normal strengths: `means` give or take `units * sigmas`.

    `sigmas` has an axis for each of AMPLITUDES, then one over the `blocks`: the modes' shapes, the
    environment's shear, and the distortions of perturbers whose theta_E are about `spheres`.
    Units are in proportion to the slope, as is 1 - kappa at the Einstein radius. So lenses that
    differ by a mass sheet, which make the same images, are equally likely but for their slopes.
    """

    def __init__(
        self,
        settings: Settings,
        pivot: float,
        edge: float,
        images: int,
        core: float = 0.0,
        spheres: Sequence[float] = (),
        has_arcs: bool = False,
    ) -> None:
        scatter = settings.slope_sigma or 0
        self.slopes = slopes_of(settings)
        self.shares = slope_shares(settings, settings.slope or 1, scatter, has_arcs)
        self.levels = levels_of(settings)
        ellipticity, multipole, shear = np.meshgrid(*self.levels, indexing="ij")

        # The power law itself, the tilt and any core scale as kappa does, not as 1 - kappa.
        own = [
            _Mode(0, 0, _RADIUS_SIGMA),
            _Mode(0, 1j * _SLOW_WAVE, _BETWEEN_SLOPES * scatter / _SLOW_WAVE),
            *([_Mode(0, -2, (core / pivot) ** 2)] if core else []),
        ]
        table = own + _process(settings, images, ellipticity, multipole, has_arcs)
        self.modes = Modes(
            np.array([mode.order for mode in table]),
            np.array([mode.tilt for mode in table], complex),
            pivot,
            max(core, _TINY_CORE * pivot),
            edge,
        )
        ends = np.cumsum([0, self.modes.shapes, 2, 3 * len(spheres)]).tolist()
        self.blocks = [slice(*pair) for pair in itertools.pairwise(ends)]
        distortions = np.outer(
            spheres, [_PERTURBER_SLOPE_SIGMA, *[settings.ellipticity_sigma[1]] * 2]
        )
        pairs = [sigma for sigma in (*(mode.sigma for mode in table), shear) for _ in "xy"]
        self.sigmas: Floats = np.stack(np.broadcast_arrays(*pairs, *distortions.flat), axis=-1)
        # The power law has no imaginary part, and the tilt's real part would repeat it.
        self.sigmas[..., 1:3] = 0
        self.is_angular = np.ones(ends[-1], bool)
        self.is_angular[: ends[1]] = np.repeat(self.modes.orders > 0, 2)

        s = self.slopes[:, None]
        self.means: Floats = np.zeros((s.size, self.sigmas.shape[-1]))
        self.means[:, :1] = (2 - s) / 2
        self.units: Floats = np.tile(s / 2, self.sigmas.shape[-1])
        self.units[:, : 2 * len(own)] = (2 - s) / 2
        self.units[:, :1] *= s
        self.units[:, ends[1] :] = s
        if has_arcs:
            self.units[:, ends[1] - 2], self.sigmas[..., ends[1] - 1] = 1, 0

    @classmethod
    def around(cls, lens: Lens, edge: float) -> Population:
        sizes = lens.ring_radius, edge, lens.all_points.size, _core(lens), _sphere_sizes(lens)
        return cls(lens.model, *sizes, lens.fits_arcs)


def slopes_of(settings: Settings) -> Floats:
    """The power laws that a lens may have; its tilt fills the gaps between them."""
    scatter = settings.slope_sigma or 0
    slopes = (settings.slope or 1) + scatter * (_SLOPE_STEPS if scatter else np.zeros(1))
    return slopes[(slopes >= SLOPES[0]) & (slopes <= SLOPES[1])]


def slope_shares(
    settings: Settings, mean: Floats | float, scatter: Floats | float, has_arcs: bool
) -> Floats:
    """The probabilities of `slopes_of(settings)`, in a population of this mean and scatter."""
    unit = settings.slope_sigma or 1
    elsewhere = (_BETWEEN_SLOPES * unit) ** 2 + has_arcs * (settings.sheet_sigma * mean) ** 2
    variance = np.maximum(scatter**2 - elsewhere, (_NARROWEST * unit) ** 2)
    shares = np.exp(-((slopes_of(settings) - mean) ** 2) / (2 * variance)) + 1e-200
    return shares / shares.sum(axis=-1, keepdims=True)


def levels_of(settings: Settings) -> list[Floats]:
    """The values that each of AMPLITUDES may have."""
    return [_levels(*getattr(settings, key)) for key in AMPLITUDES]


def slopes_for(radius: float) -> dict[str, float]:
    """The default slope and scatter: a galaxy's, then a group's as the Einstein radius grows."""
    return {
        key: round(float(np.interp(radius, _GROUP_RADII, (GALAXY[key], _GROUP[key]))), 3)
        for key in GALAXY
    }


def _process(
    settings: Settings, images: int, ellipticity: Floats, multipole: Floats, has_arcs: bool
) -> list[_Mode]:
    """More images resolve more detail, so they get more orders and shorter waves."""
    highest = max(4, math.ceil(1.4 * math.sqrt(images)))
    count = max(2 + has_arcs, math.ceil(math.sqrt(images) - 0.5))
    waves = _WAVE_STEP * (np.arange(count) + 0.5)
    # The spectrum of a Matern 3/2 process.
    parts = 1 / (1 + (waves / _WAVE_KNEE) ** 2)
    parts /= np.linalg.norm(parts)
    # An ellipse has an m = 4 part of 3/4 the square of its m = 2.
    table = [_Mode(2, 0, ellipticity), _Mode(4, 0, 1.5 * ellipticity**2)]
    steady: dict[int, Floats | float] = {
        0: settings.radial_sigma,
        2: settings.twist_sigma * ellipticity,
    }
    for order in range(0, highest + 1, 2 if settings.symmetric else 1):
        sigma = np.hypot(steady.get(order, 0), multipole * (4 / max(order, 4)) ** 2)
        # A wave winds either way round, except where it does not wind.
        signs = (1, -1) if order else (1,)
        table += [
            _Mode(order, _FADE + 1j * sign * wave, sigma * part / math.sqrt(len(signs)))
            for wave, part in zip(waves, parts, strict=True)
            for sign in signs
        ]
    if has_arcs:
        # Arcs feel an ellipse's finer orders too. The last mode is nearly a uniform sheet.
        table += [_Mode(6, 0, 4 * ellipticity**3), _Mode(8, 0, 12 * ellipticity**4)]
        table.append(_Mode(0, settings.slope or 1, settings.sheet_sigma))
    return table


def _levels(low: float, high: float) -> Floats:
    """The middles of equal steps in the logarithm, each a factor of 2 at most."""
    count = max(1, math.ceil(math.log2(high / low)))
    return low * (high / low) ** ((np.arange(count) + 0.5) / count)


def _sphere_sizes(lens: Lens) -> list[float]:
    """A typical theta_E for each isothermal perturber, and 0 for a point."""
    reaches = to_nearest(Perturbers(lens.perturbers).centres, lens.all_points)
    return [
        min(sum(body.theta_E) / 2, reach) * (body.kind == "sis")
        for body, reach in zip(lens.perturbers, reaches, strict=True)
    ]


def _core(lens: Lens) -> float:
    """0, unless a maximum is seen. Then about the core that puts it there, in arcsec."""
    cores = []
    for source in lens.sources:
        outer, central = source.points[source.is_outer], source.points[~source.is_outer]
        if not central.size or outer.size < 2:
            continue
        # The source of an isothermal sphere in a shear, which a double leaves near 0.
        ones, slope = np.ones(outer.size), lens.model.slope or 1
        shapes = [ones, 1j * ones, outer / np.abs(outer), outer.conj() / 10, 1j * outer.conj() / 10]
        x, y, radius, *_ = np.linalg.lstsq(np.array(shapes).view(float).T, outer.view(float))[0]
        inner = min(central, key=abs)
        r, deflection = abs(inner / radius), max(slope * abs((inner - x - 1j * y) / radius), 0.01)
        cores.append(abs(radius) * np.sqrt(max((r / deflection) ** (2 / slope) - r**2, r**2 / 4)))
    return min(max(cores, default=0.0), lens.ring_radius)
