"""Settle the settings that depend on the lens, and refuse those that do not suit it."""

import math
import secrets

from freeform.errors import InputError
from freeform.lens import Lens
from freeform.mass import Grid

_MAP_OVER_IMAGES = 1.2
_USUAL_CHAINS = 4
_MAX_TILE_VALUES = 10**8


def resolve(lens: Lens) -> Lens:
    """The lens with no setting left open, so that its run can be repeated."""
    settings = lens.model
    if settings.prior != "uniform":
        raise InputError(f"prior: {settings.prior} is not supported yet; use uniform")
    if not lens.has_H0 and any(limits.solar_masses for limits in settings.enclosed_mass):
        raise InputError(
            "enclosed_mass: solar_masses needs a distance; fix H0, give a delay, or use mean_kappa"
        )
    images = [image for source in lens.sources for image in source.images]
    reach = max(math.hypot(image.x, image.y) for image in images)
    # If the chains divide the models evenly, the user gets just the number asked for.
    divisors = (n for n in (_USUAL_CHAINS, 5, 6, 7, 8, 3, 2) if settings.models % n == 0)
    defaults: dict[str, float] = {
        "symmetric": all(
            sum(image.parity != "max" for image in source.images) <= 2 for source in lens.sources
        ),
        "chains": next(divisors, _USUAL_CHAINS),
        "seed": secrets.randbelow(2**31),
    }
    if settings.tile is None:
        defaults["radius"] = _MAP_OVER_IMAGES * reach
    lens = lens.with_settings(
        **{key: value for key, value in defaults.items() if getattr(settings, key) is None}
    )
    grid = Grid.of(lens.model)
    if settings.models * len(grid) > _MAX_TILE_VALUES:
        most = _MAX_TILE_VALUES // len(grid)
        raise InputError(f"models: the limit is {most} with {len(grid)} tiles; ask for fewer")
    if grid.radius <= reach:
        key = "radius" if settings.tile is None else "tile"
        raise InputError(
            f"{key}: at rp {settings.rp} the map ends at {grid.radius:.3g} arcsec, but an image "
            f"lies at {reach:.3g}; raise {key}, or leave it out"
        )
    return lens
