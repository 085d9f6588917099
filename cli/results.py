"""`freeform summary`, `predict` and `filter`."""

import argparse
import json
from typing import Any

import freeform

from . import files, options, status


def register(commands: Any) -> None:
    about = "print the Einstein radius, mass, shape, magnifications and delays"
    summary = options.add_command(commands, "summary", about, _summary)
    about = "find all images of a source, with their parities, magnifications and delays"
    predict = options.add_command(commands, "predict", about, _predict)
    about = "keep the models that best fit the image, or that make no unseen image"
    keep = options.add_command(commands, "filter", about, _filter)
    for parser in (summary, predict, keep):
        options.add_result(parser)
        options.add_json(parser)
    for parser in (summary, predict):
        options.add_model(parser, "the whole ensemble")
    options.add_source(predict)
    keep.add_argument(
        "--keep",
        type=int,
        metavar="N",
        help="keep the N models that best fit the image (default: 300, unless --clean is given)",
    )
    keep.add_argument(
        "--clean",
        action="store_true",
        help="first keep the models that make no bright image besides the observed ones",
    )
    keep.add_argument(
        "--bright",
        type=float,
        metavar="F",
        help="bright is F times the faintest observed image, or more (default: 0.1)",
    )
    keep.add_argument(
        "-o", "--output", help="the new result file (default: RESULT-best.nc, or RESULT-clean.nc)"
    )


def show_overview(ensemble: freeform.Ensemble, summary: dict[str, Any], as_json: bool) -> None:
    from freeform.formats import tables

    _show(summary, [tables.overview(ensemble, summary)], as_json)


def show_joint(
    joint: freeform.JointEnsemble, path: str, as_json: bool, in_brief: bool = False, **more: Any
) -> None:
    from freeform.formats import joint_tables

    summary = joint.summary() | more | {"output": path}
    _show(summary, joint_tables.headline(joint, summary, in_brief), as_json)


def _summary(given: argparse.Namespace) -> int:
    from freeform.formats import tables

    load = files.one_or_all if given.model is None else files.one_lens
    ensemble = load(given.result, given.lens)
    if isinstance(ensemble, freeform.JointEnsemble):
        show_joint(ensemble, given.result, given.json)
        return status.of(ensemble, given.result)
    with status.about(given.result):
        summary = freeform.summarize(ensemble, given.model)
    shown = [tables.overview(ensemble, summary), *tables.summary_tables(summary)]
    _show(summary | {"output": given.result}, shown, given.json)
    return status.of(ensemble, given.result)


def _predict(given: argparse.Namespace) -> int:
    from freeform.formats import tables

    ensemble = files.one_lens(given.result, given.lens)
    with status.about(given.result):
        prediction = freeform.predict(ensemble, model=given.model, **options.source_given(given))
    _show(prediction | {"output": given.result}, tables.prediction_tables(prediction), given.json)
    return status.of(ensemble, given.result)


def _filter(given: argparse.Namespace) -> int:
    if given.bright is not None and not given.clean:
        raise freeform.InputError("bright: applies only with --clean")
    ranks = given.keep is not None or not given.clean
    whole = (files.one_lens if given.clean else files.one_or_all)(given.result, given.lens)
    ending = files.ending_for(given.lens, "-best.nc" if ranks else "-clean.nc")
    output = files.output_path(given.output, given.result, ending, [".nc"])
    kept: Any = whole
    counts: dict[str, Any] = {"models_before": len(whole)}
    with status.about(given.result):
        if given.clean:
            kept = freeform.clean(kept, **_if_given(bright=given.bright))
            counts["unseen_share"] = (len(whole) - len(kept)) / len(whole)
        if ranks:
            kept = freeform.keep_best(kept, **_if_given(keep=given.keep))
            counts["pixels"] = kept.ranking.pixels
    kept.save(output)
    counts["kept"] = len(kept)
    if isinstance(kept, freeform.JointEnsemble):
        show_joint(kept, output, given.json, in_brief=True, **counts)
    else:
        show_overview(kept, kept.summary() | counts | {"output": output}, given.json)
    return status.of(kept, output)


def _if_given(**choices: Any) -> dict[str, Any]:
    return {key: value for key, value in choices.items() if value is not None}


def _show(result: dict[str, Any], shown: list[Any], as_json: bool) -> None:
    from freeform.formats import tables

    text = json.dumps(result) if as_json else tables.as_text(shown, tables.notes_on(result))
    print(text, flush=True)
