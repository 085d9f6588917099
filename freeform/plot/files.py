"""Draw a figure into a file, with no display."""

import inspect
import io
import os
import warnings
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from freeform import plot
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats.output import check_suffix, write_atomically
from freeform.plot import style
from freeform.schema import suggestion

# Journals refuse Type 3 fonts.
_SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "freeform"}


def save(
    ensemble: Ensemble, path: str | os.PathLike[str], kind: str = "arrival", **choices: Any
) -> None:
    """Write a figure as PNG, PDF or SVG, by the suffix. `choices` go to the kind's function."""
    suffix = check_suffix(path, plot.SUFFIXES)
    write_atomically(path, render(ensemble, kind, suffix[1:], **choices))


def render(ensemble: Ensemble, kind: str, format: str, dpi: int = 200, **choices: Any) -> bytes:
    if kind not in plot.KINDS:
        raise InputError(f"kind: {kind} is not known; {suggestion(kind, plot.KINDS)}")
    draw = getattr(plot, kind)
    if unknown := sorted(choices.keys() - inspect.signature(draw).parameters.keys()):
        raise InputError(f"{unknown[0]}: does not apply to the {kind} figure")
    content = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # `style.as_typed` says this once, where matplotlib would for every letter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(**style.figure_options(kind))
        draw(ensemble, figure.add_subplot(**style.axes_options(kind)), **choices)
        figure.savefig(content, format=format, dpi=dpi, bbox_inches="tight", pad_inches=0.05)
    return content.getvalue()
