"""Trials with a known H0, from the choices to the files."""

import dataclasses
import os
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from freeform import plot
from freeform.errors import InputError
from freeform.formats import inputs, mock_folder
from freeform.formats.output import check_suffix, check_writable
from freeform.lens import Lens
from freeform.settings import Settings
from freeform.simulate.calibration import Trial, run_trials
from freeform.simulate.mocks import MockSet, make_mock
from freeform.simulate.recipe import Recipe
from freeform.simulate.scores import summarize_scores


def make_mocks(
    count: int | None = None,
    *,
    H0: float | None = None,
    Om: float | None = None,
    profile: str | None = None,
    images: str | None = None,
    seed: int | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> MockSet:
    """Simulate lenses, and write them with their truth to the folder `output`, if it is given.

    By default there are 100 power-law lenses, quads and doubles in turn, with H0 70, Om 0.27 and a
    new seed. Raises InputError.
    """
    recipe = Recipe.of(count=count, H0=H0, Om=Om, profile=profile, images=images, seed=seed)
    if output is not None:
        mock_folder.prepare(output)
    indices = tqdm(
        range(recipe.count), "Simulating", leave=False, disable=None if progress else True
    )
    mocks = MockSet(recipe, [make_mock(recipe, index) for index in indices])
    if output is not None:
        mock_folder.write(mocks, output)
    return mocks


def calibrate(
    folder: str | os.PathLike[str] | None = None,
    *,
    count: int | None = None,
    H0: float | None = None,
    Om: float | None = None,
    profile: str | None = None,
    images: str | None = None,
    seed: int | None = None,
    H0_range: tuple[float, float] | None = None,
    output: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Model the mocks in `folder`, or else new ones, and score their H0 against the truth.

    `H0` is the truth, and `H0_range` the setting that `model` calls H0. Other `settings` go to
    `model`. `output` names a figure to write. Returns plain data. Raises InputError, or
    NoModelError if no lens has a model.
    """
    recipe = Recipe.of(count=count, H0=H0, Om=Om, profile=profile, images=images, seed=seed)
    if H0_range is not None:
        settings["H0"] = _checked_range(H0_range)
    if output is not None:
        check_suffix(output, plot.SUFFIXES)
        check_writable(output)
    if folder is None or Om is not None:
        settings["Om"] = recipe.Om
    Settings().updated(**{key: value for key, value in settings.items() if key != "priors"})

    if folder is None:
        trials = [Trial(partial(_mock_lens, recipe, index)) for index in range(recipe.count)]
        origin = {"folder": None, "profile": recipe.profile}
    else:
        if profile is not None or images is not None:
            key = "images" if profile is None else "profile"
            raise InputError(f"{key}: chooses new mocks, so it does not apply to a folder")
        contents = mock_folder.read(folder)
        if H0 is not None and recipe.H0 != contents.H0:
            raise InputError(
                f"H0: is the truth, which {Path(folder, mock_folder.TRUTH)} gives as "
                f"{contents.H0:g}; leave it out. The limits on the models' H0 are H0-range."
            )
        recipe = dataclasses.replace(recipe, H0=contents.H0)
        if contents.Om is not None:
            settings.setdefault("Om", contents.Om)
        files = contents.files if count is None else contents.files[: recipe.count]
        trials = [Trial(inputs.read(path), str(path)) for path in files]
        origin = {"folder": os.fspath(folder), "profile": None}

    scores = run_trials(trials, recipe.H0, recipe.seed, settings, threads, progress)
    result = summarize_scores(scores, recipe.H0) | origin | {"seed": recipe.seed}
    if output is not None:
        from freeform.plot.files import save_calibration

        save_calibration(result, output)
    return result | {"output": None if output is None else os.fspath(output)}


def _mock_lens(recipe: Recipe, index: int) -> Lens:
    return make_mock(recipe, index).lens


def _checked_range(limits: Any) -> tuple[float, float]:
    try:
        checked = Settings().updated(H0=limits)
    except InputError as error:
        raise InputError(str(error).replace("H0", "H0-range")) from None
    if checked.H0_is_fixed:
        raise InputError("H0-range: needs two different limits; a fixed H0 cannot be scored")
    return checked.H0
