"""Simulate, fit, calibrate and save a network."""

import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from freeform.errors import ExplainedError, InputError
from freeform.formats import real_galaxies, rung_inputs
from freeform.formats.output import check_suffix, check_writable, write_atomically
from freeform.neural import extras, scores
from freeform.neural.designs import DESIGNS, LENS
from freeform.neural.examples import Examples, simulate
from freeform.neural.network import FORMAT, Network
from freeform.neural.recipe import Recipe
from freeform.schema import plain
from freeform.simulate.survey.conditions import Survey
from freeform.simulate.survey.cutouts import Wanted
from freeform.simulate.survey.deflectors import Population
from freeform.simulate.survey.painting import RealGalaxy
from freeform.workers import Workers

type _Path = str | os.PathLike[str]

LEAST_THETA_E = 0.5
_HELD_OUT, _MOST_HELD_OUT = 0.1, 6000
_MOST_SOURCES = 20_000


def train(
    network: str,
    output: _Path | None = None,
    *,
    galaxies: Sequence[_Path] = (),
    sources: Sequence[_Path] = (),
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **choices: Any,
) -> dict[str, Any]:
    """Train `find`, `estimate` or `bnn`; write OUTPUT (.onnx), and its learning curve beside it.

    `galaxies` are real ones to paint lenses on, and `sources` real ones to lens. `choices` are the
    fields of `Recipe`. Returns the network's card, as plain data. Raises InputError.
    """
    recipe = Recipe.of(network=network, **choices)
    extras.require("train")
    design = DESIGNS[recipe.network]
    path = Path(f"{recipe.network}.onnx" if output is None else output)
    figure = _checked_outputs(path, force)
    if galaxies and recipe.network == "bnn":
        raise InputError("galaxies: does not apply to bnn, whose lens galaxies are generated")
    with Workers(threads, progress=progress) as workers, threadpool_limits(1, "blas"):
        real = real_galaxies.read(galaxies, recipe.pixel_scale, recipe.seeing)
        stamps = rung_inputs.read_stamps(sources, _MOST_SOURCES, "sources")
        training, validation = examples_for(recipe, real, stamps, workers)

    from freeform.neural.descent import Descent, threads_limited
    from freeform.neural.exporting import exported, with_card
    from freeform.plot.files import save_learning_curve

    epochs = recipe.epochs or design.epochs
    bar = tqdm(
        None,
        "Training",
        epochs * training.kinds.size,
        leave=False,
        disable=None if progress else True,
    )
    with threads_limited(threads), bar:
        descent = Descent(design, training, validation, recipe.seed)
        for epoch in descent.run(epochs, bar.update):
            bar.set_postfix_str(f"validation loss {epoch.validation_loss:.3f}")
        if not math.isfinite(descent.curve[descent.best_epoch].validation_loss):
            raise ExplainedError(advice="the loss is not finite; try another --seed")
        model = exported(descent.best, descent.scaling, design)
    scales = training.scales[training.kinds <= LENS]
    card = {
        "format": FORMAT,
        "network": recipe.network,
        "recipe": plain(recipe) | {"examples": training.kinds.size, "epochs": epochs},
        "real": {"galaxies": len(real), "sources": len(stamps)},
        "pixel_scales": [round(float(end), 4) for end in (scales.min(), scales.max())],
        "curve": [epoch._asdict() for epoch in descent.curve],
        "best_epoch": descent.best_epoch + 1,
        "widths": [1.0] * design.size,
    }
    trained = Network(recipe.network, with_card(model, card), str(path))
    trained.widths = scores.calibration(trained, validation)
    card |= {"widths": trained.widths.tolist(), "validation": scores.scores(trained, validation)}
    write_atomically(path, with_card(model, card))
    save_learning_curve(card, figure)
    return card | {"output": str(path), "figure": str(figure)}


def examples_for(
    recipe: Recipe, galaxies: Sequence[RealGalaxy], sources: Sequence[Any], workers: Workers
) -> tuple[Examples, Examples]:
    """For training and for validation, which share no real galaxy or source."""
    count = recipe.examples or DESIGNS[recipe.network].examples
    counts = count, min(math.ceil(count * _HELD_OUT), _MOST_HELD_OUT)
    least = LEAST_THETA_E if recipe.least_theta_E is None else recipe.least_theta_E
    radii = recipe.radii or ("logarithmic" if recipe.network == "find" else "uniform")
    survey = Survey(recipe.pixel_scale, recipe.seeing, recipe.depth)
    images = {"any": None, "doubles": 2, "quads": 4}[recipe.images]
    shuffling, *seeds = np.random.SeedSequence(recipe.seed).spawn(3)
    rng = np.random.default_rng(shuffling)
    populations = [Population(own, least, radii) for own in _split(rng, galaxies, "galaxies")]
    wanted = [Wanted(survey, images, own, least) for own in _split(rng, sources, "sources")]
    training, validation = (
        simulate(recipe.network, *parts, workers)
        for parts in zip(wanted, populations, counts, seeds, strict=True)
    )
    return training, validation


def _split[Real](rng: np.random.Generator, real: Sequence[Real], key: str) -> list[list[Real]]:
    mixed = [real[at] for at in rng.permutation(len(real))]
    if len(real) == 1:
        logging.getLogger("freeform").warning(f"{key}: with only one, none can be held out.")
        return [mixed, mixed]
    held = math.ceil(len(real) * _HELD_OUT)
    return [mixed[held:], mixed[:held]]


def _checked_outputs(path: Path, force: bool) -> Path:
    check_suffix(path, [".onnx"])
    figure = path.with_name(f"{path.stem}-learning.png")
    for own in (path, figure):
        check_writable(own)
        if own.exists() and not force:
            raise InputError(f"{own}: exists; change -o, or replace it with --force")
    return figure
