"""Draw a figure into a file, with no display."""

import functools
import inspect
import io
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from freeform import plot
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats.output import check_suffix, write_atomically
from freeform.joint_ensemble import JointEnsemble
from freeform.plot import networks, style
from freeform.plot.challenge import SIZE, panels
from freeform.schema import suggestion

# Journals refuse Type 3 fonts.
_SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "freeform"}
_DPI = 200


def save(
    ensemble: Ensemble | JointEnsemble,
    path: str | os.PathLike[str],
    kind: str | None = None,
    **choices: Any,
) -> None:
    """Write a figure as PNG, PDF or SVG, by the suffix. `choices` go to the kind's function."""
    suffix = check_suffix(path, plot.SUFFIXES)
    write_atomically(path, render(ensemble, kind or usual_kind(ensemble), suffix[1:], **choices))


def usual_kind(ensemble: Ensemble | JointEnsemble) -> str:
    """The kind of figure that is drawn if none is named."""
    return "h0" if isinstance(ensemble, JointEnsemble) else "arrival"


def save_calibration(result: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the figure of what `freeform.calibrate` returns."""
    # It needs scipy.stats, which would slow every other figure by a third.
    from freeform.plot.coverage import calibration

    _save(functools.partial(calibration, result), "calibration", path)


def save_challenge(
    points: Sequence[tuple[str, Mapping[str, Any]]], path: str | os.PathLike[str]
) -> None:
    """Write the challenge's panels. Each point is a label, and what `challenge.score` returns."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(SIZE)
        panels(points, figure)

    _save(draw, "challenge", path)


def save_learning_curve(card: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the losses in what `freeform.train` returns."""
    _save(functools.partial(networks.learning_curve, card), "learning", path)


def save_contact_sheet(
    tiles: Sequence[networks.Tile], width: float, path: str | os.PathLike[str]
) -> None:
    _save(functools.partial(networks.contact_sheet, tiles, width), "sheet", path)


def render(
    ensemble: Ensemble | JointEnsemble, kind: str, format: str, dpi: int = _DPI, **choices: Any
) -> bytes:
    if kind not in plot.KINDS:
        raise InputError(f"kind: {kind} is not known; {suggestion(kind, plot.KINDS)}")
    if kind != "h0":
        ensemble = ensemble.lens_named(None)
    draw = getattr(plot, kind)
    if unknown := sorted(choices.keys() - inspect.signature(draw).parameters.keys()):
        raise InputError(f"{unknown[0]}: does not apply to the {kind} figure")
    return _rendered(
        lambda figure: draw(ensemble, figure.add_subplot(**style.axes_options(kind)), **choices),
        "joint" if isinstance(ensemble, JointEnsemble) else kind,
        format,
        dpi,
    )


def _save(draw: Callable[[Figure], Any], kind: str, path: str | os.PathLike[str]) -> None:
    write_atomically(path, _rendered(draw, kind, check_suffix(path, plot.SUFFIXES)[1:], _DPI))


def _rendered(draw: Callable[[Figure], Any], kind: str, format: str, dpi: int) -> bytes:
    content = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # `style.as_typed` says this once, where matplotlib would for every letter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(**style.figure_options(kind))
        draw(figure)
        figure.savefig(content, format=format, dpi=dpi, bbox_inches="tight", pad_inches=0.05)
    return content.getvalue()
