"""What all figures share: colours, titles, legends, and the user's text as typed."""

import textwrap
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar

from freeform.ensemble import Choice, Ensemble
from freeform.formats.tables import choice_label

# Okabe and Ito's palette, which stays distinct under every common colour blindness.
BLUE, VERMILION, GREEN, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9"
PURPLE, GREY = "#CC79A7", "0.4"

SQUARE, WIDE = (5.6, 5.4), (5.6, 4.4)
H0_LABEL = r"$H_0$ (km s$^{-1}$ Mpc$^{-1}$)"
_TITLE_WIDTH = 52
_LONGEST_LABEL = 24


def figure_options(kind: str) -> dict[str, Any]:
    size = WIDE if kind in ("profile", "h0", "delays", "chains") else SQUARE
    return {"figsize": size, "layout": "constrained"}


def axes_options(kind: str) -> dict[str, Any]:
    return {"projection": "3d"} if kind == "arrival3d" else {}


def axes_for(kind: str, ax: Axes | None) -> Any:
    """The axes given, or new ones that pyplot, and so a notebook, will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(**figure_options(kind)).add_subplot(**axes_options(kind))


def as_typed(text: str) -> dict[str, Any]:
    """Text properties with which nothing is read as TeX, and any script that has a font shows."""
    families = list(mpl.rcParams["font.family"])
    usual = font_manager.findfont(font_manager.FontProperties())
    missing = set(map(ord, text)) - font_manager.get_font(usual).get_charmap().keys() - {ord("\n")}
    for font in font_manager.fontManager.ttflist if missing else ():
        if font.style == "normal" and not font.name.startswith("Last Resort"):
            found = missing & font_manager.get_font(font.fname).get_charmap().keys()
            if found:
                families.append(font.name)
                missing -= found
            if not missing:
                break
    return {"parse_math": False, "usetex": False, "family": families}


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def set_title(ax: Axes, ensemble: Ensemble, model: Choice, detail: str = "") -> None:
    parts = choice_label(model, len(ensemble)) + f", {detail}" * bool(detail)
    lines = textwrap.wrap(f"{ensemble.lens.name}: {parts}", _TITLE_WIDTH, break_on_hyphens=False)
    text = "\n".join([*lines, *["NOT CONVERGED"] * (not ensemble.converged)])
    ax.set_title(text, fontsize="medium", **as_typed(text))


def legend_below(ax: Axes, columns: int = 3, drop: float = 3.2) -> None:
    """Outside the frame, where it hides nothing. `drop` is in lines of its text."""
    handles, labels = ax.get_legend_handles_labels()
    distinct = dict(zip(labels, handles, strict=True))
    ax.legend(
        distinct.values(),
        distinct.keys(),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=drop + 1,
        borderpad=0,
        ncols=columns,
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
