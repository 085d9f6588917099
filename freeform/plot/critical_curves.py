"""Critical curves and caustics."""

import numpy as np
from matplotlib.axes import Axes

from freeform.analysis.caustics import critical_curves
from freeform.analysis.sightline import Point, Sightline
from freeform.arrays import Complexes, box_distance
from freeform.ensemble import Choice, Ensemble
from freeform.plot import sky, style

_SEARCHED = 1.5
_ROOM_FOR_INSET = 1.3
_INSET = 0.3


def caustics(
    ensemble: Ensemble,
    ax: Axes | None = None,
    *,
    model: Choice = None,
    source: int | Point | None = None,
    z_source: float | None = None,
    image: Point | None = None,
) -> Axes:
    """Critical curves with the images, and caustics with the source, chosen as in `predict`."""
    model = sky.one_model(ensemble, model)
    sightline = Sightline.of(ensemble.choose(model), source, z_source, image)
    axes: Axes = style.axes_for("caustics", ax)
    images, reach = sky.visible_images(sightline)
    lattice = sky.lattice(ensemble.grid, _SEARCHED * ensemble.grid.radius, 190)
    curves = critical_curves(sightline, lattice)
    for curve, caustic in curves:
        axes.plot(curve.real, curve.imag, color=style.ink(), linewidth=1, label="critical curve")
        axes.plot(caustic.real, caustic.imag, color=style.SKY, linewidth=0.9, label="caustic")
        reach = max(reach, 1.05 * float(box_distance(curve).max()))
    if curves:
        reach *= _ROOM_FOR_INSET
        marked = np.concatenate([images.position, *(curve for curve, _ in curves)])
        _enlarge_source(axes, sightline, curves, marked / reach)
    sky.mark_sightline(axes, sightline, images, reach)
    style.set_title(axes, ensemble, model, sky.describe_source(sightline))
    style.legend_below(axes)
    return axes


def _enlarge_source(
    ax: Axes, sightline: Sightline, curves: list[tuple[Complexes, Complexes]], marked: Complexes
) -> None:
    """The source and the outermost curve's caustic, in the corner that hides least of `marked`."""
    _, diamond = max(curves, key=lambda pair: np.ptp(pair[0].real) + np.ptp(pair[0].imag))
    shown = np.append(diamond, sightline.source)
    middle = (shown.real.min() + shown.real.max() + 1j * (shown.imag.min() + shown.imag.max())) / 2
    half = 1.15 * box_distance(shown - middle).max()
    corners = np.array([1 + 1j, -1 + 1j, 1 - 1j]) * (0.98 - _INSET)
    hidden = (box_distance(marked[:, None] - corners) < 1.25 * _INSET).sum(axis=0)
    origin = (corners[hidden.argmin()] + (1 - _INSET) * (1 + 1j)) / 2
    inset = ax.inset_axes((origin.real, origin.imag, _INSET, _INSET), zorder=3)
    for _, caustic in curves:
        inset.plot(caustic.real, caustic.imag, color=style.SKY, linewidth=1.2)
    sky.mark_source(inset, sightline)
    span = np.array([-half, half])
    inset.set(xlim=middle.real + span, ylim=middle.imag + span, xticks=[], yticks=[])
    caption = f"source plane, {2 * half:.2g}\N{DOUBLE PRIME} wide"
    inset.set_title(caption, y=0, pad=3, fontsize=7 * style.room(ax), **sky.HALO)
