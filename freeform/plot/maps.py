"""Maps of the mass, its scatter and the potential."""

from typing import Any

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import CenteredNorm, LogNorm, Normalize

from freeform.analysis.sightline import Sightline
from freeform.arrays import Floats
from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.mass import Grid
from freeform.plot import sky, style

_MARGIN = 1.16
_FAINTEST_KAPPA = 0.02


def mass(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """The tiles' kappa on a logarithmic scale, with the contour kappa = 1."""
    model = sky.one_model(ensemble, model)
    kappa, grid = ensemble.choose(model).kappa[0], ensemble.grid
    axes: Axes = style.axes_for("mass", ax)
    floor = max(kappa.min(), _FAINTEST_KAPPA)
    norm = LogNorm(floor, max(kappa.max(), 2 * floor))
    tiles = _draw_tiles(axes, ensemble, np.maximum(kappa, floor), norm=norm, cmap="viridis")
    bar = style.colour_bar(
        axes,
        tiles,
        r"convergence $\kappa$",
        ticks=ticker.LogLocator(subs=(1, 2, 5)),
        format="%g",
        extend="min" if kappa.min() < floor else "neither",
    )
    bar.ax.yaxis.set_minor_formatter(ticker.NullFormatter())
    if kappa.min() < 1 < kappa.max():
        outline = [patheffects.withStroke(linewidth=2.6, foreground="black")]
        contour = axes.tricontour(grid.x, grid.y, kappa, [1], colors="white", linewidths=1.3)
        contour.set_path_effects(outline)  # type: ignore[arg-type]
        axes.plot([], [], color="white", linewidth=1.3, path_effects=outline, label=r"$\kappa=1$")
        bar.ax.axhline(1, color="white", linewidth=1.3)
    style.set_title(axes, ensemble, model)
    style.legend_below(axes, columns=5)
    return axes


def spread(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """Each tile's standard deviation over its mean; for one model, its departure from the mean."""
    if len(ensemble) < 2:
        raise InputError("spread: needs two models or more")
    scale = np.maximum(np.abs(ensemble.kappa).mean(axis=0), 1e-12) / 100
    look: dict[str, Any]
    if model in (None, "mean"):
        model, values = None, ensemble.kappa.std(axis=0, ddof=1) / scale
        label, look = r"scatter of $\kappa$", {"norm": Normalize(0), "cmap": "cividis"}
    else:
        values = (ensemble.choose(model).kappa[0] - ensemble.kappa.mean(axis=0)) / scale
        label, look = r"excess of $\kappa$", {"norm": CenteredNorm(), "cmap": "PuOr_r"}
    axes: Axes = style.axes_for("spread", ax)
    style.colour_bar(axes, _draw_tiles(axes, ensemble, values, **look), f"{label} (% of the mean)")
    style.set_title(axes, ensemble, model)
    style.legend_below(axes, columns=5)
    return axes


def potential(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """The lensing potential for the first source, with the shear and any perturbers."""
    model = sky.one_model(ensemble, model)
    deflector, reach = (
        Sightline.of(ensemble.choose(model)).deflector,
        _MARGIN * ensemble.grid.radius,
    )
    axes: Axes = style.axes_for("potential", ax)
    points = sky.lattice(ensemble.grid, reach, 160)
    psi = np.ma.masked_invalid(deflector.at(0, points).potential)
    field = points.real, points.imag, psi - psi.min()
    shading = axes.contourf(*field, levels=18, cmap="cividis")
    axes.contour(*field, levels=shading.levels, colors="white", linewidths=0.3)
    style.colour_bar(axes, shading, r"potential $\psi-\psi_\mathrm{min}$ (arcsec$^2$)")
    _mark_lens(axes, ensemble)
    style.set_title(axes, ensemble, model)
    style.legend_below(axes, columns=5)
    return axes


def _draw_tiles(ax: Axes, ensemble: Ensemble, values: Floats, **look: Any) -> PolyCollection:
    """With the split centre again, enlarged, in a corner."""
    grid = ensemble.grid
    tiles = _squares(grid, values, **look)
    ax.add_collection(tiles)
    _mark_lens(ax, ensemble)
    if grid.sp > 1:
        inset, half = ax.inset_axes((0.815, 0.815, 0.17, 0.17)), grid.tile / 2
        inset.add_collection(_squares(grid, values, **look))
        inset.set(xlim=(-half, half), ylim=(-half, half), xticks=[], yticks=[])
        inset.set_xlabel("central tile", fontsize=8 * style.room(ax), labelpad=2, **sky.HALO)
    return tiles


def _squares(grid: Grid, values: Floats, **look: Any) -> PolyCollection:
    corners = np.multiply.outer(grid.size / 2, [(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners += np.column_stack([grid.x, grid.y])[:, None]
    # Edges of the faces' own colour close the seams that PDF viewers show.
    return PolyCollection(list(corners), array=values, edgecolors="face", linewidths=0.2, **look)


def _mark_lens(ax: Axes, ensemble: Ensemble) -> None:
    reach = _MARGIN * ensemble.grid.radius
    sky.mark_observed(ax, ensemble)
    sky.mark_perturbers(ax, ensemble, reach)
    sky.set_frame(ax, reach)
