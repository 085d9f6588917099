"""Write a result in the format of another tool."""

import importlib
import os
from contextlib import ExitStack
from pathlib import Path

from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.formats.exports.kinds import KINDS, kind_of, paths_for
from freeform.formats.exports.request import Options, Request
from freeform.formats.loading import load
from freeform.formats.output import replacing
from freeform.joint_ensemble import JointEnsemble
from freeform.schema import build


def export(
    result: Ensemble | JointEnsemble | str | os.PathLike[str],
    to: str | None,
    output: str | os.PathLike[str],
    *,
    lens: str | None = None,
    model: Choice = None,
    models: int | None = None,
    pixel_scale: float | None = None,
    field: float | None = None,
    centre: tuple[float | str, float | str] | None = None,
) -> list[Path]:
    """Write fits, csv, lenstronomy, coolest or hierarc, and return the files' paths.

    `result` may be its file. If `to` is None, the output's name decides. `lens` picks one of a
    joint result. `model` is one model's index or "mean", and `models` a number of them, spread
    over the ensemble. Maps have pixels of `pixel_scale` arcsec over a square of side `field`,
    about a lens whose `centre` is RA and Dec. Raises InputError, and then leaves any older files
    as they were.
    """
    kind = kind_of(to, output)
    given = {
        "model": model,
        "models": models,
        "pixel_scale": pixel_scale,
        "field": field,
        "centre": centre,
    }
    for key, value in given.items():
        if value is not None and key not in kind.options:
            others = ", ".join(other.name for other in KINDS.values() if key in other.options)
            raise InputError(f"{key}: does not apply to {kind.name}, only to {others}")
    options, paths = build(Options, given), paths_for(kind, output)
    if isinstance(result, str | os.PathLike):
        result = load(result)
    request = Request(result if lens is None else result.lens_named(lens), kind, options, paths)
    # Each format waits only for the libraries that it needs.
    contents = importlib.import_module(f"freeform.formats.exports.{kind.name}").contents(request)
    # No file takes its place until all are written.
    with ExitStack() as drafts:
        for path, content in zip(paths, contents, strict=True):
            file = drafts.enter_context(replacing(path))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    return paths
