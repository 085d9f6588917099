"""Free-form models of strong gravitational lenses, and H0 from their time delays."""

import importlib
from typing import TYPE_CHECKING, Any

from freeform.version import __version__

if TYPE_CHECKING:
    from freeform import challenge, plot
    from freeform.analysis.best import keep_best
    from freeform.analysis.images import Images, find_images
    from freeform.analysis.prediction import predict
    from freeform.analysis.summary import summarize
    from freeform.analysis.unseen import clean, makes_unseen
    from freeform.constraints import Rows
    from freeform.converting import convert
    from freeform.cutout import Cutout
    from freeform.ensemble import Ensemble
    from freeform.errors import FreeformError, InputError, NoModelError
    from freeform.exporting import export
    from freeform.formats.inputs import read, read_all
    from freeform.formats.loading import load
    from freeform.inference import model
    from freeform.joining import joint
    from freeform.joint_ensemble import JointEnsemble
    from freeform.lens import Delay, Image, Lens, Perturber, Source
    from freeform.mass import Grid
    from freeform.measuring import measure
    from freeform.neural.candidates import Candidate, Candidates
    from freeform.neural.estimating import Estimate, estimate, estimate_each
    from freeform.neural.finding import find
    from freeform.neural.training import train
    from freeform.plot.page import report
    from freeform.settings import Settings
    from freeform.trials import calibrate, make_mocks

# Names load on first use, so that reading a file or asking for help does not wait for SciPy.
_HOMES = {
    "analysis.best": ["keep_best"],
    "analysis.images": ["Images", "find_images"],
    "analysis.prediction": ["predict"],
    "analysis.summary": ["summarize"],
    "analysis.unseen": ["clean", "makes_unseen"],
    "constraints": ["Rows"],
    "converting": ["convert"],
    "cutout": ["Cutout"],
    "ensemble": ["Ensemble"],
    "errors": ["FreeformError", "InputError", "NoModelError"],
    "exporting": ["export"],
    "formats.inputs": ["read", "read_all"],
    "formats.loading": ["load"],
    "inference": ["model"],
    "joining": ["joint"],
    "joint_ensemble": ["JointEnsemble"],
    "lens": ["Delay", "Image", "Lens", "Perturber", "Source"],
    "mass": ["Grid"],
    "measuring": ["measure"],
    "neural.candidates": ["Candidate", "Candidates"],
    "neural.estimating": ["Estimate", "estimate", "estimate_each"],
    "neural.finding": ["find"],
    "neural.training": ["train"],
    "plot.page": ["report"],
    "settings": ["Settings"],
    "trials": ["calibrate", "make_mocks"],
}

__all__ = [
    "Candidate",
    "Candidates",
    "Cutout",
    "Delay",
    "Ensemble",
    "Estimate",
    "FreeformError",
    "Grid",
    "Image",
    "Images",
    "InputError",
    "JointEnsemble",
    "Lens",
    "NoModelError",
    "Perturber",
    "Rows",
    "Settings",
    "Source",
    "__version__",
    "calibrate",
    "challenge",
    "clean",
    "convert",
    "estimate",
    "estimate_each",
    "export",
    "find",
    "find_images",
    "joint",
    "keep_best",
    "load",
    "make_mocks",
    "makes_unseen",
    "measure",
    "model",
    "plot",
    "predict",
    "read",
    "read_all",
    "report",
    "summarize",
    "train",
]


def __getattr__(name: str) -> Any:
    if name in ("challenge", "plot"):
        return importlib.import_module(f"freeform.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"freeform.{home}"), name)
    raise AttributeError(f"module 'freeform' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
