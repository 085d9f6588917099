"""Figures. Each is a function that takes an ensemble and matplotlib axes, and returns the axes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from freeform.plot.arrival_surface import arrival, arrival3d
    from freeform.plot.critical_curves import caustics
    from freeform.plot.distributions import chains, delays, h0, shear
    from freeform.plot.files import save, usual_kind
    from freeform.plot.maps import mass, potential, spread
    from freeform.plot.pixels import source, synthetic
    from freeform.plot.radial import profile

# Names load on first use, so that the command lists the kinds without waiting for matplotlib.
_HOMES = {
    "arrival": "arrival_surface",
    "arrival3d": "arrival_surface",
    "mass": "maps",
    "spread": "maps",
    "potential": "maps",
    "profile": "radial",
    "h0": "distributions",
    "delays": "distributions",
    "shear": "distributions",
    "caustics": "critical_curves",
    "chains": "distributions",
    "synthetic": "pixels",
    "source": "pixels",
    "save": "files",
    "usual_kind": "files",
}
KINDS = tuple(name for name, home in _HOMES.items() if home != "files")
PIXEL_KINDS = tuple(name for name, home in _HOMES.items() if home == "pixels")
"""Those that need a lens with imaging."""
SUFFIXES = (".png", ".pdf", ".svg")
PAGE_SUFFIXES = (".html", ".htm")

__all__ = [
    "KINDS",
    "PAGE_SUFFIXES",
    "PIXEL_KINDS",
    "SUFFIXES",
    "arrival",
    "arrival3d",
    "caustics",
    "chains",
    "delays",
    "h0",
    "mass",
    "potential",
    "profile",
    "save",
    "shear",
    "source",
    "spread",
    "synthetic",
    "usual_kind",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'freeform.plot' has no attribute {name!r}")
    return getattr(importlib.import_module(f"freeform.plot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
