"""The arrival-time surface."""

from dataclasses import dataclass, replace
from typing import Any

import contourpy
import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from freeform.analysis.images import Images
from freeform.analysis.sightline import Point, Sightline, days_unit
from freeform.arrays import Complexes, Floats, box_distance
from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.plot import sky, style

_PALE_BLUES = ListedColormap(mpl.colormaps["Blues_r"](np.linspace(0.45, 1, 256)))
_BOLD: dict[str, Any] = {"color": "black", "linewidth": 1.5, "label": "contour through a saddle"}


def arrival(
    ensemble: Ensemble,
    ax: Axes | None = None,
    *,
    model: Choice = None,
    source: int | Point | None = None,
    z_source: float | None = None,
    image: Point | None = None,
) -> Axes:
    """Contours of arrival time, bold through the saddles. The source is chosen as in `predict`."""
    model = sky.one_model(ensemble, model)
    surface = _Surface.of(Sightline.of(ensemble.choose(model), source, z_source, image))
    axes: Axes = style.axes_for("arrival", ax)
    points, days = surface.on_lattice()
    earliest = float(surface.days(surface.images.position).min())
    levels = MaxNLocator(24, steps=[1, 2, 5, 10]).tick_values(earliest, surface.top(1.3))
    field = points.real, points.imag, days
    shading = axes.contourf(*field, levels, cmap=_PALE_BLUES, extend="max")
    axes.contour(*field, levels, colors="0.45", linewidths=0.35, linestyles="solid")
    for line in surface.saddle_contours(points, days):
        axes.plot(*line[:2], **_BOLD)
    style.colour_bar(axes, shading, surface.label, ticks=_round_ticks(levels))
    sky.mark_sightline(axes, surface.sightline, surface.images, surface.reach)
    style.set_title(axes, ensemble, model, sky.describe_source(surface.sightline))
    style.legend_below(axes)
    return axes


def arrival3d(
    ensemble: Ensemble,
    ax: Axes | None = None,
    *,
    model: Choice = None,
    source: int | Point | None = None,
    z_source: float | None = None,
    image: Point | None = None,
) -> Axes:
    """The same surface in relief, seen from the south. `ax` must have the 3d projection."""
    if ax is not None and ax.name != "3d":
        raise InputError('ax: this figure needs axes made with projection="3d"')
    model = sky.one_model(ensemble, model)
    surface = _Surface.of(Sightline.of(ensemble.choose(model), source, z_source, image))
    axes = style.axes_for("arrival3d", ax)
    axes.computed_zorder = False
    points, days = surface.in_basin()
    field = points.real, points.imag, days
    mesh = {"rstride": 1, "cstride": 2, "linewidth": 0.2, "edgecolor": "0.45"}
    axes.plot_surface(*field, cmap=_PALE_BLUES, **mesh)
    for line in surface.saddle_contours(*surface.on_lattice()):
        axes.plot(*line, **_BOLD | {"linewidth": 1.1})
    sky.mark_images(axes, surface.images, surface.days(surface.images.position))
    known = surface.sightline.known
    for name, point in zip(sky.observed_names(surface.sightline), known, strict=False):
        at = point.real, point.imag, surface.days(point)
        axes.text(*at, f"  {name}", zorder=8, **sky.HALO, **style.as_typed(name))
    axes.set(xlabel=sky.X_LABEL, ylabel=sky.Y_LABEL, zlabel=surface.label)
    width, depth = np.ptp(points.real), np.ptp(points.imag)
    axes.set_box_aspect((width, depth, 0.45 * max(width, depth)), zoom=0.98)
    axes.view_init(elev=50, azim=-78)
    axes.margins(0.01)
    axes.locator_params(nbins=5)
    axes.locator_params("z", nbins=4)
    axes.tick_params("z", pad=7)
    axes.zaxis.labelpad = 12
    style.set_title(axes, ensemble, model, sky.describe_source(surface.sightline))
    style.legend_below(axes)
    return axes


def _around(radius: float) -> Complexes:
    return np.asarray(radius * np.exp(1j * np.linspace(0, 2 * np.pi, 73)))


def _round_ticks(levels: Any) -> Floats:
    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(levels[0], levels[-1]))
    return ticks[(ticks >= levels[0]) & (ticks <= levels[-1])]


@dataclass(frozen=True, eq=False)
class _Surface:
    sightline: Sightline
    images: Images
    reach: float
    zero: Complexes
    """The image from which time is counted."""

    @classmethod
    def of(cls, sightline: Sightline) -> _Surface:
        """The frame grows, within reason, until it holds the saddles' contours whole."""
        images, reach = sky.visible_images(sightline)
        surface = cls(sightline, images, reach, np.append(sightline.known, images.position)[:1])
        circle = _around(1)
        widths = reach * np.linspace(1, 1.6, 13)
        rims = surface.days(np.outer(widths, circle / box_distance(circle))).min(axis=1)
        too_small = rims < surface.days(surface.saddles).max(initial=-np.inf)
        return replace(surface, reach=1.04 * widths[min(int(too_small.sum()), widths.size - 1)])

    @property
    def label(self) -> str:
        return f"arrival time ({days_unit(self.sightline.ensemble)})"

    @property
    def saddles(self) -> Complexes:
        return self.images.position[(self.images.parity == "saddle") & ~self.images.false]

    def days(self, points: Complexes) -> Floats:
        fermat = self.sightline.fermat(0, points) - self.sightline.fermat(0, self.zero)[0]
        return fermat * self.sightline.days_per_fermat[0]

    def top(self, factor: float) -> float:
        """A time somewhat after the last image, or after the lens if there is only one."""
        points = self.images.position
        times = self.days(points if points.size > 1 else np.append(points, _around(self.reach / 3)))
        return float(times.min() + factor * np.ptp(times))

    def on_lattice(self) -> tuple[Complexes, Floats]:
        # With a point on each saddle, its contour crosses itself just there.
        points = sky.lattice(self.sightline.ensemble.grid, self.reach, 220, self.saddles.tolist())
        return points, self.days(points)

    def saddle_contours(self, points: Complexes, days: Floats) -> list[Floats]:
        """Lines shaped (3, point): x, y and days."""
        tracer = contourpy.contour_generator(points.real, points.imag, days)
        return [
            np.insert(np.asarray(line).T, 2, level, axis=0)
            for level in self.days(self.saddles)
            for line in tracer.lines(level)
        ]

    def in_basin(self) -> tuple[Complexes, Floats]:
        """A polar mesh that ends on a low contour, so that no wall hides the valley."""
        times = self.days(self.images.position)
        centre, level = self.images.position[-1], self.top(1)
        if self.saddles.size:
            level = float(times.min() + 1.1 * (self.days(self.saddles).max() - times.min()))
        directions = _around(1)[:, None]
        radii = np.linspace(0, 2.5 * self.reach, 150)
        excess = self.days(centre + directions * radii) - level
        rows, last = np.arange(len(excess)), radii.size - 2 - (excess[:, -2::-1] < 0).argmax(axis=1)
        inner, outer = excess[rows, last], excess[rows, last + 1]
        rim = radii[last] + radii[1] * np.clip(inner / (inner - outer), 0, 1)
        points = centre + directions * rim[:, None] * np.linspace(0, 1, 41)
        return points, self.days(points)
