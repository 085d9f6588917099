"""One lensed quasar as it really is."""

from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.cosmology import Distances
from freeform.errors import InputError
from freeform.simulate.galaxies import CutNormal
from freeform.simulate.rungs import lenses
from freeform.simulate.rungs.configurations import central_images, place_quasar
from freeform.simulate.rungs.dispersion import dispersion
from freeform.simulate.rungs.hosts import draw_host
from freeform.simulate.rungs.mass_map import MassMap
from freeform.simulate.rungs.plan import OM, Plan
from freeform.simulate.rungs.rendering import Sky
from freeform.simulate.rungs.rules import CONFIGURATIONS, KAPPA_EXT_SIGMA
from freeform.simulate.rungs.stamps import Stamp
from freeform.simulate.truth import TrueImages

BRIGHT_CENTRE = 0.005
"""A central image more magnified than this shows above the lens galaxy's photon noise."""

_Z_LENS = CutNormal(0.5, 0.25, 0.13, 1.05)
_Z_SOURCE = CutNormal(2.05, 0.37, 1.5, 3.0)
_QUASAR_OVER_HOST = 0.8, 1.25
_MOST_MAGNIFIED = 30
_MOST_MAGNIFIED_BY_MAP = 100
"""A galaxy that is too round can be drawn again, but a map cannot."""
_MOST_TURNS_OF_MAP, _ZOOMS = 9, (0.25, 1, 0.5)
"""A satellite stretches the caustic, and then few sources would fall where the usual quads are."""


class System(NamedTuple):
    configuration: str
    distances: Distances
    kappa_ext: float
    galaxy: lenses.LensGalaxy
    source: complex
    quasar_flux: float
    host: dict[str, Any]
    images: TrueImages
    days: Floats
    """After the first image."""
    dispersion: float
    sky: Sky
    """Its quasars are `images`, and then any central ones."""

    @property
    def central_magnification(self) -> float:
        return float(self.sky.quasar_fluxes[self.days.size :].sum()) / self.quasar_flux


def draw_system(
    rng: np.random.Generator,
    plan: Plan,
    number: int,
    stamp: Stamp | None = None,
    mass_map: MassMap | None = None,
) -> System:
    """The lens with this number, counted from 1."""
    configuration = CONFIGURATIONS[(number - 1) % len(CONFIGURATIONS)]
    distances = Distances(round(_Z_LENS.draw(rng), 3), round(_Z_SOURCE.draw(rng), 3), OM)
    kappa_ext = rng.normal(0, KAPPA_EXT_SIGMA) if plan.rung else 0.0
    galaxy, source, images = _lens_and_source(rng, plan, configuration, mass_map)
    host, host_data = draw_host(rng, source, plan.rung == 0, stamp)
    quasar_flux = host_data["flux"] * rng.uniform(*_QUASAR_OVER_HOST)

    central, faint = central_images(galaxy.deflector, galaxy.mass["theta_E"], source)
    fluxes = quasar_flux * np.abs(np.append(images.magnification, faint))
    sky = Sky(galaxy.shine, host, galaxy.rays, np.append(images.position, central), fluxes)
    # A sheet leaves the frame as it is, if the galaxy's own mass is less by this factor.
    rest = 1 - kappa_ext
    days = rest * (images.fermat - images.fermat[0]) * distances.delay_scale / plan.true_H0
    speed = dispersion(galaxy.deflector, galaxy.light["r_eff"], galaxy.light["index"], distances)
    return System(
        configuration,
        distances,
        kappa_ext,
        galaxy,
        source,
        quasar_flux,
        host_data,
        images,
        days,
        speed * rest**0.5,
        sky,
    )


def _lens_and_source(
    rng: np.random.Generator, plan: Plan, configuration: str, mass_map: MassMap | None
) -> tuple[lenses.LensGalaxy, complex, TrueImages]:
    tries, limit = 0, _MOST_MAGNIFIED_BY_MAP if mass_map else _MOST_MAGNIFIED
    while not mass_map or (tries := tries + 1) <= _MOST_TURNS_OF_MAP:
        if plan.rung < 3:
            is_isothermal = plan.profile == "isothermal"
            galaxy = lenses.power_law(rng, configuration == "double", is_isothermal, plan.rung > 0)
        else:
            galaxy = lenses.mapped(rng, mass_map) if mass_map else lenses.twisted(rng)
        theta_E = galaxy.mass["theta_E"]
        zoom = _ZOOMS[tries % len(_ZOOMS)] if mass_map else 1
        if placed := place_quasar(rng, galaxy.deflector, theta_E, configuration, limit, zoom):
            return galaxy, *placed
    raise InputError(
        f"kappa_maps: {mass_map.name} makes no {configuration} whose images are well apart. A map "
        "that is nearly round or flat makes rings, and one that is noisy makes too many images."
    )
