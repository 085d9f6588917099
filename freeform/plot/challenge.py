"""The challenge's panels: its four scores against each other, with its targets."""

import itertools
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from freeform.plot import style
from freeform.simulate.metrics import TARGETS

type Point = tuple[str, Mapping[str, Any]]
"""A label, and `f`, `chi2`, `P` and `A` as `score` gives them. A `rung` there sets the marker."""

SIZE = (8.0, 7.6)
_COLOURS = (
    *(style.BLUE, style.VERMILION, style.GREEN, style.ORANGE, style.PURPLE, style.SKY),
    *("black", "#7B3294", "#8C510A", "0.55", "#B5B500"),
)
_MARKERS = "os^DvPX"
_SHADE: dict[str, Any] = {"facecolor": style.GREEN, "linewidth": 0, "zorder": 0}
_BAND, _BOTH = 0.09, 0.22
_ROWS_IN_ONE, _ROWS_IN_TWO = 12, 26
"""Of the legend, that fit in the height of one panel and of two."""
_LABEL_WIDTH, _LONGEST_LABEL = 34, 100
_FARTHEST = {"chi2": (1e-3, 1e4), "P": (0.0, 3.0), "A": (-1.0, 3.0)}
_LINEAR_UP_TO = {"P": 0.4, "A": 0.25}
_SCALE_WIDTH = 3.0
_TITLES = {
    "f": "$f$, share scored",
    "chi2": r"$\log_{10}\chi^2$",
    "P": "$P$, precision (%)",
    "A": "$A$, accuracy (%)",
}


class _Axis(NamedTuple):
    key: str
    limits: tuple[float, float]
    is_compressed: bool = False

    def place(self, value: float) -> float:
        low, high = _FARTHEST.get(self.key, (0, 1))
        return self.scaled(min(max(value, low), high))

    def scaled(self, value: float) -> float:
        if self.key in ("f", "chi2"):
            return value if self.key == "f" else math.log10(value)
        return math.asinh(100 * value / _SCALE_WIDTH) if self.is_compressed else 100 * value

    def target(self) -> tuple[float, float]:
        low, high = map(self.scaled, TARGETS[self.key]) if self.key in TARGETS else self.limits
        return low, high


def panels(points: Sequence[Point], figure: Figure) -> None:
    """One marker for each point. Points with the same label have the same colour."""
    drawn = [(label, scores) for label, scores in points if scores["chi2"] is not None]
    axes = [_axis(key, [scores[key] for _, scores in drawn]) for key in _TITLES]
    looks, legend = _looks(points)
    grid = figure.add_gridspec(3, 3)
    for (column, x), (row, y) in itertools.combinations(enumerate(axes), 2):
        panel = figure.add_subplot(grid[row - 1, column])
        _shade(panel, x, y)
        for look, (_, scores) in zip(looks, points, strict=True):
            if scores["chi2"] is not None:
                _mark(panel, x, y, scores, look)
        _rule(panel, x, y)
        panel.label_outer()
    figure.align_ylabels()
    legend["target"] = Patch(alpha=_BOTH, **_SHADE)
    if any(_is_beyond(key, scores[key]) for _, scores in drawn for key in _FARTHEST):
        legend["off the scale"] = Line2D([], [], **_ring())
    _legend(figure, figure.add_subplot(grid[0, 1:]), legend)


def _axis(key: str, values: list[float]) -> _Axis:
    if key == "f":
        return _Axis(key, (-0.06, 1.06))
    # Wide scores are compressed, or one outlier would leave the target too narrow to see.
    is_compressed = any(abs(value) > _LINEAR_UP_TO.get(key, math.inf) for value in values)
    axis = _Axis(key, (0, 0), is_compressed)
    around = [2.5 * end for end in TARGETS[key]] if key != "chi2" else [0.1, 10]
    places = [*map(axis.place, values), *map(axis.scaled, around)]
    margin = 0.07 * (max(places) - min(places))
    return axis._replace(limits=(0 if key == "P" else min(places) - margin, max(places) + margin))


def _looks(points: Sequence[Point]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Each point's style, and the legend's handles by their text."""
    labels = list(dict.fromkeys(label for label, _ in points))
    rungs = sorted({scores.get("rung") for _, scores in points}, key=str)
    size = 7 if len(points) <= 12 else 5.5

    def look(label: str, rung: Any) -> dict[str, Any]:
        at = labels.index(label)
        lap, colour = at // len(_COLOURS), _COLOURS[at % len(_COLOURS)]
        marker = _MARKERS[(rungs.index(rung) if len(rungs) > 1 else at) % len(_MARKERS)]
        fill = ("full", "none", "left", "top")[lap % 4]
        return {"marker": marker, "color": colour, "fillstyle": fill, "ms": size, "ls": ""}

    legend: dict[str, Any] = {}
    for label in labels:
        has_score = any(own == label and scores["chi2"] is not None for own, scores in points)
        text = _wrapped(label) + " (no lens scored)" * (not has_score)
        while text in legend or re.fullmatch(r"target|off the scale|other|rung \d+", text):
            text += " "
        legend[text] = Line2D([], [], **look(label, rungs[0]), visible=has_score)
    for rung in rungs if len(rungs) > 1 else ():
        grey = look(labels[0], rung)
        grey.update(color=style.GREY, fillstyle="none")
        legend["other" if rung is None else f"rung {rung}"] = Line2D([], [], **grey)
    return [look(label, scores.get("rung")) for label, scores in points], legend


def _wrapped(label: str) -> str:
    """The end of a long name is what tells files apart."""
    text = "".join(c if c.isprintable() else " " for c in label)
    text = text if len(text) <= _LONGEST_LABEL else "…" + text[-_LONGEST_LABEL:]
    return textwrap.fill(text, _LABEL_WIDTH)


def _shade(panel: Axes, x: _Axis, y: _Axis) -> None:
    (left, right), (bottom, top) = x.target(), y.target()
    if x.key in TARGETS:
        panel.axvspan(left, right, alpha=_BAND, **_SHADE)
        panel.axhspan(bottom, top, alpha=_BAND, **_SHADE)
    alpha = _BOTH - _BAND * (x.key in TARGETS)
    panel.add_patch(Rectangle((left, bottom), right - left, top - bottom, alpha=alpha, **_SHADE))
    if y.key == "A":
        panel.axhline(0, color=style.GREY, linewidth=0.6, zorder=1)


def _mark(panel: Axes, x: _Axis, y: _Axis, scores: Mapping[str, Any], look: Any) -> None:
    place = x.place(scores[x.key]), y.place(scores[y.key])
    panel.plot(*place, alpha=0.85, clip_on=False, **look)
    if any(_is_beyond(key, scores[key]) for key in (x.key, y.key)):
        panel.plot(*place, clip_on=False, **_ring())


def _is_beyond(key: str, value: float) -> bool:
    low, high = _FARTHEST.get(key, (0, 1))
    return not low <= value <= high


def _ring() -> dict[str, Any]:
    return {"marker": "o", "ms": 12, "mec": style.ink(), "mew": 0.7, "mfc": "none", "ls": ""}


def _rule(panel: Axes, x: _Axis, y: _Axis) -> None:
    for own, axis in ((panel.xaxis, x), (panel.yaxis, y)):
        own.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        own.set_label_text(_TITLES[axis.key] + ", asinh scale" * axis.is_compressed)
        if axis.is_compressed:
            sizes = np.array([2, 6, 20, 60, 200] if axis.key == "P" else [2, 10, 30, 100, 300])
            ticks = [*-sizes[::-1], 0, *sizes]
            texts = [f"{tick}".replace("-", "\u2212") for tick in ticks]
            own.set_ticks([axis.scaled(tick / 100) for tick in ticks], texts)
    panel.set(xlim=x.limits, ylim=y.limits)


def _legend(figure: Figure, corner: Axes, handles: dict[str, Any]) -> None:
    """In the empty corner, or beside the panels if it is too long for that."""
    corner.set_axis_off()
    rows = sum(text.count("\n") + 1 for text in handles)
    options: dict[str, Any] = {"frameon": False, "fontsize": "small", "handletextpad": 0.4}
    if rows <= 2 * _ROWS_IN_ONE:
        options |= {"loc": "upper left", "ncols": 1 + (rows > _ROWS_IN_ONE)}
    else:
        columns = math.ceil(rows / _ROWS_IN_TWO)
        options |= {"loc": "upper left", "bbox_to_anchor": (0.53, 1), "ncols": columns}
    legend = corner.legend(list(handles.values()), [""] * len(handles), **options)
    legend.set_in_layout(False)
    # Set afterwards, or matplotlib would hide a label that starts with an underscore.
    for drawn, text in zip(legend.get_texts(), handles, strict=True):
        drawn.set(text=text, **style.as_typed(text))
    # The panels are laid out without the legend, and the saved figure then grows to hold it.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    legend.set_in_layout(True)
