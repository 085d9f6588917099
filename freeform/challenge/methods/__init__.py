"""The ways to get H0 from the observer's files."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Method(NamedTuple):
    """`home` is the function, as module.name. It takes the observations of a rung and a Context."""

    home: str
    choices: tuple[str, ...] = ()
    """Those that it reads, besides the cutoff and the seed."""
    defaults: Mapping[str, Any] = {}


_GRID = "rp", "sp"
_CLASSIC = *_GRID, "summary"
METHODS = {
    "freeform": Method("free_form.default", _GRID, {"sp": 1}),
    "freeform-single": Method("free_form.single", _CLASSIC),
    "freeform-fine": Method("free_form.single", _CLASSIC, {"rp": 12, "sp": 5}),
    "freeform-groups": Method("free_form.groups", _CLASSIC),
    "freeform-cleanest": Method("free_form.cleanest", _CLASSIC),
    "freeform-filtered": Method("free_form.filtered", _CLASSIC),
    "sie": Method("sie.run", ("position_error",), {"cutoff": 20}),
    "powerlaw": Method("power_law.run"),
    "bnn": Method("bnn.run", ("weights",)),
    "fermat": Method("fermat.run", ("summary", "average")),
}
