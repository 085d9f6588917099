import os
from dataclasses import replace

import arviz
import h5netcdf
import numpy as np
import oracle
import pytest
import xarray
from conftest import DATA
from numpy.testing import assert_array_equal

import freeform
from freeform import InputError, Rows


def test_round_trip(ensemble, saved):
    loaded = freeform.load(saved)
    assert loaded.lens == ensemble.lens
    assert loaded.summary() == ensemble.summary()
    assert loaded.posterior.keys() == ensemble.posterior.keys()
    for name, values in ensemble.posterior.items():
        assert_array_equal(loaded.posterior[name], values)


def test_arviz_agrees_with_the_reported_diagnostics(ensemble, saved):
    data = arviz.from_netcdf(saved)
    names = ["H0", "kappa", "shear", "source", "perturber_theta_E"]
    ess, rhat = arviz.ess(data, var_names=names), arviz.rhat(data, var_names=names)
    assert min(ess[name].min() for name in names) == pytest.approx(ensemble.ess_min, rel=1e-3)
    assert max(rhat[name].max() for name in names) == pytest.approx(ensemble.rhat_max, abs=2e-3)


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_layout(ensemble, saved, engine):
    with xarray.open_datatree(saved, engine=engine) as tree:
        posterior = tree["posterior"]
        assert posterior["H0"].dims == ("chain", "draw")
        assert posterior["kappa"].dims == ("chain", "draw", "tile")
        assert posterior["shear"].dims == ("chain", "draw", "component")
        assert posterior["source"].dims == ("chain", "draw", "source_index", "xy")
        assert posterior["delay"].dtype == float
        assert_array_equal(tree["constant_data"]["tile_size"], ensemble.grid.size)
        assert tree.attrs["seed"] == 1


def test_the_file_alone_repeats_the_run(quad, tmp_path):
    def dense_centre(grid):
        return Rows.at_least("dense centre", 4, kappa=grid.ring == 0)

    first = freeform.model(replace(quad, name="透镜"), rp=4, priors=[dense_centre])
    first.save(tmp_path / "透镜.nc")
    loaded = freeform.load(tmp_path / "透镜.nc")
    assert_array_equal(freeform.model(loaded).kappa, first.kappa)
    with pytest.raises(InputError, match="grid cannot change"):
        freeform.model(loaded, radius=3)


def test_format_1_opens_whole():
    old = freeform.load(DATA / "format1.nc")
    assert (old.lens.name, old.lens.model.seed, len(old)) == ("PG1115+080", 1, 8)
    assert old.posterior.keys() == {"H0", "kappa", "shear", "source", "perturber_theta_E", "delay"}
    assert [rows.name for rows in old.priors] == ["dense centre"]
    assert oracle.lens_equation_error(old) < 1e-9


def test_a_smooth_file_of_format_2_opens():
    old = freeform.load(DATA / "format2.nc")
    assert (old.lens.model.prior, len(old), old["multipole"].shape[-1]) == ("smooth", 4, 44)
    delay = freeform.summarize(old, 3)["sources"][0]["delays"][0]
    assert delay["days"]["median"] == pytest.approx(old.delays[3, 0])


def test_a_file_of_format_4_opens_with_its_pixels():
    old = freeform.load(DATA / "format4.nc")
    assert (old.lens.cutout.image.shape, old.ranking.chi2.size, len(old)) == ((41, 41), 8, 4)
    assert not old.arcs.fault
    assert old.dispersion == pytest.approx(old.lens.kinematics.dispersion, rel=0.2)
    delay = freeform.summarize(old, 3)["sources"][0]["delays"][0]
    assert delay["days"]["median"] == pytest.approx(old.delays[3, 0])


def test_files_that_are_not_results(saved, tmp_path):
    (tmp_path / "cut.nc").write_bytes(saved.read_bytes()[:5000])
    xarray.Dataset({"x": np.arange(3)}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with h5netcdf.File(saved, "a") as file:
        file.attrs["format_version"] = 99
    causes = {"absent": "No such", "cut": "damaged", "other": "not a freeform", "lens": "upgrade"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.nc: .*{cause}"):
            freeform.load(tmp_path / f"{name}.nc")


def test_a_failed_write_loses_nothing(ensemble, saved, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    saved.write_text("older")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(InputError, match="No space"):
        ensemble.save(saved)
    assert saved.read_text() == "older"
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_keeps_links_and_permissions(ensemble, saved):
    link = saved.with_name("link.nc")
    link.symlink_to(saved)
    saved.chmod(0o600)
    ensemble.save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600
