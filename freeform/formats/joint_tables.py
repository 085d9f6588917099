"""A joint result as tables of text."""

import json
from typing import Any

from freeform.formats.tables import Table, chains_line, image_line
from freeform.intervals import spell
from freeform.joint_ensemble import JointEnsemble
from freeform.schema import plain

_Data = dict[str, Any]
_MOST_IN_BRIEF = 40


def headline(joint: JointEnsemble, summary: _Data, in_brief: bool = False) -> list[Table]:
    """In brief, a long list of lenses is cut to those that pull most."""
    return [_overview(joint, summary), _lenses(summary, in_brief)]


def settings(joint: JointEnsemble) -> Table:
    rows = [(key, json.dumps(value).strip('"')) for key, value in plain(joint.shared).items()]
    return Table("Settings of the whole run", rows)


def _overview(joint: JointEnsemble, summary: _Data) -> Table:
    common, stars = summary["mean_slope_sigma"], summary["with_kinematics"]
    meaning = "if the mean slope were as assumed" if stars else "what more lenses reduce"
    amplitudes = (summary["amplitudes"] or {}).items()
    lines = {
        "H0": f"{spell(summary['H0'], 1)} km/s/Mpc (median and 68% interval)",
        "H0_statistical": common and spell(summary["H0_statistical"], 1) + f" ({meaning})",
        "Common error": common
        and f"{100 * common:g}% in the population's mean slope"
        + ", before kinematics" * bool(stars),
        "Arcs": summary["with_arcs"] and f"for {summary['with_arcs']} of {joint.name}",
        "Kinematics": stars and f"for {stars} of {joint.name}",
        "Mean slope": stars
        and common
        and spell(summary["mean_slope_factor"], 3) + " times the assumed",
        "Om": spell(summary["Om"], 2)
        + " (free from {:g} to {:g})".format(*joint.shared.Om) * summary["Om_free"],
        "Amplitudes": ", ".join(
            f"{key.removesuffix('_sigma')} {value['median']:.2g}" for key, value in amplitudes
        ),
        "Image chi^2": image_line(joint, summary),
        "Chains": chains_line(joint),
        "Saved": summary.get("output"),
    }
    title = (
        f"{joint.name}: {len(joint)} joint models, {summary['prior']} prior, seed {summary['seed']}"
    )
    return Table(title, [(label, text) for label, text in lines.items() if text])


def _lenses(summary: _Data, in_brief: bool) -> Table:
    entries, title = summary["lenses"], "Each lens"
    if in_brief and len(entries) > _MOST_IN_BRIEF:
        entries = sorted(entries, key=lambda entry: -abs(entry["pull"]))[: _MOST_IN_BRIEF // 4]
        title = "The lenses that pull most; freeform summary lists all"
    rows = [
        (
            entry["name"],
            spell(entry["H0"], 1),
            ""
            if entry["pull"] is None
            else f"{entry['pull']:+z.1f}" + " in tension" * entry["in_tension"],
            spell(entry["H0_without"], 1) if entry["H0_without"] else "",
        )
        for entry in entries
    ]
    return Table(title, rows, ("Lens", "H0 alone", "Pull", "H0 without it"))
