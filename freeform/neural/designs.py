"""What each network takes in and gives out, and how large it is."""

from typing import NamedTuple

from freeform.frame import BANDS

KINDS = "star", "galaxy", "lens", "empty", "saturated", "strange"
"""Every network says which of these it sees. The last three are what it must not answer for."""
LENS = KINDS.index("lens")
COMPONENTS = 2
SPINS = {
    "theta_E": 0,
    "slope": 0,
    "r_eff": 0,
    "centre": 1,
    "source": 1,
    "ellipticity": 2,
    "shear": 2,
}
"""How many times each quantity turns when the frame turns once. Those that turn are pairs."""


class Design(NamedTuple):
    pixel: float
    """Of the grid on which it sees a frame, in arcsec."""
    bands: int
    targets: tuple[str, ...]
    """The quantities of a lens over which it gives a mixture of Gaussians."""
    widths: tuple[int, ...]
    """The channels at 32, 16, 8 and 4 pixels across, and the units of the last layers."""
    fit_weight: float
    """Of the targets in the loss, beside the kind."""
    examples: int
    epochs: int

    @property
    def places(self) -> dict[str, slice]:
        """Of each target in the vector."""
        places, start = {}, 0
        for name in self.targets:
            places[name] = slice(start, start := start + 1 + bool(SPINS[name]))
        return places

    @property
    def size(self) -> int:
        return self.places[self.targets[-1]].stop


_SIE = "ellipticity", "shear", "centre", "source"
"""In the order of `mass.sheared`; the source is counted from the centre."""
DESIGNS = {
    "find": Design(0.125, 1, ("centre",), (16, 32, 48, 64, 128), 0.01, 260_000, 14),
    "estimate": Design(
        0.168, len(BANDS), ("theta_E", *_SIE), (16, 32, 48, 64, 160), 0.25, 160_000, 17
    ),
    "bnn": Design(
        0.08, 1, ("theta_E", "slope", *_SIE, "r_eff"), (16, 32, 48, 64, 160), 0.4, 110_000, 16
    ),
}
