"""A network's learning curve, and a contact sheet of its candidates."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from freeform.arrays import Floats
from freeform.plot import style

_COLUMNS, _PANEL_INCHES, _NAME_LETTERS = 8, 1.5, 24
_BAR = 2
"""In arcsec."""


class Tile(NamedTuple):
    name: str
    verdict: str
    stamp: Floats


def learning_curve(card: Mapping[str, Any], figure: Figure) -> None:
    figure.set_size_inches(style.WIDE)
    ax, epochs = figure.add_subplot(), np.arange(len(card["curve"])) + 1
    for key, colour in (("training", style.BLUE), ("validation", style.VERMILION)):
        losses = [epoch[f"{key}_loss"] for epoch in card["curve"]]
        ax.plot(epochs, losses, "o-", color=colour, markersize=4, label=key)
    ax.axvline(card["best_epoch"], color=style.GREY, linestyle=":", label="kept")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    title = f"{card['network']}: {card['recipe']['examples']:,} examples"
    ax.set(xlabel="Epoch", ylabel="Loss (negative log likelihood)", title=title)
    ax.legend(frameon=False)


def contact_sheet(tiles: Sequence[Tile], width: float, figure: Figure) -> None:
    """Each stamp is `width` arcsec across, and lies as in its frame."""
    columns = min(len(tiles), _COLUMNS)
    rows = math.ceil(len(tiles) / columns)
    figure.set_layout_engine("none")
    figure.set_size_inches(columns * _PANEL_INCHES, rows * _PANEL_INCHES * 1.22)
    for at, tile in enumerate(tiles):
        row, column = divmod(at, columns)
        ax = figure.add_axes((column / columns, 1 - (row + 1) / rows, 0.97 / columns, 0.8 / rows))
        ax.imshow(tile.stamp, "gray", origin="lower", extent=(0, width, 0, width))
        ax.set_axis_off()
        name = "".join(c if c.isprintable() else "?" for c in tile.name.replace(os.sep, "/"))
        name = name if len(name) <= _NAME_LETTERS else "…" + name[1 - _NAME_LETTERS :]
        text = f"{name}\n{tile.verdict}"
        ax.set_title(text, fontsize=7, pad=2, y=1, **style.as_typed(text))
        if not at:
            ax.plot([0.4, 0.4 + _BAR], [0.4, 0.4], color=style.ORANGE, linewidth=1.5)
            ax.text(0.4 + _BAR / 2, 0.6, f"{_BAR}″", color=style.ORANGE, fontsize=8, ha="center")
