"""Results as titled tables of text, for a terminal, a notebook or a page."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from freeform.ensemble import Ensemble
from freeform.intervals import spell
from freeform.joint_ensemble import JointEnsemble
from freeform.schema import plain

_Data = dict[str, Any]


class Table(NamedTuple):
    """Without a header, each row is a label and a value."""

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


def as_text(tables: Iterable[Table], notes: Iterable[str] = ()) -> str:
    blocks = []
    for title, rows, header in tables:
        lines = [header, *rows] if header else rows
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = [
            "  " + "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
        ]
        blocks.append("\n".join([title, *body]))
    return "\n".join(["\n\n".join(blocks), *(f"Note: {note}" for note in notes)])


def overview(ensemble: Ensemble, summary: _Data) -> Table:
    """The run and its headline numbers, from either kind of summary."""
    used, stars = ensemble.lens.model, ensemble.lens.kinematics
    if summary["H0_measured"]:
        what = " (median and 68% interval)" * (summary["models"] > 1)
        H0 = f"{spell(summary['H0'], 1)} km/s/Mpc{what}"
    elif summary["H0"]:
        H0 = f"fixed at {used.H0[0]:g} km/s/Mpc"
    else:
        H0 = "not measured: the lens has no delays"
    shear = ", ".join(spell(part, 3) for part in summary["shear"])
    lines = {
        "H0": H0,
        "kappa_ext": summary["kappa_ext"] and spell(summary["kappa_ext"], 3),
        "Dispersion": stars
        and f"{spell(summary['dispersion'], 0)} km/s "
        f"(measured {stars.dispersion:g} +- {stars.sigma:g})",
        "Arcs": ensemble.arcs and ensemble.arcs.line(),
        "Image chi^2": image_line(ensemble, summary),
        "Shear": f"{shear} (of all mass beyond the map)" if used.shear else "none",
        "Perturbers": ", ".join(f"theta_E {spell(one, 2)}" for one in summary["perturber_theta_E"]),
        "Positions": not ensemble.lens.positions_are_exact and _position_errors(summary),
        "Grid": f"{summary['tiles']} tiles (rp {used.rp}, sp {used.sp}) out to "
        f"{ensemble.grid.radius:.3g} arcsec{', point-symmetric' if used.symmetric else ''}",
        "Chains": chains_line(ensemble),
        "Saved": summary.get("output"),
    }
    title = f"{_subject(summary)}, {used.prior} prior, seed {used.seed}"
    return Table(title, [(label, text) for label, text in lines.items() if text])


def notes_on(result: _Data) -> list[str]:
    """What a reader of a summary or a prediction must know."""
    notes = list(result.get("notes", ()))
    if result.get("H0_measured"):
        notes.append(_what_H0_rests_on(result))
    if result.get("kappa_ext"):
        notes.append("kappa, shear and the source are given as if there were no kappa_ext.")
    if result.get("H0_assumed"):
        notes.append(
            f"Days and solar masses assume H0 = {result['H0_assumed']:g}, and go as 1 / H0."
        )
    return notes


def _what_H0_rests_on(result: _Data) -> str:
    if result["prior"] == "uniform":
        return "Under the uniform prior, H0 also depends on rp and the map's radius."
    has_arcs = result.get("arcs") and not result["arcs"]["fault"]
    prior = "the prior's mass sheet" if has_arcs else "the prior's slope"
    if result.get("dispersion"):
        return f"H0 rests on {prior} and on the dispersion, read as a round galaxy's."
    data = "arcs" if has_arcs else "one source's point images"
    return f"H0 rests on {prior}, which {data} cannot measure."


def summary_tables(summary: _Data) -> list[Table]:
    inner, outer = summary["slope_range"]
    lens = [
        ("Einstein radius", _with_unit(summary["einstein_radius"], "arcsec")),
        ("Mass inside it", _with_unit(summary["einstein_mass"], "solar masses")),
        ("Slope", f"{spell(summary['slope'])} from {inner:.3g} to {outer:.3g} arcsec"),
    ]
    if summary["shear_angle"]:
        lens.append(("External shear", spell(summary["shear_strength"])))
        lens.append(("Its direction", _with_unit(summary["shear_angle"], "degrees east of north")))
    if summary["time_delay_distance"]:
        lens.append(("Time-delay distance", _with_unit(summary["time_delay_distance"], "Mpc")))
    lens.append(("Unseen bright images", _how_often(summary["unseen_share"], summary)))
    keys = ("kappa", "enclosed_kappa", "slope", "ellipticity", "position_angle")
    profile = Table(
        "Against radius",
        [[f"{at['radius']:.3g}", *(spell(at[key]) for key in keys)] for at in summary["profile"]],
        ("Arcsec", "kappa", "Enclosed kappa", "Slope", "1 - b/a", "PA, degrees"),
    )
    tables = [Table("The lens", lens), profile]
    for source in summary["sources"]:
        label = source_label(source["number"], source["name"])
        images = [
            (image["name"], image["parity"], spell(image["magnification"]))
            for image in source["images"]
        ]
        delays = [
            (
                lag["from"],
                lag["to"],
                spell(lag["days"]),
                _measured(lag["measured"]),
                spell(lag["fermat_potential"]),
            )
            for lag in source["delays"]
        ]
        tables += [
            Table(f"Position of {label}", _position(source, source["z_source"])),
            Table(f"Images of {label}", images, ("Image", "Parity", "Magnification")),
            Table(
                f"Delays of {label}", delays, ("From", "To", "Days", "Measured", "Fermat, arcsec^2")
            ),
        ]
    return tables


def prediction_tables(prediction: _Data) -> list[Table]:
    facts = [*_position(prediction["source"], prediction["z_source"]), multiplicity(prediction)]
    if prediction["unseen_share"] is not None:
        facts.append(("Unseen bright images", _how_often(prediction["unseen_share"], prediction)))
    facts.append(("False images, left out", _how_often(prediction["false_share"], prediction)))
    return [Table(_subject(prediction), facts), *image_tables(prediction)]


def multiplicity(prediction: _Data) -> tuple[str, str]:
    return "Number of images", ", ".join(
        str(count["images"]) + f" ({_percent(count['share'])})" * (prediction["models"] > 1)
        for count in prediction["multiplicity"]
    )


def image_tables(prediction: _Data) -> list[Table]:
    keys = ("x", "y", "magnification", "delay")
    images = [
        [image["name"], image["parity"], _percent(image["share"]), *(spell(image[k]) for k in keys)]
        for image in prediction["images"]
    ]
    since = f"Days after {prediction['delays_from'] or 'the first'}"
    delays = [(lag["from"], lag["to"], spell(lag["days"])) for lag in prediction["delays"]]
    tables = [
        Table(
            "Images",
            images,
            ("Image", "Parity", "Models", "x, arcsec", "y, arcsec", "Magnification", since),
        ),
        Table("Delays", delays, ("From", "To", "Days")),
    ]
    return [table for table in tables if table.rows]


def input_tables(ensemble: Ensemble) -> list[Table]:
    lens, tables = ensemble.lens, []
    for number, source in enumerate(lens.sources, 1):
        label = source_label(number, source.name)
        images = [(im.name, f"{im.x:.10g}", f"{im.y:.10g}", im.parity) for im in source.images]
        title = f"Images of {label}: z_lens {lens.z_lens:g}, z_source {source.z_source:g}"
        delays = [(lag.from_, lag.to, _measured(vars(lag))) for lag in source.delays]
        tables += [
            Table(title, images, ("Image", "x, arcsec west", "y, arcsec north", "Parity")),
            Table(f"Measured delays of {label}", delays, ("From", "To", "Days")),
        ]
    bodies = [
        (
            body.name or "",
            body.kind,
            f"{body.x:g}",
            f"{body.y:g}",
            "{:g} to {:g}".format(*body.theta_E),
        )
        for body in lens.perturbers
    ]
    tables.append(Table("Perturbers", bodies, ("Name", "Kind", "x", "y", "theta_E, arcsec")))
    given = plain(lens)
    errors = ("position_sigma", "centre_sigma", "kappa_ext", "delay_covariance", "kinematics")
    tables.append(Table("Other errors", [(k, json.dumps(given[k])) for k in errors if given[k]]))
    settings = [
        (key, json.dumps(value).strip('"'))
        for key, value in given["model"].items()
        if value is not None or key not in ("tile", "radius")
    ]
    settings += [("prior added in Python", rows.name) for rows in ensemble.priors]
    tables.append(Table("Settings as used; null is off", settings))
    return [table for table in tables if table.rows]


def image_line(run: Ensemble | JointEnsemble, summary: _Data) -> str:
    if not summary["image_chi2"]:
        return ""
    text = spell(summary["image_chi2"], 0)
    if ranking := run.ranking:
        text += f" for {ranking.pixels} pixels (from {ranking.chi2.min():.0f} to "
        text += f"{ranking.chi2.max():.0f} among all {ranking.chi2.size})"
    return text


def chains_line(run: Ensemble | JointEnsemble) -> str:
    if run.arcs_failed:
        return worst_checks(run)
    return f"{'converged' if run.converged else 'NOT CONVERGED'}: {worst_checks(run)}"


def worst_checks(ensemble: Ensemble | JointEnsemble) -> str:
    return f"worst ESS {ensemble.ess_min:.0f}, worst R-hat {ensemble.rhat_max:.3f}"


def source_label(number: int, name: str | None) -> str:
    return f"source {number}" + (f" ({name})" if name else "")


def choice_label(model: int | str | None, models: int) -> str:
    if model is None:
        return f"{models} model{'s' * (models != 1)}"
    return "the mean model" if model == "mean" else f"model {model}"


def _subject(result: _Data) -> str:
    return f"{result['name']}: {choice_label(result.get('model'), result['models'])}"


def _position_errors(summary: _Data) -> str:
    return "+- {position_sigma:g} arcsec each, and +- {centre_sigma:g} together".format(**summary)


def _position(source: _Data, z_source: float) -> list[tuple[str, str]]:
    axes = [(f"Source {axis}", _with_unit(source[axis], "arcsec")) for axis in "xy"]
    return [*axes, ("Redshift", f"{z_source:g}")]


def _with_unit(value: dict[str, float] | None, unit: str) -> str:
    return spell(value) + (f" {unit}" if value else "")


def _measured(delay: _Data | None) -> str:
    if delay is None:
        return ""
    error = f"+- {delay['sigma']:g}" if delay["sigma"] else f"within {delay['within']:g}"
    return f"{delay['days']:g} {error}"


def _how_often(share: float, result: _Data) -> str:
    if result["models"] == 1:
        return "in this model" if share else "none"
    return f"in {_percent(share)} of the models"


def _percent(share: float) -> str:
    """Never 0% or 100% by rounding."""
    return f"{100 * share:.{2 if share < 0.99 else 5}g}%"
