"""Critical curves and caustics."""

from matplotlib.axes import Axes

from freeform.analysis.caustics import critical_curves
from freeform.analysis.sightline import Point, Sightline
from freeform.arrays import box_distance
from freeform.ensemble import Choice, Ensemble
from freeform.plot import sky, style

_SEARCHED = 1.5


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
    for curve, caustic in critical_curves(sightline, lattice):
        axes.plot(curve.real, curve.imag, color="black", linewidth=1, label="critical curve")
        axes.plot(caustic.real, caustic.imag, color=style.SKY, linewidth=1.2, label="caustic")
        reach = max(reach, 1.05 * box_distance(curve).max())
    sky.mark_images(axes, images)
    sky.name_points(axes, sky.observed_names(sightline), sightline.known)
    sky.mark_source(axes, sightline)
    sky.mark_perturbers(axes, ensemble, reach)
    sky.set_frame(axes, reach)
    style.set_title(axes, ensemble, model, sky.describe_source(sightline))
    style.legend_below(axes)
    return axes
