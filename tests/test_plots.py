import inspect
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import oracle
import pytest
import smooth
from conftest import run
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import freeform
from freeform import InputError, plot

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
KINDS = [kind for kind in plot.KINDS if kind not in plot.PIXEL_KINDS]
AWKWARD = r"_$\frac{a & <b>50%$"


def drawn(kind, ensemble, **choices):
    ax = Figure().add_subplot(projection="3d" if kind == "arrival3d" else None)
    assert getattr(plot, kind)(ensemble, ax, **choices) is ax
    ax.figure.draw_without_rendering()
    return ax


def lines(ax, label):
    return [line.get_xydata() @ [1, 1j] for line in ax.lines if line.get_label().startswith(label)]


@pytest.mark.parametrize("kind", KINDS)
def test_names_are_shown_as_typed(ensemble, kind):
    images = list(ensemble.lens.images)
    images[2] = replace(images[2], name=AWKWARD)
    lens = replace(ensemble.lens, name=AWKWARD, images=images)
    ax = drawn(kind, replace(ensemble, lens=lens, converged=False), model=3)
    assert ax.get_title().startswith(AWKWARD)
    assert ax.get_title().endswith("NOT CONVERGED")
    assert ax.get_xlabel()
    for text in ax.figure.findobj(Text):
        assert AWKWARD not in text.get_text() or not text.get_parse_math()


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"h0"}))
def test_two_sources_without_H0(two_sources, kind):
    choices = {"source": 2} if "source" in inspect.signature(getattr(plot, kind)).parameters else {}
    ax = drawn(kind, two_sources, **choices)
    assert ("source 2 (knot)" in ax.get_title()) == bool(choices)


@pytest.mark.parametrize("kind", ["arrival", "mass", "spread", "potential", "caustics"])
def test_north_is_up_and_east_is_left(ensemble, kind):
    ax = drawn(kind, ensemble)
    (west_x, _), (east_x, _), (_, north_y), (_, south_y) = ax.transData.transform(
        [(1, 0), (-1, 0), (0, 1), (0, -1)]
    )
    assert west_x - east_x == pytest.approx(north_y - south_y)
    assert east_x < west_x
    assert_allclose(lines(ax, "minimum")[0], [0.381 + 1.344j, -0.947 - 0.69j])
    assert_allclose(lines(ax, "saddle")[0], [-1.096 - 0.232j, 0.722 - 0.617j])
    assert {"C", "A1", "A2", "B", "N", "E"} <= {text.get_text() for text in ax.texts}


def test_bold_contours_pass_through_the_saddles_at_their_arrival_time(ensemble):
    one = ensemble.choose("mean")
    bold = np.concatenate(lines(drawn("arrival", ensemble), "contour through"))

    def fermat(point):
        psi = oracle.fields(one, point.real, point.imag, one.lens.z_source)[0, 0]
        return abs(point - complex(*one.source[0, 0])) ** 2 / 2 - psi

    saddles = ensemble.lens.sources[0].points[2:]
    assert np.abs(bold - saddles[:, None]).min(axis=1).max() < 1e-6
    levels = np.array([fermat(point) for point in saddles])
    for point in bold[:: bold.size // 12]:
        assert np.abs(levels - fermat(point)).min() < 2e-4


def test_the_mass_map_has_every_tile_in_its_place(ensemble):
    tiles = drawn("mass", ensemble, model=7).collections[0]
    corners = np.array([path.vertices[:4] for path in tiles.get_paths()])
    assert isinstance(tiles.norm, mpl.colors.LogNorm)
    assert_array_equal(tiles.get_array(), np.maximum(ensemble.kappa[7], tiles.norm.vmin))
    assert_allclose(corners.mean(axis=1).T, [ensemble.grid.x, ensemble.grid.y], atol=1e-12)
    assert_allclose(np.ptp(corners[..., 0], axis=1), ensemble.grid.size)


def test_critical_curves_and_caustics_against_lenstronomy():
    lens = smooth.cored(0.1, 0.08)
    ax = drawn("caustics", lens.tiled(rp=16, sp=3))
    curves = zip(lines(ax, "critical"), lines(ax, "caustic"), strict=True)
    curve, caustic = max(curves, key=lambda pair: np.abs(pair[0]).mean())
    assert np.abs(1 / lens.magnification(curve)).max() < 0.03
    assert_allclose(caustic, [lens.source_of(point) for point in curve], atol=0.01)


def test_the_histogram_has_its_limits_and_a_fit_on_request(quad):
    ensemble = run(quad, H0=(50, 90))
    ax = drawn("h0", ensemble, fit=True)
    assert [line[0].real for line in lines(ax, "limits")] == [50, 90]
    (fit,) = lines(ax, "Gaussian")
    assert np.trapezoid(fit.imag, fit.real) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(fit.imag * fit.real, fit.real) == pytest.approx(ensemble.H0.mean(), 1e-3)
    assert not lines(drawn("h0", ensemble), "Gaussian")


def test_the_profile_crosses_one_at_the_einstein_radius():
    ax = drawn("profile", smooth.power_law(0, 0).tiled())
    (enclosed,), (radius,) = lines(ax, r"mean $\kappa$ within"), lines(ax, "Einstein")
    assert radius[0].real == pytest.approx(1.1, rel=0.01)
    assert np.interp(radius[0].real, enclosed.real, enclosed.imag) == pytest.approx(1, abs=2e-3)


def test_figures_that_a_result_cannot_give(two_sources, quad, tmp_path):
    with pytest.raises(InputError, match="the lens has no delays"):
        plot.h0(two_sources)
    with pytest.raises(InputError, match="shear: these models have none"):
        plot.shear(run(quad, shear=0, rp=8))
    with pytest.raises(InputError, match="two models or more"):
        plot.spread(two_sources.choose(0))
    with pytest.raises(InputError, match="did you mean mass"):
        plot.save(two_sources, tmp_path / "a.png", "mas")


def test_without_axes_pyplot_makes_them(ensemble):
    from matplotlib import pyplot

    assert freeform.plot.arrival3d(ensemble, source=(3, 1)).figure is pyplot.gcf()
    pyplot.close()


def test_files_ignore_the_users_style_and_name_a_missing_letter_once(ensemble, tmp_path, caplog):
    named = replace(ensemble, lens=replace(ensemble.lens, name="lens \U0010fff0"))
    plot.save(named, tmp_path / "plain.png", "shear")
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        plot.save(named, tmp_path / "styled.png", "shear")
    assert (tmp_path / "plain.png").read_bytes() == (tmp_path / "styled.png").read_bytes()
    assert caplog.text.count("No installed font") == 1
