"""The frame beside a model of it, and the source behind it."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import AsinhNorm, Normalize
from scipy import spatial

from freeform.analysis.caustics import critical_curves
from freeform.analysis.reconstruction import Reconstruction
from freeform.analysis.sightline import Sightline
from freeform.arrays import Floats, box_distance, to_nearest
from freeform.ensemble import Choice, Ensemble
from freeform.plot import sky, style

_MOST_SIGMAS = 5
_CORE = 2.5
"""In FWHM. No PSF is good to the noise within this, and the misses would swamp a chi^2."""
_PANEL, _ACROSS, _UP = 0.25, 0.345, 0.3
"""A panel's side and the steps between panels, over the figure's width."""
_SHOWN_LIGHT = 0.9
_SOURCE_POINTS = 241
_TRACED = 2
"""The source is drawn within this many pixels of a ray."""


def synthetic(
    ensemble: Ensemble,
    ax: Axes | None = None,
    *,
    model: Choice = None,
    reconstruction: Reconstruction | None = None,
) -> Axes:
    """The frame, a model of it and their difference; below, both without lens light and quasars.

    The six panels are the `child_axes` of the axes.
    """
    fitted = reconstruction or Reconstruction.of(ensemble, model, "synthetic")
    scene, window = fitted.scene, fitted.scene.window
    whole, sigmas = window.data - scene.residuals, scene.residuals / window.sigma
    gaps = to_nearest(window.places[window.used], scene.foreground.quasars) / window.fwhm
    chi2 = np.mean(sigmas[gaps >= min(_CORE, float(np.median(gaps)))] ** 2)
    noise = float(np.median(window.sigma))
    bright, faint = _stretch(whole, 10 * noise), _stretch(fitted.arcs, noise, 0.15)
    signed = {"norm": Normalize(-_MOST_SIGMAS, _MOST_SIGMAS), "cmap": "RdBu_r"}
    panels = {
        "data": (window.data, bright),
        "model": (whole, bright),
        rf"$\chi^2/N$ = {np.mean(sigmas**2):.2f}; {chi2:.2f} off the quasars": (sigmas, signed),
        "data less lens light and quasars": (fitted.arcs + scene.residuals, faint),
        "model of the arcs": (fitted.arcs, faint),
        "lens light and quasars": (whole - fitted.arcs, bright),
    }
    axes: Axes = style.axes_for("synthetic", ax)
    height = 2 * _UP + 0.03
    axes.set_axis_off()
    axes.set_box_aspect(height)
    for at, (title, (values, look)) in enumerate(panels.items()):
        row, column = divmod(at, 3)
        bottom = 0.04 + (1 - row) * _UP
        panel = axes.inset_axes((column * _ACROSS, bottom / height, _PANEL, _PANEL / height))
        mesh = _draw_pixels(panel, fitted, values, look)
        if look is signed:
            style.colour_bar(panel, mesh, r"(data $-$ model) / noise", extend="both")
        else:
            _flux_bar(panel, mesh, "flux in a pixel" * (column == 2))
        sky.set_frame(panel, 1.03 * window.radius)
        panel.set_title(title, fontsize="medium")
        panel.set(xlabel=sky.X_LABEL * row, ylabel=sky.Y_LABEL * (column == 0))
        panel.tick_params(labelleft=column == 0, labelbottom=row == 1)
        if at == 0:
            observed = ensemble.lens.sources[0]
            names = [style.shortened(image.name) for image in observed.images]
            sky.name_points(panel, names, observed.points)
    binned = f"pixels binned {window.binning} x {window.binning}" * (window.binning > 1)
    style.set_title(axes, ensemble, fitted.model, binned)
    return axes


def source(
    ensemble: Ensemble,
    ax: Axes | None = None,
    *,
    model: Choice = None,
    reconstruction: Reconstruction | None = None,
) -> Axes:
    """The host galaxy as a model has it, unblurred, with the quasar and the caustics."""
    fitted = reconstruction or Reconstruction.of(ensemble, model, "source")
    window, quasar = fitted.scene.window, fitted.quasar
    rays = fitted.rays[window.used[window.lit]]
    light = np.maximum(fitted.brightness(rays), 0) + 1e-30
    spread = np.quantile(
        box_distance(rays - quasar), _SHOWN_LIGHT, weights=light, method="inverted_cdf"
    )
    reach = 1.2 * float(spread) + max(abs(quasar.real), abs(quasar.imag))
    steps = np.linspace(-reach, reach, _SOURCE_POINTS)
    points = steps + 1j * steps[:, None]
    gaps, _ = spatial.KDTree(_pairs(rays)).query(_pairs(points))
    values = np.ma.array(fitted.brightness(points), mask=gaps > _TRACED * window.pixel_scale)

    axes: Axes = style.axes_for("source", ax)
    look = _stretch(values.compressed(), np.median(window.sigma) / window.pixel_scale**2, 0.05)
    mesh = axes.pcolormesh(steps, steps, values, rasterized=True, **look)
    _flux_bar(axes, mesh, "flux per arcsec$^2$")
    lattice = sky.lattice(ensemble.grid, window.radius, 190)
    for _, caustic in critical_curves(Sightline.of(ensemble.choose(fitted.model)), lattice):
        axes.plot(caustic.real, caustic.imag, color=style.SKY, linewidth=0.9, label="caustic")
    cross: dict[str, Any] = {"color": style.GREEN, "markersize": 9, "markeredgewidth": 1.4}
    axes.plot(quasar.real, quasar.imag, "+", label="quasar", **cross)
    sky.set_frame(axes, reach)
    style.set_title(axes, ensemble, fitted.model, "source plane")
    style.legend_below(axes)
    return axes


def _stretch(values: Floats, noise: float, share: float = 0.0) -> dict[str, Any]:
    """Linear up to the noise, or to this share of the peak, and logarithmic beyond."""
    peak = max(float(values.max()), 5 * noise)
    width = max(noise, share * peak)
    return {"norm": AsinhNorm(width, vmin=-0.1 * width, vmax=peak), "cmap": "magma"}


def _flux_bar(ax: Axes, mesh: QuadMesh, label: str) -> None:
    norm: Any = mesh.norm
    decades = 10.0 ** np.arange(np.floor(np.log10(norm.linear_width)), np.log10(norm.vmax))
    ticks = np.outer(decades, [1] if decades.size > 3 else [1, 2, 5]).ravel()
    ticks = ticks[(ticks > 0.4 * norm.linear_width) & (ticks <= norm.vmax)]
    bar = style.colour_bar(ax, mesh, label, ticks=[0, *ticks], format="%g")
    bar.ax.yaxis.set_minor_locator(ticker.NullLocator())


def _draw_pixels(
    ax: Axes, fitted: Reconstruction, values: Floats, look: dict[str, Any]
) -> QuadMesh:
    """Each as its own patch of sky, however the frame is turned or mirrored."""
    window, sightlines = fitted.scene.window, fitted.scene.sightlines
    edges = np.arange(window.side + 1) - 0.5
    shift = sightlines.pixels[0] - window.sky[window.lit][0]
    corners = window.to_sky(edges + 1j * edges[:, None]) + shift
    square = window.spread(values, np.nan)
    return ax.pcolormesh(corners.real, corners.imag, square, rasterized=True, **look)


def _pairs(points: Any) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)
