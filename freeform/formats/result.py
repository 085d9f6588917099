"""The result file: netCDF-4 in ArviZ's layout, with all that is needed to repeat the run."""

import contextlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import h5netcdf
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from freeform.arc_report import ArcReport
from freeform.arrays import Floats
from freeform.constraints import Rows
from freeform.cutout import Cutout
from freeform.ensemble import Ensemble, Ranking
from freeform.errors import InputError
from freeform.formats.output import write_atomically
from freeform.joint_ensemble import JointEnsemble
from freeform.lens import Lens
from freeform.mass.multipoles import Modes
from freeform.schema import build, plain
from freeform.version import __version__

FORMAT_VERSION = 4

AXES_AND_UNITS = {
    "H0": ((), "km/s/Mpc"),
    "kappa": (("tile",), "1"),
    "shear": (("component",), "1"),
    "source": (("source_index", "xy"), "arcsec"),
    "perturber_theta_E": (("perturber",), "arcsec"),
    # Spelt "days", xarray would turn the numbers into time spans.
    "delay": (("delay_index",), "d"),
    "kappa_ext": ((), "1"),
    "slope": (("term",), "1"),
    "multipole": (("term", "shape"), "1"),
    "external_shear": (("component",), "1"),
    "amplitude": (("amplitude_index",), "1"),
    "offset": (("image", "xy"), "arcsec"),
    "perturber_distortion": (("perturber", "distortion"), "arcsec"),
    "dispersion": ((), "km/s"),
    "image_chi2": ((), "1"),
    "Om": ((), "1"),
    "H0_statistical": ((), "km/s/Mpc"),
    "mean_slope_factor": ((), "1"),
}
_PIXEL_AXES = {
    "image": ("row", "column"),
    "noise": ("row", "column"),
    "psf": ("psf_row", "psf_column"),
    "psf_step": ("one",),
    "to_sky": ("xy", "pixel_axis"),
    "centre": ("pixel_axis",),
}
_MODE_LENGTHS = ("pivot", "core", "edge")


def run_attributes(run: Ensemble | JointEnsemble, seed: int | None) -> dict[str, Any]:
    return {
        "inference_library": "freeform",
        "inference_library_version": __version__,
        "format_version": FORMAT_VERSION,
        "seed": seed,
        "ess_min": run.ess_min,
        "rhat_max": run.rhat_max,
        "converged": int(run.converged),
    } | ({"filters": json.dumps(run.filters)} if run.filters else {})


def stored_filters(run: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(map(str, json.loads(run.get("filters", "[]"))))


def attributes(ensemble: Ensemble) -> dict[str, Any]:
    observation = plain(ensemble.lens)
    settings = observation.pop("model")
    run = run_attributes(ensemble, settings["seed"]) | {
        "input": json.dumps(observation),
        "settings": json.dumps(settings),
        "defaulted": json.dumps(ensemble.defaulted),
    }
    if ensemble.arcs:
        run["arcs"] = json.dumps(ensemble.arcs._asdict())
    if ensemble.joined:
        run["joined"] = ensemble.joined
    return run


def store_posterior(file: Any, posterior: Mapping[str, Floats], converged: bool) -> None:
    group = file.create_group("posterior")
    # Whoever opens the draws alone must see that they did not converge, too.
    group.attrs["converged"] = int(converged)
    for name, values in posterior.items():
        axes, units = AXES_AND_UNITS[name]
        _store(group, name, ("chain", "draw", *axes), values, units)


def store_cutout(group: Any, cutout: Cutout) -> None:
    for name, values in cutout.arrays().items():
        for axis, length in zip(_PIXEL_AXES[name], values.shape, strict=True):
            if axis not in group.dimensions:
                group.dimensions[axis] = length
        group.create_variable(
            name, _PIXEL_AXES[name], data=values, compression="gzip", shuffle=True
        )


def stored_cutout(file: Any, group: str) -> Cutout | None:
    if group not in file:
        return None
    return Cutout.from_arrays({name: file[group][name][...] for name in _PIXEL_AXES})


def store_ranking(file: Any, ranking: Ranking | None) -> None:
    if ranking is None:
        return
    group = file.create_group("ranking")
    _store(group, "image_chi2", ("model",), ranking.chi2, "1")
    _store(group, "kept", ("model",), ranking.kept.astype(np.int8), "1")
    _store(group, "pixels", (), np.array(ranking.pixels), "1")
    if ranking.by_lens is not None:
        _store(group, "lens_chi2", ("lens", "model"), ranking.by_lens, "1")


def stored_ranking(file: Any, models: int) -> Ranking | None:
    if "ranking" not in file:
        return None
    group = file["ranking"]
    chi2, kept = group["image_chi2"][...], group["kept"][...] != 0
    if not chi2.shape == kept.shape == (kept.size,) or kept.sum() != models:
        raise ValueError("the ranking does not match the models")
    by_lens = group["lens_chi2"][...] if "lens_chi2" in group else None
    return Ranking(chi2, kept, int(group["pixels"][...]), by_lens)


def save(ensemble: Ensemble, path: str | os.PathLike[str]) -> None:
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        file.attrs.update(attributes(ensemble))
        store_posterior(file, ensemble.posterior, ensemble.converged)
        store_ranking(file, ensemble.ranking)
        constant = file.create_group("constant_data")
        for name in ("x", "y", "size"):
            _store(constant, f"tile_{name}", ("tile",), getattr(ensemble.grid, name), "arcsec")
        if modes := ensemble.modes:
            _store(constant, "mode_order", ("mode",), modes.orders, "1")
            _store(constant, "mode_tilt", ("mode",), modes.tilts.real, "1")
            _store(constant, "mode_wave", ("mode",), modes.tilts.imag, "1")
            constant.attrs.update({f"mode_{name}": getattr(modes, name) for name in _MODE_LENGTHS})
        if cutout := ensemble.lens.cutout:
            store_cutout(file.create_group("imaging"), cutout)
        if ensemble.priors:
            described = json.dumps([_describe(rows) for rows in ensemble.priors])
            text = np.frombuffer(described.encode(), np.uint8)
            group = file.create_group("user_priors")
            group.dimensions["byte"] = text.size
            group.create_variable("json", ("byte",), data=text, compression="gzip")
    write_atomically(path, content.getbuffer())


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Whatever goes wrong inside is the file's fault."""
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: is not a freeform result, or is damaged ({error})") from None


def read(file: Any, path: str) -> Ensemble:
    stored, constant, modes = file["posterior"], file["constant_data"], None
    if "multipole" in stored:
        lists = (constant[f"mode_{name}"][...] for name in ("order", "tilt", "wave"))
        modes = modes_of(*lists, *(constant.attrs[f"mode_{name}"] for name in _MODE_LENGTHS))
    priors = json.loads(file["user_priors/json"][...].tobytes()) if "user_priors" in file else []
    posterior = {name: stored[name][...] for name in AXES_AND_UNITS if name in stored}
    ensemble = restored(file.attrs, posterior, modes, stored_cutout(file, "imaging"), path)
    ranking = stored_ranking(file, len(ensemble))
    return replace(ensemble, priors=tuple(map(_restore, priors)), ranking=ranking)


def restored(
    run: Mapping[str, Any],
    posterior: dict[str, Floats],
    modes: Modes | None,
    cutout: Cutout | None,
    path: str,
) -> Ensemble:
    """The inverse of `attributes`."""
    described = json.loads(run["input"]) | {"model": json.loads(run["settings"])}
    if described.get("imaging") != (cutout and {"digest": cutout.digest}):
        raise ValueError("the pixels are missing, or are not those of the run")
    ensemble = Ensemble(
        build(Lens, described | {"imaging": cutout}, lambda _: f"{path}: "),
        posterior,
        float(run["ess_min"]),
        float(run["rhat_max"]),
        bool(run["converged"]),
        filters=stored_filters(run),
        modes=modes,
        defaulted=tuple(map(str, json.loads(run.get("defaulted", "[]")))),
        joined=int(run.get("joined", 0)),
        arcs=ArcReport(**json.loads(run["arcs"])) if "arcs" in run else None,
    )
    _check_models(ensemble)
    return ensemble


def modes_of(*parts: ArrayLike) -> Modes:
    """From the orders, tilts and waves, and then the lengths."""
    orders, tilts, waves, *lengths = map(np.asarray, parts)
    if not orders.shape == tilts.shape == waves.shape or not 0 <= orders.min() <= orders.max() < 99:
        raise ValueError("the modes do not match each other")
    return Modes(orders.astype(int), tilts + 1j * waves, *(float(one.item()) for one in lengths))


def _check_models(ensemble: Ensemble) -> None:
    lens, posterior = ensemble.lens, ensemble.posterior
    shapes: dict[str, tuple[int, ...]] = {
        "kappa": (len(ensemble.grid),),
        "shear": (2,),
        "source": (len(lens.sources), 2),
        "perturber_theta_E": (len(lens.perturbers),),
        "delay": (len(lens.all_delays),),
        "H0": () if lens.has_H0 else (0,),
        "kappa_ext": () if lens.kappa_ext else (0,),
        "dispersion": () if lens.kinematics or "dispersion" in posterior else (0,),
        "image_chi2": () if "image_chi2" in posterior else (0,),
    }
    if ensemble.modes:
        terms = posterior["slope"].shape[-1]
        shapes |= {
            "slope": (terms,),
            "multipole": (terms, ensemble.modes.shapes),
            "external_shear": (2,),
            "amplitude": (3,),
            "perturber_distortion": (len(lens.perturbers), 3),
        }
    for name, shape in shapes.items():
        values = posterior.get(name, np.empty(0))
        if 0 not in shape and (
            values.shape != (*posterior["kappa"].shape[:2], *shape) or not values.size
        ):
            raise ValueError(f"{name} is missing, or does not match the lens and its settings")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} has values that are not numbers")


def _store(group: Any, name: str, axes: tuple[str, ...], values: ArrayLike, units: str) -> None:
    for axis, length in zip(axes, np.shape(values), strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = length
            group.create_variable(axis, (axis,), data=np.arange(length))
    group.create_variable(name, axes, data=values).attrs["units"] = units


def _describe(rows: Rows) -> dict[str, Any]:
    terms = {
        key: {"columns": matrix.shape[1]}
        | {part: getattr(matrix, part).tolist() for part in ("data", "indices", "indptr")}
        for key, matrix in rows.terms.items()
    }
    limit = rows.limit.tolist()
    return {"name": rows.name, "is_equality": rows.is_equality, "limit": limit, "terms": terms}


def _restore(described: dict[str, Any]) -> Rows:
    terms = {}
    for key, stored in described["terms"].items():
        parts = stored["data"], stored["indices"], stored["indptr"]
        terms[key] = sparse.csr_array(parts, shape=(len(described["limit"]), stored["columns"]))
        terms[key].check_format()
    make = Rows.equal if described["is_equality"] else Rows.at_most
    return make(described["name"], described["limit"], **terms)
