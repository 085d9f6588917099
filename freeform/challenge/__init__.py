"""The Time Delay Lens Modelling Challenge: make a rung, run a method, score it, combine entries."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from freeform.challenge.combining import combine
    from freeform.challenge.making import make
    from freeform.challenge.running import run
    from freeform.challenge.scoring import score
    from freeform.challenge.tabulating import table
    from freeform.formats.entry import Entry, Estimate

# Names load on first use, so that scoring does not wait for the methods.
_HOMES = {
    "Entry": "formats.entry",
    "Estimate": "formats.entry",
    "combine": "challenge.combining",
    "make": "challenge.making",
    "run": "challenge.running",
    "score": "challenge.scoring",
    "table": "challenge.tabulating",
}

__all__ = ["Entry", "Estimate", "combine", "make", "run", "score", "table"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'freeform.challenge' has no attribute {name!r}")
    return getattr(importlib.import_module(f"freeform.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
