"""Free-form models of strong gravitational lenses, and H0 from their time delays."""

import importlib
from typing import TYPE_CHECKING, Any

from freeform.version import __version__

if TYPE_CHECKING:
    from freeform.constraints import Rows
    from freeform.ensemble import Ensemble
    from freeform.errors import FreeformError, InputError, NoModelError
    from freeform.formats.lens_yaml import read
    from freeform.formats.result import load
    from freeform.inference import model
    from freeform.lens import Delay, Image, Lens, Perturber, Source
    from freeform.mass import Grid
    from freeform.settings import Settings

# Names load on first use, so that reading a file or asking for help does not wait for SciPy.
_HOMES = {
    "constraints": ["Rows"],
    "ensemble": ["Ensemble"],
    "errors": ["FreeformError", "InputError", "NoModelError"],
    "formats.lens_yaml": ["read"],
    "formats.result": ["load"],
    "inference": ["model"],
    "lens": ["Delay", "Image", "Lens", "Perturber", "Source"],
    "mass": ["Grid"],
    "settings": ["Settings"],
}

__all__ = [
    "Delay",
    "Ensemble",
    "FreeformError",
    "Grid",
    "Image",
    "InputError",
    "Lens",
    "NoModelError",
    "Perturber",
    "Rows",
    "Settings",
    "Source",
    "__version__",
    "load",
    "model",
    "read",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"freeform.{home}"), name)
    raise AttributeError(f"module 'freeform' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
