"""What all figures share: colours, titles, legends, and the user's text as typed."""

import functools
import logging
import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar

from freeform.arrays import Floats
from freeform.ensemble import Choice, Ensemble
from freeform.formats.tables import choice_label

# Okabe and Ito's palette, which stays distinct under every common colour blindness.
BLUE, VERMILION, GREEN, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9"
PURPLE, GREY = "#CC79A7", "0.4"

SQUARE, WIDE = (5.6, 5.4), (5.6, 4.4)
_PANELLED = {"calibration": (11, 4.9), "synthetic": (12, 7.6)}
H0_LABEL = r"$H_0$ (km s$^{-1}$ Mpc$^{-1}$)"
STACKED = "${}^{{+{}}}_{{-{}}}$"
_TITLE_WIDTH = 52
_INCHES_PER_POINT = 0.37
_LONGEST_LABEL = 14


def figure_options(kind: str) -> dict[str, Any]:
    size = WIDE if kind in ("profile", "h0", "delays", "chains") else SQUARE
    return {"figsize": _PANELLED.get(kind, size), "layout": "constrained"}


def axes_options(kind: str) -> dict[str, Any]:
    return {"projection": "3d"} if kind == "arrival3d" else {}


def axes_for(kind: str, ax: Axes | None) -> Any:
    """The axes given, or new ones that pyplot, and so a notebook, will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(**figure_options(kind)).add_subplot(**axes_options(kind))


def ink() -> Any:
    """The colour of plain lines, which must show on the user's background."""
    return mpl.rcParams["text.color"]


def as_typed(text: str) -> dict[str, Any]:
    """Text properties with which nothing is read as TeX, and any script that has a font shows."""
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = frozenset(map(ord, text.replace("\n", ""))).difference(usual.get_charmap())
    families = [*mpl.rcParams["font.family"], *_fonts_with(missing)]
    return {"parse_math": False, "usetex": False, "family": families}


@functools.cache
def _fonts_with(characters: frozenset[int]) -> list[str]:
    families = []
    for font in font_manager.fontManager.ttflist:
        if characters and font.style == "normal" and not font.name.startswith("Last Resort"):
            found = characters.intersection(font_manager.get_font(font.fname).get_charmap())
            families += [font.name] * bool(found)
            characters -= found
    if characters:
        lacking = "".join(map(chr, sorted(characters)))
        logging.getLogger("freeform").warning(
            f"No installed font has {lacking}; figures show boxes."
        )
    return families


def room(ax: Axes) -> float:
    """How much text fits across the axes, as a share of what fits across our own."""
    return min(1, ax.bbox.width / ax.figure.dpi / mpl.rcParams["font.size"] / _INCHES_PER_POINT)


def shortened(name: str, longest: int = _LONGEST_LABEL) -> str:
    return name if len(name) <= longest else name[: longest - 1] + "…"


def mark_interval(ax: Axes, values: Floats, band: str, line: str | None = None) -> None:
    """Shade the 68% interval and rule the median, with these labels."""
    low, median, high = np.percentile(values, [16, 50, 84])
    ax.axvspan(low, high, color="0.3", alpha=0.2, linewidth=0, label=band)
    ax.axvline(median, color=ink(), linewidth=1, label=line)


def gaussian_fit(values: Floats) -> tuple[Floats, Floats, str]:
    """Points on its density, and its label."""
    mean, scatter, steps = values.mean(), values.std(), np.linspace(-4, 4, 200)
    density = np.exp(-(steps**2) / 2) / (scatter * np.sqrt(2 * np.pi))
    return mean + scatter * steps, density, f"Gaussian {mean:.1f} ± {scatter:.1f}"


def set_title(ax: Axes, ensemble: Ensemble, model: Choice, detail: str = "") -> None:
    parts = [
        choice_label(model, len(ensemble)),
        detail,
        "joint" * bool(ensemble.joined),
        "filtered" * bool(ensemble.filters),
    ]
    title = f"{ensemble.lens.name}: {', '.join(filter(None, parts))}"
    put_title(ax, title, ensemble.converged)


def put_title(ax: Axes, title: str, converged: bool) -> None:
    lines = textwrap.wrap(title, 1 + int(_TITLE_WIDTH * room(ax)), break_on_hyphens=False)
    text = "\n".join([*lines, *["NOT CONVERGED"] * (not converged)])
    ax.set_title(text, fontsize="medium", **as_typed(text))


def legend_below(ax: Axes, columns: int = 3) -> None:
    """Outside the frame, where it hides nothing."""
    line = font_manager.FontProperties(size="small").get_size_in_points() * ax.figure.dpi / 72
    labelled = None if ax.name == "3d" else ax.xaxis.get_tightbbox()
    drop = (ax.bbox.y0 - labelled.y0) / line if labelled else 1
    handles, labels = ax.get_legend_handles_labels()
    distinct = dict(zip(labels, handles, strict=True))
    ax.legend(
        distinct.values(),
        distinct.keys(),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=drop + 0.6,
        borderpad=0,
        ncols=max(1, int(columns * room(ax))),
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
        handletextpad=0.5,
        handlelength=1.6,
    )


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, **options: Any) -> Colorbar:
    """Beside the axes, and as tall as they are."""
    beside = ax.inset_axes((1.03, 0, 0.04, 1))
    return ax.figure.colorbar(colours, cax=beside, label=label, **options)
