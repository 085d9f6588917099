"""The result file of a joint run. Each quantity of the models is one variable for all lenses.

A group for each lens would take far longer to write, and to open, than to fill.
"""

import json
import math
import os
import weakref
from collections.abc import Mapping
from typing import Any, BinaryIO

import h5netcdf
import h5py
import numpy as np

from freeform.arrays import Floats
from freeform.cutout import Cutout
from freeform.ensemble import Ensemble
from freeform.formats import result
from freeform.formats.output import replacing
from freeform.joint_ensemble import JointEnsemble, Member
from freeform.mass.multipoles import Modes
from freeform.schema import build, plain
from freeform.settings import Shared

_SHARED = ("H0", "H0_statistical", "Om", "mean_slope_factor", "amplitude", "image_chi2")
_PIXELS = "imaging_"
_TILE_PARTS = ("x", "y", "size")


def record_of(ensemble: Ensemble) -> dict[str, Any]:
    """All but the models and the pixels, as plain data."""
    record, modes = result.attributes(ensemble), ensemble.modes
    if modes is not None:
        lists = [part.tolist() for part in (modes.orders, modes.tilts.real, modes.tilts.imag)]
        record["modes"] = [*lists, modes.pivot, modes.core, modes.edge]
    return record


def arrays_of(ensemble: Ensemble) -> dict[str, Floats]:
    """The models and the pixels."""
    pixels = ensemble.lens.cutout.arrays() if ensemble.lens.cutout else {}
    return {**ensemble.posterior, **{_PIXELS + name: part for name, part in pixels.items()}}


def ensemble_of(record: Mapping[str, Any], arrays: Mapping[str, Floats], path: str) -> Ensemble:
    """The inverse of `record_of` and `arrays_of`."""
    posterior = {name: part for name, part in arrays.items() if not name.startswith(_PIXELS)}
    pixels = {name.removeprefix(_PIXELS): arrays[name] for name in arrays.keys() - posterior.keys()}
    return _restored(record, posterior, Cutout.from_arrays(pixels) if pixels else None, path)


def _restored(
    record: Mapping[str, Any], posterior: dict[str, Floats], cutout: Cutout | None, path: str
) -> Ensemble:
    modes: Modes | None = result.modes_of(*record["modes"]) if "modes" in record else None
    return result.restored(record, posterior, modes, cutout, path)


def save(joint: JointEnsemble, path: str | os.PathLike[str]) -> None:
    """One lens's models and pixels are in memory at a time."""
    starts = _starts(joint.members)
    with replacing(path) as stream:
        with h5netcdf.File(stream, "w") as file:
            _lay_out(file, joint, starts)
        with h5py.File(stream, "r+") as file:
            models = {name: file["models"][name] for name in starts}
            tiles = {part: file["constant_data"][f"tile_{part}"] for part in _TILE_PARTS}
            records, imaged = [], []
            for at in range(len(joint.members)):
                ensemble = joint.fetch(at)
                records.append(json.dumps(record_of(ensemble)))
                if ensemble.lens.cutout:
                    imaged.append(at)
                for name, values in ensemble.posterior.items():
                    columns = values.reshape(*values.shape[:2], -1).transpose(2, 0, 1)
                    models[name][slice(*starts[name][at : at + 2])] = columns
                for part, stored in tiles.items():
                    stored[slice(*starts["kappa"][at : at + 2])] = getattr(ensemble.grid, part)
            file["lenses/record"][:] = records
        if imaged:
            with h5netcdf.File(stream, "r+") as file:
                for at in imaged:
                    if cutout := joint.fetch(at).lens.cutout:
                        result.store_cutout(file.create_group(f"{_PIXELS}{at}"), cutout)


def _starts(members: tuple[Member, ...]) -> dict[str, list[int]]:
    """For each quantity, where each lens's columns start, and last where they all end."""
    names = dict.fromkeys(name for member in members for name in member.shapes)
    return {
        name: np.cumsum([0, *(math.prod(m.shapes.get(name, [0])) for m in members)]).tolist()
        for name in names
    }


def _lay_out(file: Any, joint: JointEnsemble, starts: dict[str, list[int]]) -> None:
    file.attrs.update(
        result.run_attributes(joint, joint.shared.seed),
        joint_settings=json.dumps(plain(joint.shared)),
        reweighted_from=joint.reweighted_from,
    )
    result.store_posterior(file, joint.posterior, joint.converged)
    result.store_ranking(file, joint.ranking)

    lenses, text = file.create_group("lenses"), h5py.string_dtype()
    lenses.dimensions["lens"] = len(joint.members)
    lenses.create_variable("lens", ("lens",), text)[:] = joint.names
    lenses.create_variable("record", ("lens",), text)
    described = [json.dumps(member._asdict()) for member in joint.members]
    lenses.create_variable("summary", ("lens",), text)[:] = described

    models, constant = file.create_group("models"), file.create_group("constant_data")
    models.dimensions.update(zip(("chain", "draw"), joint.posterior["H0"].shape, strict=True))
    for name, own in starts.items():
        axis = f"{name}_column"
        models.dimensions[axis] = own[-1]
        variable = models.create_variable(name, (axis, "chain", "draw"), float)
        variable.attrs["units"] = result.AXES_AND_UNITS[name][1]
        owners = np.repeat(np.arange(len(joint.members)), np.diff(own))
        models.create_variable(f"{name}_lens", (axis,), data=owners)
    constant.dimensions["kappa_column"] = starts["kappa"][-1]
    for part in _TILE_PARTS:
        constant.create_variable(f"tile_{part}", ("kappa_column",), float).attrs["units"] = "arcsec"


def read(file: Any, stream: BinaryIO, path: str) -> JointEnsemble:
    """From a netCDF file, and the stream under it."""
    run = file.attrs
    shared = build(Shared, json.loads(run["joint_settings"]), lambda _: f"{path}: ")
    posterior = {
        name: file["posterior"][name][...] for name in _SHARED if name in file["posterior"]
    }
    members = tuple(Member(**json.loads(text)) for text in file["lenses/summary"][...])
    starts, draws = _starts(members), posterior["H0_statistical"].shape
    if not members or not all(np.isfinite(part).all() for part in posterior.values()):
        raise ValueError("it has no lenses, or draws that are not numbers")

    # The file stays open, so a later one of the same name changes nothing.
    kept = os.fdopen(os.dup(stream.fileno()), "rb", buffering=0)

    def fetch(at: int) -> Ensemble:
        with result.reading(path), h5py.File(kept, "r") as file:
            models = {}
            for name, shape in members[at].shapes.items():
                columns = file["models"][name][slice(*starts[name][at : at + 2])]
                models[name] = np.moveaxis(columns, 0, -1).reshape(*draws, *shape).copy()
            cutout = result.stored_cutout(file, f"{_PIXELS}{at}")
            return _restored(json.loads(file["lenses/record"][at]), models, cutout, path)

    weakref.finalize(fetch, kept.close)
    filtering = result.stored_filters(run), result.stored_ranking(file, math.prod(draws))
    return JointEnsemble(shared, posterior, members, fetch, int(run["reweighted_from"]), *filtering)
