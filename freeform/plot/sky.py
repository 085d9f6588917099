"""The frame and the marks of figures that show the sky: north up, east left."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes

from freeform.analysis.images import Images, images_along
from freeform.analysis.sightline import Sightline
from freeform.arrays import Complexes, Floats, box_distance, to_nearest
from freeform.ensemble import Choice, Ensemble
from freeform.formats.tables import source_label
from freeform.mass import Grid
from freeform.plot import style

X_LABEL, Y_LABEL = "$x$, west (arcsec)", "$y$, north (arcsec)"
PARITIES = {
    "min": ("o", style.BLUE, "minimum"),
    "saddle": ("s", style.VERMILION, "saddle"),
    "max": ("^", style.GREEN, "maximum"),
}
HALO: dict[str, Any] = {
    "color": "black",
    "path_effects": [patheffects.withStroke(linewidth=2.5, foreground="white")],
}
"""Shows on any colour."""
_MOST_NAMES = 10
_WIDENS_THE_FRAME = 0.01


def one_model(ensemble: Ensemble, model: Choice) -> Choice:
    """A map shows the mean unless told otherwise."""
    if model is not None:
        return model
    return "mean" if len(ensemble) > 1 else 0


def visible_images(sightline: Sightline) -> tuple[Images, float]:
    """The images to draw, and the frame's half-width. A faint one far off the map is left out."""
    images, grid = images_along(sightline), sightline.ensemble.grid
    flux, distance = np.abs(images.magnification), box_distance(images.position)
    reach = max(grid.radius, 1.2 * float(distance[flux > _WIDENS_THE_FRAME].max(initial=0)))
    return images[distance < reach], reach


def describe_source(sightline: Sightline) -> str:
    sources = sightline.ensemble.lens.sources
    if sightline.observed is None:
        return f"a source at z = {sightline.distances.z_source:g}"
    number = [source is sightline.observed for source in sources].index(True) + 1
    return source_label(number, sightline.observed.name) if len(sources) > 1 else ""


def lattice(grid: Grid, reach: float, across: int, through: Sequence[complex] = ()) -> Complexes:
    """Points (y, x) over the frame, closer at the split centre, with lines through these points."""
    steps = np.linspace(-reach, reach, across)
    steps = np.append(steps, np.linspace(-grid.tile, grid.tile, 6 * grid.sp))
    x, y = (np.union1d(steps, part(through)) for part in (np.real, np.imag))
    return x + 1j * y[:, None]


def set_frame(ax: Axes, reach: float) -> None:
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), xlabel=X_LABEL, ylabel=Y_LABEL, aspect=1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(nbins=2 + int(6 * style.room(ax)), steps=[1, 2, 5, 10])  # type: ignore[call-arg]
    look: dict[str, Any] = {"transform": ax.transAxes, **HALO}
    near, far = np.array([0.03, 0.115]) / max(style.room(ax), 0.5)
    ax.plot([far, far, far - 2 * near], [3 * near, near, near], linewidth=0.9, zorder=3, **look)
    ax.text(far, 3.2 * near, "N", ha="center", va="bottom", fontsize="small", **look)
    ax.text(far - 2.3 * near, near, "E", ha="right", va="center_baseline", fontsize="small", **look)


def mark(
    ax: Axes, coordinates: Sequence[Floats], parity: str, observed: bool, size: float = 8
) -> None:
    """Observed images are filled, and predicted ones open."""
    marker, colour, label = PARITIES[parity]
    fill, edge = (colour, "white") if observed else ("white", colour)
    ax.plot(
        *coordinates,
        linestyle="none",
        marker=marker,
        markersize=size,
        markerfacecolor=fill,
        markeredgecolor=edge,
        markeredgewidth=0.9 if observed else 1.3,
        label=label if observed else f"predicted {label}",
        zorder=7 if observed else 6,
    )


def mark_images(ax: Axes, images: Images, *heights: Floats) -> None:
    coordinates = images.position.real, images.position.imag, *heights
    seen = images.known >= 0
    # A predicted marker under an observed one must stand out round it.
    apart = to_nearest(images.position, images.position[seen])
    hidden = ~seen & (apart < 0.06 * np.abs(images.position).max())
    for group, observed, size in (
        (seen, True, 8),
        (hidden, False, 11),
        (~seen & ~hidden, False, 5.5),
    ):
        for parity in PARITIES:
            if (which := group & (images.parity == parity) & ~images.false).any():
                mark(ax, [values[which] for values in coordinates], parity, observed, size)
    if images.false.any():
        at = [values[images.false] for values in coordinates]
        ax.plot(*at, "x", color=style.GREY, markersize=4, label="false image", zorder=5)


def mark_sightline(ax: Axes, sightline: Sightline, images: Images, reach: float) -> None:
    """One source, its named images and the perturbers, in their frame."""
    mark_images(ax, images)
    name_points(ax, observed_names(sightline), sightline.known)
    mark_source(ax, sightline)
    mark_perturbers(ax, sightline.ensemble, reach)
    set_frame(ax, reach)


def all_observed(ensemble: Ensemble) -> tuple[list[str], Complexes]:
    """Every source's images, named like A (2) for the second; of many, only the first's are."""
    sources = ensemble.lens.sources
    names = [
        style.shortened(image.name) + f" ({number})" * (number > 1)
        for number, source in enumerate(sources, 1)
        for image in source.images
    ]
    named = len(names) if len(names) <= _MOST_NAMES else len(ensemble.lens.images)
    return names[:named], ensemble.lens.all_points


def mark_observed(ax: Axes, ensemble: Ensemble) -> None:
    names, points = all_observed(ensemble)
    parities = np.array([im.parity for source in ensemble.lens.sources for im in source.images])
    for parity in PARITIES:
        if (which := points[parities == parity]).size:
            mark(ax, [which.real, which.imag], parity, observed=True)
    name_points(ax, names, points)


def mark_source(ax: Axes, sightline: Sightline) -> None:
    look: dict[str, Any] = {"color": style.ORANGE, "markeredgecolor": "black", "markersize": 8}
    at = sightline.source.real, sightline.source.imag
    ax.plot(*at, "*", markeredgewidth=0.5, label="source", zorder=5, **look)


def mark_perturbers(ax: Axes, ensemble: Ensemble, reach: float) -> None:
    for body in ensemble.lens.perturbers:
        if max(abs(body.x), abs(body.y)) < reach:
            look: dict[str, Any] = {"color": style.PURPLE, "markeredgecolor": "white"}
            ax.plot(body.x, body.y, "P", markersize=8, label="perturber", zorder=9, **look)


def observed_names(sightline: Sightline) -> list[str]:
    images = sightline.observed.images if sightline.observed else ()
    return [style.shortened(image.name) for image in images]


def name_points(ax: Axes, names: Sequence[str], points: Complexes) -> None:
    """Each name goes outwards from the centre, and away from any close neighbour."""
    for name, point in zip(names, points, strict=False):
        others = point - points[points != point]
        crowding = others / np.abs(others) * (np.abs(others) < 0.15 * np.abs(points).max())
        away = np.exp(1j * np.angle(np.exp(1j * np.angle(point)) + 2 * crowding.sum()))
        ax.annotate(
            name,
            (point.real, point.imag),
            (6 * away.real, 6 * away.imag),
            textcoords="offset points",
            ha=("right", "center", "left")[int(np.digitize(away.real, [-0.4, 0.4]))],
            va=("top", "center", "bottom")[int(np.digitize(away.imag, [-0.4, 0.4]))],
            zorder=8,
            **HALO,
            **style.as_typed(name),
        )
