"""Figures with one point for each model. A chosen model is marked among the others."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from freeform.analysis import profiles
from freeform.analysis.delays import Lag, lags
from freeform.analysis.sightline import Sightline, days_unit
from freeform.arrays import Floats
from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.formats.tables import choice_label, worst_checks
from freeform.intervals import interval, spell
from freeform.joint_ensemble import JointEnsemble
from freeform.plot import each_lens, style

_LIMIT: dict[str, Any] = {"color": style.VERMILION, "linestyle": "--", "linewidth": 1.2}
_MOST_DELAYS = 24
_WIDEST_VIEW = 30
_MOST_VECTOR_POINTS = 5000


def h0(
    ensemble: Ensemble | JointEnsemble,
    ax: Axes | None = None,
    *,
    model: Choice = None,
    fit: bool = False,
) -> Axes:
    """The histogram of H0, with its 68% interval, its prior's limits and, if `fit`, a Gaussian.

    For a joint result, each lens's own H0 is drawn above it.
    """
    if isinstance(ensemble, JointEnsemble):
        if model is not None:
            raise InputError("model: applies to one lens; choose it with --lens")
        return each_lens.draw(ensemble, style.axes_for("joint", ax), fit)
    values, limits = ensemble.H0, ensemble.lens.model.H0
    if values is None or ensemble.lens.model.H0_is_fixed:
        cause = "the lens has no delays" if values is None else f"it is fixed at {limits[0]:g}"
        raise InputError(f"h0: this result does not measure H0: {cause}")
    chosen = ensemble.choose(model).H0
    axes: Axes = style.axes_for("h0", ax)
    axes.hist(values, "auto", density=True, histtype="stepfilled", color=style.SKY, ec=style.BLUE)
    label = f"median {spell(interval(values), 1, style.STACKED)}"
    style.mark_interval(axes, values, "68% interval", label)
    # Limits far outside a narrow result would squeeze it to a line.
    mean, scatter = values.mean(), values.std()
    shown = [limit for limit in limits if abs(limit - mean) <= _WIDEST_VIEW * scatter]
    label = f"limits {limits[0]:g} and {limits[1]:g}"
    for limit in shown:
        axes.axvline(limit, label=label, **_LIMIT)
    if not shown:
        axes.plot([], [], label=f"{label}, off the axis", **_LIMIT)
    if fit and scatter:
        x, density, label = style.gaussian_fit(values)
        axes.plot(x, density, "-.", color=style.ink(), label=label)
    if model is not None and chosen is not None:
        _mark_model(axes, model, chosen, 0, clip_on=False)
    axes.set(xlabel=style.H0_LABEL, ylabel="probability per km s$^{-1}$ Mpc$^{-1}$")
    style.set_title(axes, ensemble, None)
    style.legend_below(axes, columns=2)
    return axes


def delays(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """The models' delay for each pair of images, beside any measurement."""
    rows = _rows(ensemble)
    chosen = rows if model is None else _rows(ensemble.choose(model))
    axes: Axes = style.axes_for("delays", ax)
    # Delays that are far apart for their errors would show as bare points on a common axis.
    medians = np.array([np.median(lag.days) for _, lag in rows])
    centred = 0 < max(lag.days.std() for _, lag in rows) < np.ptp(medians) / 50
    for row, ((_, lag), zero) in enumerate(zip(rows, medians * centred, strict=True)):
        days = lag.days - zero
        if np.ptp(days) > 1e-9:
            counts, edges = np.histogram(days, 25)
            heights = row - 0.55 * counts / counts.max()
            axes.stairs(heights, edges, baseline=row, fill=True, color=style.SKY, label="models")
        low, median, high = np.percentile(days, [16, 50, 84])
        bar = [[median - low], [high - median]]
        axes.errorbar(median, row, xerr=bar, fmt="o", ms=4, color=style.BLUE, label="median, 68%")
        if given := lag.measured:
            look: dict[str, Any] = {"fmt": "s", "ms": 4, "color": style.VERMILION, "capsize": 2}
            axes.errorbar(given.days - zero, row + 0.2, xerr=given.error, label="measured", **look)
        if model is not None:
            _mark_model(axes, model, chosen[row][1].days - zero, row)
    names = [name for name, _ in rows]
    size = min(9, 180 / len(rows))
    axes.set_yticks(range(len(rows)), names, size=size, **style.as_typed("".join(names)))
    values = axes.secondary_yaxis("right")
    stacked: dict[str, Any] = {"form": style.STACKED} if len(rows) <= _MOST_DELAYS / 2 else {}
    quoted = [spell(interval(lag.days), **stacked) for _, lag in rows]
    values.set_yticks(range(len(rows)), quoted, size=size)
    values.tick_params(length=0)
    quantity = "delay, less the median at the right" if centred else "delay"
    axes.set(ylim=(len(rows) - 0.5, -0.8), xlabel=f"{quantity} ({days_unit(ensemble)})")
    style.set_title(axes, ensemble, None)
    style.legend_below(axes, columns=4)
    return axes


def shear(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """The two components of the shear from beyond the map, inside their limits."""
    limit = ensemble.lens.model.shear
    if not limit:
        raise InputError("shear: these models have none")
    chosen = ensemble.choose(model).shear
    axes: Axes = style.axes_for("shear", ax)
    _scatter(axes, *ensemble.shear.T, color=style.BLUE, label="models")
    low, median, high = np.percentile(ensemble.shear, [16, 50, 84], axis=0)
    x_bar, y_bar = np.array([median - low, high - median]).T[..., None]
    axes.errorbar(
        median[0], median[1], y_bar, x_bar, fmt="o", ms=4, color=style.ink(), label="median, 68%"
    )
    # A limit far beyond the models would squeeze them to a dot.
    reach = 1.1 * min(limit, 1.5 * np.abs(ensemble.shear).max())
    label = f"limit {limit:g}" + ", off the axes" * bool(reach < limit)
    axes.add_patch(
        Rectangle((-limit, -limit), 2 * limit, 2 * limit, fill=False, label=label, **_LIMIT)
    )
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=0)
    axes.axvline(0, color="0.8", linewidth=0.6, zorder=0)
    if model is not None:
        _mark_model(axes, model, *chosen.T)
    span = -reach, reach
    axes.set(xlim=span, ylim=span, aspect=1)
    axes.set(xlabel=r"shear $\gamma_1$", ylabel=r"shear $\gamma_2$")
    axes.locator_params(nbins=5)
    style.set_title(axes, ensemble, None)
    style.legend_below(axes, columns=4)
    return axes


def chains(ensemble: Ensemble, ax: Axes | None = None, *, model: Choice = None) -> Axes:
    """H0, or else the Einstein radius, in the order drawn, with each chain's median and 68%."""

    def traced(models: Ensemble) -> tuple[Floats, str]:
        if models.H0 is None or models.lens.model.H0_is_fixed:
            return profiles.einstein_radius(models), "Einstein radius (arcsec)"
        return models.H0, style.H0_LABEL

    values, label = traced(ensemble)
    chosen = values if model is None else traced(ensemble.choose(model))[0]
    axes: Axes = style.axes_for("chains", ax)
    by_chain = np.arange(len(ensemble)).reshape(ensemble.posterior["kappa"].shape[:2])
    for chain, places in enumerate(by_chain):
        _scatter(axes, places, values[places], color=(style.BLUE, style.ORANGE)[chain % 2])
        for key, level in (interval(values[places]) or {}).items():
            dashes, name = ("-", "each chain's median") if key == "median" else ("--", "68%")
            ends = places[0] - 0.5, places[-1] + 0.5
            axes.plot(ends, [level] * 2, dashes, color=style.ink(), linewidth=1, label=name)
    if model == "mean":
        axes.axhline(chosen[0], color=style.GREEN, label=choice_label(model, 1))
    elif model is not None:
        _mark_model(axes, model, model, chosen)
    axes.set(xlabel="model, chain by chain", ylabel=label, xlim=(-0.5, len(ensemble) - 0.5))
    axes.plot([], [], " ", label=worst_checks(ensemble))
    style.set_title(axes, ensemble, None)
    style.legend_below(axes)
    return axes


def _rows(ensemble: Ensemble) -> list[tuple[str, Lag]]:
    """If there are too many pairs to draw, the measured ones go first."""
    rows = [
        (f"{style.shortened(lag.start)} → {style.shortened(lag.end)}" + f" ({n})" * (n > 1), lag)
        for n in range(1, len(ensemble.lens.sources) + 1)
        for lag in lags(Sightline.of(ensemble, n))
    ]
    if len(rows) > _MOST_DELAYS:
        rows.sort(key=lambda row: row[1].measured is None)
    return rows[:_MOST_DELAYS]


def _scatter(ax: Axes, x: Any, y: Floats, **look: Any) -> None:
    many = y.size > _MOST_VECTOR_POINTS
    ax.plot(x, y, "o", ms=1 if many else 2.5, alpha=0.5, mew=0, rasterized=many, zorder=1, **look)


def _mark_model(ax: Axes, model: Choice, x: Any, y: Any, **look: Any) -> None:
    label = choice_label(model, 1)
    ax.plot(x, y, "D", color=style.GREEN, mec="black", ms=6, label=label, zorder=5, **look)
