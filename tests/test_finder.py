from dataclasses import replace

import numpy as np
import oracle
import pytest
import smooth
from conftest import EXAMPLES, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from smooth import Smooth

import freeform
from freeform import InputError, Perturber
from freeform.analysis.finder import solve
from freeform.analysis.sightline import Sightline
from freeform.mass import Grid, Shear, Tiles
from freeform.mass.deflector import Deflector

small = st.floats(-0.15, 0.15).filter(lambda value: abs(value) > 0.01)


def gaps(points, others):
    return np.abs(points[:, None] - others).min(axis=1)


def index_sums(images):
    return np.bincount(images.model, np.where(images.parity == "saddle", -1, 1))


@given(small, small, st.floats(1.7, 2.3), small, small, small)
def test_power_laws_against_lenstronomy(e1, e2, gamma, shear, x, y):
    lens, source = smooth.power_law(e1, e2, gamma, (shear / 2, 0.02)), 2 * complex(x, y)
    (ours,) = lens.our_images(source)
    theirs = lens.their_images(source, solver="analytical", magnification_limit=1e-3)
    ours = ours[np.abs(lens.magnification(ours)) >= 1e-3]
    assert ours.size == theirs.size
    assert gaps(theirs, ours).max() < 1e-6


def test_cored_lenses_against_lenstronomy():
    lens = smooth.cored(core=0.05)
    sources = np.random.default_rng(1).uniform(-0.3, 0.3, (20, 2)) @ [1, 1j]
    found = lens.our_images(sources)
    assert {images.size for images in found} == {3, 5}
    for source, ours in zip(sources, found, strict=True):
        theirs = lens.their_images(source, search_window=4, min_distance=0.01)
        assert gaps(theirs, ours).max() < 1e-6
        # Its grid can step over the central image, so its rays judge any that it lacks.
        assert np.all(np.abs(ours[gaps(ours, theirs) > 1e-6]) < 0.1)
        assert max(abs(lens.source_of(image) - source) for image in ours) < 1e-9
        assert np.sign(lens.magnification(ours)).sum() == 1


@pytest.mark.parametrize("apart", [1e-1, 1e-2, 1e-3, 1e-4, 1e-5])
def test_a_merging_pair(apart):
    lens, direction = smooth.cored(), np.exp(1j)
    critical = brentq(lambda r: 1 / lens.magnification(r * direction), 0.8, 1.6, xtol=1e-14)
    image = (critical + apart / 10) * direction
    (ours,) = lens.our_images(lens.source_of(image))
    nearest = np.sort(np.abs(ours - image))
    assert ours.size == 5
    assert nearest[0] < apart / 100 < nearest[1] < 10 * apart
    assert np.sign(lens.magnification(ours)).sum() == 1


@pytest.mark.parametrize("core", [1e-1, 1e-2, 1e-3, 1e-4])
def test_a_faint_central_image(core):
    lens = smooth.cored(0, 0, core)
    (ours,) = lens.our_images(0.3)
    central = brentq(lambda x: lens.source_of(complex(x)).real - 0.3, -core, 0, xtol=1e-15)
    assert ours.size == 3
    assert np.abs(ours - central).min() < 1e-9


@pytest.mark.parametrize("distance", [0.01, 1, 30])
def test_a_point_mass_in_closed_form(distance):
    centre = 0.37 - 2.5j
    arguments = {"theta_E": 1, "center_x": centre.real, "center_y": centre.imag}
    (ours,) = Smooth(["POINT_MASS"], [arguments], (centre,)).our_images(centre + 1j * distance)
    expected = centre + 1j * (distance + np.array([-1, 1]) * np.hypot(distance, 2)) / 2
    assert_allclose(ours[np.argsort(ours.imag)], expected, atol=1e-9)


def test_a_perfect_ring_is_refused():
    with pytest.raises(InputError, match="whole ring"):
        Smooth(["POINT_MASS"], [{"theta_E": 1}], (0,)).our_images(0)


def test_a_shear_of_one_is_refused():
    with pytest.raises(InputError, match="shear is 1 or more"):
        solve(Deflector([(Shear(), np.array([[1.2, 0]]))]), np.array([0.1j]), Grid(3, 1, 0.2))


@given(st.integers(2, 7), st.integers(1, 6), st.integers(0, 2**32))
def test_the_index_theorem_on_rough_tiles(rp, sp, seed):
    random, grid, count = np.random.default_rng(seed), Grid(rp, sp, 1.5 / rp), 30
    kappa = random.lognormal(0, 0.5, (count, len(grid))) / (np.hypot(grid.x, grid.y) + 0.1) / 2
    deflector = Deflector([(Tiles(grid), kappa), (Shear(), random.normal(0, 0.1, (count, 2)))])
    # An image just beside a corner is the hardest to find.
    corner = random.choice(grid.corners.x + 1j * grid.corners.y, count)
    planted = corner + 10 ** random.uniform(-4, 0, count) * np.exp(7j * random.random(count))
    source = planted - deflector.at(np.arange(count), planted).deflection
    model, position = solve(deflector, source, grid)
    assert_array_equal(np.bincount(model, np.sign(deflector.at(model, position).determinant)), 1)
    assert np.unique(model[np.abs(position - planted[model]) < 1e-7]).size == count


@pytest.mark.parametrize("name", ["pg1115", "he1104", "q0957", "j1004"])
def test_ensembles_obey_the_index_theorem_and_show_their_observed_images(name):
    ensemble = run(freeform.read(EXAMPLES / f"{name}.yaml"), rp=8, sp=3, models=200)
    for number, source in enumerate(ensemble.lens.sources, 1):
        sightline = Sightline.of(ensemble, number)
        _, roots = solve(sightline.deflector, sightline.source, ensemble.grid)
        assert (np.abs(roots - source.points[:, None]) < 1e-8).sum(axis=1).min() == len(ensemble)
        images = freeform.find_images(ensemble, number)
        assert_array_equal(index_sums(images), 1)
        assert_array_equal(index_sums(images[~images.false]), 1)
        for place, image in enumerate(source.images):
            assert set(images.parity[images.known == place]) == {image.parity}


def test_a_point_perturber_stands_in_for_a_maximum(quad):
    lens = replace(quad, perturbers=[Perturber("point", 4, -3, (0.1, 0.5))])
    images = freeform.find_images(run(lens, models=40))
    assert_array_equal(index_sums(images), 0)
    assert (np.abs(images.position - (4 - 3j)) < 0.1).sum() == 40


def test_images_of_a_new_source_by_quadrature(ensemble):
    one = ensemble.choose(5)
    images = freeform.find_images(one, (0.05, 0.1), z_source=4)
    assert len(images) >= 3
    fermat = []
    for point in images.position:
        psi, *alpha = oracle.fields(one, point.real, point.imag, 4)[:, 0]
        assert abs(point - complex(*alpha) - (0.05 + 0.1j)) < 1e-9
        fermat.append(abs(point - (0.05 + 0.1j)) ** 2 / 2 - psi)
    days = oracle.days_per_fermat(one, 4) * (np.array(fermat) - min(fermat))
    assert_allclose(images.delay, days, atol=1e-6)


def test_compiled_sums_match_the_matrices(ensemble):
    grid, random = ensemble.grid, np.random.default_rng(1)
    x = np.concatenate([random.normal(0, 2, 30), grid.corners.x[:30], grid.corners.x[:30], [900]])
    y = np.concatenate([random.normal(0, 2, 30), grid.corners.y[:30], grid.y[:30], [-700]])
    tiles, kappa = Tiles(grid), ensemble.kappa[:20]
    deflector = Deflector([(tiles, kappa)])
    fields = deflector.at(np.arange(20), (x + 1j * y)[:, None])
    xx, yy, xy = tiles.hessian(x, y) @ kappa.T
    assert_allclose(fields.potential, tiles.potential(x, y) @ kappa.T, 1e-7, 1e-11)
    assert_allclose(fields.deflection, deflector.deflections(x + 1j * y), atol=1e-9)
    assert_allclose(fields.kappa, (xx + yy) / 2, atol=1e-11)
    assert_allclose(fields.shear, (xx - yy) / 2 + 1j * xy, atol=1e-11)


@pytest.mark.parametrize(("rp", "sp"), [(8, 3), (12, 1)])
def test_false_images_are_those_that_the_smooth_lens_lacks(rp, sp):
    lens = smooth.cored(0.12, -0.07)
    sources = np.random.default_rng(1).uniform(-0.25, 0.25, (600, 2)) @ [1, 1j]
    tiled = lens.tiled(sources, rp, sp)
    # A chequerboard sharpens every corner, and leaves the lens the same on larger scales.
    chequers = (-1) ** np.rint((tiled.grid.x + tiled.grid.y) / tiled.grid.tile)
    tiled.posterior["kappa"] *= 1 + 0.25 * chequers * (tiled.grid.size == tiled.grid.size.max())
    images = freeform.find_images(tiled)
    # Tiling moves a caustic a little, so sources that lie beside one have no clear truth.
    truth, *nearby = (
        np.array([found.size for found in lens.our_images(sources + step)])
        for step in 0.01 * np.array([0, 1, -1, 1j, -1j])
    )
    clear = np.all(nearby == truth, axis=0)
    before, after = np.bincount(images.model), np.bincount(images.model[~images.false])
    wrong_before, wrong_after = ((counts != truth)[clear].sum() for counts in (before, after))
    print(f"Of {clear.sum()} sources, {wrong_before} were miscounted, and then {wrong_after}.")
    assert wrong_before > 50
    assert wrong_after < wrong_before / 5
    assert np.all(after[clear] >= truth[clear])


def test_real_merging_pairs_are_not_called_false():
    lens, directions = smooth.cored(0.15, 0), np.exp(1j * np.radians([35, 50, 140, 220, 310]))
    tiled = lens.tiled(rp=10, sp=3)
    images = [
        (brentq(lambda r, d=d: 1 / lens.magnification(r * d), 0.7, 1.6) + 0.02) * d
        for d in directions
    ]
    separations = []
    for image in images:
        found = freeform.find_images(tiled, image=(image.real, image.imag))
        assert (~found.false).sum() == 5
        source = image - Sightline.of(tiled).deflector.at(0, image).deflection
        unnamed = freeform.find_images(tiled, (source.real, source.imag))
        assert (~unnamed.false).sum() == 5
        separations.append(np.sort(np.abs(unnamed.position[~unnamed.false] - image))[1])
    assert min(separations) < tiled.grid.tile


def test_a_pair_that_a_perturber_makes_is_real():
    lens, tiled = smooth.cored(), smooth.cored().tiled()
    body = {"theta_E": 0.04, "center_x": 0.12, "center_y": 1.33}
    both = Smooth([*lens.names, "POINT_MASS"], [*lens.arguments, body])
    perturbed = replace(
        tiled,
        lens=replace(tiled.lens, perturbers=[Perturber("point", 0.12, 1.33, (0, 1))]),
        posterior=tiled.posterior | {"perturber_theta_E": np.full((1, 1, 1), 0.04)},
    )
    source = both.source_of(0.15 + 1.37j)
    images = freeform.find_images(perturbed, source)
    near = images[np.abs(images.position - (0.12 + 1.33j)) < tiled.grid.tile]
    window = {"x_center": 0.12, "y_center": 1.33, "search_window": 0.4, "min_distance": 0.002}
    assert set(near.parity) == {"min", "saddle"}
    assert gaps(near.position, both.their_images(source, **window)).max() < 0.02
    assert not near.false.any()


def test_a_sphere_stands_in_for_a_maximum_just_when_it_splits_the_source():
    ensemble = run(freeform.read(EXAMPLES / "b1608.yaml"), rp=6, sp=3)
    deflector, (body,) = Sightline.of(ensemble).deflector, ensemble.lens.perturbers
    centre = complex(body.x, body.y)
    ray = centre - Deflector(deflector.parts[:2]).deflections(np.array([centre]))[0]
    offset = np.random.default_rng(1).uniform(-0.3, 0.3, (len(ensemble), 2)) @ [1, 1j]
    model, position = solve(deflector, ray + offset, ensemble.grid)
    splits = np.abs(offset) < ensemble.perturber_theta_E[:, 0]
    sums = np.bincount(model, np.sign(deflector.at(model, position).determinant))
    assert 0.2 < splits.mean() < 0.8
    assert_array_equal(sums, 1 - splits)
