"""The mass against radius."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from freeform.analysis import profiles
from freeform.ensemble import Choice, Ensemble
from freeform.intervals import interval
from freeform.plot import sky, style

_BANDS = {"68% of models": (16, 84, 0.35), "95% of models": (2.5, 97.5, 0.15)}


def profile(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """Mean and enclosed kappa with their bands. The lines are the medians, or the chosen model."""
    chosen, grid = ensemble.choose(model), ensemble.grid
    axes: Axes = style.axes_for("profile", ax)
    radii = np.geomspace(grid.size[0] / 2, grid.radius - grid.tile / 2, 40)
    radii = np.union1d(radii, np.linspace(radii[0], radii[-1], 60))
    for measure, colour, dashes, label in (
        (profiles.annulus_kappa, style.BLUE, "-", r"mean $\kappa$ at $r$"),
        (profiles.enclosed_kappa, style.VERMILION, "--", r"mean $\kappa$ within $r$"),
    ):
        values = measure(ensemble, radii)
        for low, high, alpha in _BANDS.values():
            band = np.percentile(values, [low, high], axis=0)
            axes.fill_between(radii, *band, color=colour, alpha=alpha, linewidth=0)
        line = np.median(values if model is None else measure(chosen, radii), axis=0)
        axes.plot(radii, line, dashes, color=colour, linewidth=1.2, label=label)
    for label, (*_, alpha) in _BANDS.items():
        axes.fill_between([], [], color=style.GREY, alpha=alpha, linewidth=0, label=label)

    axes.axhline(1, color="0.7", linewidth=0.6, zorder=0)
    if radius := interval(profiles.einstein_radius(chosen)):
        axes.axvspan(radius["low"], radius["high"], color="0.5", alpha=0.25, linewidth=0, zorder=0)
        axes.axvline(radius["median"], color=style.ink(), linewidth=1, label="Einstein radius")
    _mark_image_radii(axes, ensemble, radius["median"] if radius else 0)
    axes.set(yscale="log", xlabel="radius $r$ (arcsec)", ylabel=r"convergence $\kappa$")
    axes.set_xlim(0, max(grid.radius, 1.05 * radius["high"] if radius else 0))
    axes.yaxis.set(
        major_locator=ticker.LogLocator(subs=(1, 2, 5)),
        major_formatter=ticker.FormatStrFormatter("%g"),
        minor_formatter=ticker.NullFormatter(),
    )
    style.set_title(axes, ensemble, model)
    style.legend_below(axes)
    return axes


def _mark_image_radii(ax: Axes, ensemble: Ensemble, einstein_radius: float) -> None:
    """Names face away from the Einstein radius, and close ones step down."""
    names, points = sky.all_observed(ensemble)
    row, previous = 0, -np.inf
    for place in np.argsort(np.abs(points)):
        radius = abs(points[place])
        ax.axvline(radius, color=style.GREY, linewidth=0.8, linestyle=":", label="images")
        row = (row + 1) % 6 if radius - previous < 0.08 * ensemble.grid.radius else 0
        previous = radius
        if place < len(names):
            ax.text(
                radius,
                0.97 - 0.06 * row,
                f" {names[place]} ",
                transform=ax.get_xaxis_transform(),
                ha="left" if radius > einstein_radius else "right",
                va="top",
                fontsize="small",
                **sky.HALO,
                **style.as_typed(names[place]),
            )
