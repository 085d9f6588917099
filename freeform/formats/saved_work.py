"""A joint run's finished jobs, each in a file named by a digest of all that it depends on."""

import hashlib
import io
import json
import os
import secrets
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import scipy

from freeform.arc_report import ArcReport
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats.joint_result import arrays_of, ensemble_of, record_of
from freeform.formats.output import check_writable, replacing
from freeform.inference.arc_fit import ArcFit
from freeform.inference.arc_problem import ArcRows
from freeform.inference.ladder import Rung
from freeform.inference.likelihood import Curve, Likelihood
from freeform.inference.pooling import SharedDraws
from freeform.inference.problem import Tether
from freeform.inference.tasks import Survey
from freeform.version import fingerprint

_Arrays = Mapping[str, Any]


def key_of(*content: Any) -> str:
    """Of plain data, and of the code and libraries that work on it."""
    code = fingerprint(), np.__version__, scipy.__version__, numba.__version__
    return hashlib.sha256(json.dumps([code, content]).encode()).hexdigest()[:24]


class Outline(NamedTuple):
    """An ensemble's checks, and the shape of each quantity of one model."""

    ess_min: float
    rhat_max: float
    converged: bool
    shapes: dict[str, list[int]]

    @classmethod
    def of(cls, ensemble: Ensemble) -> Outline:
        shapes = {key: list(values.shape[2:]) for key, values in ensemble.posterior.items()}
        return cls(ensemble.ess_min, ensemble.rhat_max, ensemble.converged, shapes)


class SavedWork:
    """What is missing or damaged reads as None. With no folder, a temporary one serves."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        if folder is None:
            folder = tempfile.mkdtemp(prefix="freeform-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._folder = Path(folder).absolute()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cache: cannot make the folder {folder}: {error.strerror}") from None
        check_writable(self._folder / "seed.npz")

    def seed(self) -> int:
        """Drawn once, so that a run without a seed of its own can resume."""
        if (found := self._read("seed")) is not None:
            return int(found[0])
        self._write("seed", seed := secrets.randbelow(2**31), {})
        return seed

    def survey(self, key: str) -> Survey | None:
        if (found := self._read(f"survey-{key}")) is None:
            return None
        (gradient, below, rungs, start, step, reach, report), arrays = found
        draws = zip(arrays["log_H0"], *arrays["places"], arrays["speeds"], rungs, strict=True)
        given, alone = (Curve(start, step, arrays[name]) for name in ("given", "alone"))
        stars = Curve(start, step, arrays["stars"]) if "stars" in arrays else None
        return Survey(
            gradient,
            tuple(
                Rung._make((*own, Tether(*tether), *checks)) for *own, (tether, *checks) in draws
            ),
            below,
            Likelihood(given, alone, tuple(reach), stars),
            report and ArcFit(ArcRows._make(map(arrays.get, ArcRows._fields)), ArcReport(*report)),
        )

    def keep_survey(self, key: str, survey: Survey) -> None:
        gradient, rungs, below, (given, alone, reach, stars), arcs = survey
        log_H0, slopes, sets, speeds, *rest = zip(*rungs, strict=True)
        facts = gradient, below, list(zip(*rest, strict=True)), given.start, given.step, reach
        arrays: dict[str, Any] = {"log_H0": log_H0, "places": (slopes, sets), "speeds": speeds}
        if stars is not None:
            arrays["stars"] = stars.values
        if arcs is not None:
            arrays |= arcs.rows._asdict()
        self._write(
            f"survey-{key}",
            (*facts, arcs and arcs.report),
            arrays | {"given": given.values, "alone": alone.values},
        )

    def earlier_draws(self, run: str) -> Iterator[tuple[Sequence[str], SharedDraws, Any]]:
        """Those with the run's settings: their lenses' keys, the draws, and their log densities."""
        for path in sorted(self._folder.glob(f"draws-{run}-*.npz")):
            if (found := self._read(path.stem)) is not None:
                keys, arrays = found
                yield (
                    keys,
                    SharedDraws._make(map(arrays.get, SharedDraws._fields)),
                    arrays["density"],
                )

    def keep_draws(self, run: str, keys: Sequence[str], draws: SharedDraws, density: Any) -> None:
        self._write(f"draws-{run}-{key_of(keys)}", keys, draws._asdict() | {"density": density})

    def models(self, key: str) -> Ensemble | None:
        found = self._read(f"models-{key}")
        return found and ensemble_of(found[0][0], found[1], str(self._folder))

    def outline(self, key: str) -> Outline | None:
        """Of saved models, without the time that it takes to read them."""
        found = self._read(f"models-{key}", with_arrays=False)
        return found and Outline._make(found[0][1])

    def keep_models(self, key: str, ensemble: Ensemble) -> None:
        self._write(
            f"models-{key}", (record_of(ensemble), Outline.of(ensemble)), arrays_of(ensemble)
        )

    def _read(self, name: str, with_arrays: bool = True) -> tuple[Any, dict[str, Any]] | None:
        try:
            with zipfile.ZipFile(self._folder / f"{name}.npz") as file:
                # Reading a member whole checks its checksum before anything parses it.
                arrays = {
                    member.removesuffix(".npy"): np.load(io.BytesIO(file.read(member)))
                    for member in (file.namelist() if with_arrays else ["facts.npy"])
                }
            return json.loads(arrays.pop("facts").tobytes()), arrays
        except OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile:
            return None

    def _write(self, name: str, facts: Any, arrays: _Arrays) -> None:
        with replacing(self._folder / f"{name}.npz") as file:
            np.savez(file, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)
