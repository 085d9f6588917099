"""Open a result file of either kind."""

import os

import h5netcdf

from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats import joint_result, result
from freeform.joint_ensemble import JointEnsemble


def load(path: str | os.PathLike[str]) -> Ensemble | JointEnsemble:
    """Read a result file. One that is missing, damaged or foreign raises InputError."""
    try:
        with (
            open(path, "rb") as stream,
            result.reading(str(path)),
            h5netcdf.File(stream, "r") as file,
        ):
            run = file.attrs
            if run.get("inference_library") != "freeform":
                raise InputError(f"{path}: is a netCDF file, but not a freeform result")
            if (version := run["format_version"]) > result.FORMAT_VERSION:
                raise InputError(f"{path}: has format {version}; upgrade freeform to read it")
            if "joint_settings" in run:
                return joint_result.read(file, stream, str(path))
            return result.read(file, str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None
