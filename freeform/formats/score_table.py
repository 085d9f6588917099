"""The scores of challenge entries, as text."""

from collections.abc import Iterator
from typing import Any

from freeform.names import listed
from freeform.simulate.metrics import TARGETS

type _Data = dict[str, Any]

_HEADER = "Entry", "Scored", "f", "chi2", "P", "A", "Targets met"


def as_report(result: _Data) -> str:
    """Of what `freeform.challenge.score` returns."""
    entries = result.get("entries", [result])
    (low, high), precision, accuracy = TARGETS["chi2"], TARGETS["P"][1], TARGETS["A"][1]
    targets = (
        "Target",
        "",
        "",
        f"{low:g} to {high:g}",
        f"< {precision:.0%}",
        f"+-{accuracy:.0%}",
        "",
    )
    rows = [_HEADER, *(row for entry in entries for row in _rows(entry)), targets]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    truths = {entry["H0_true"] for entry in entries}
    is_one = len(truths) == 1 and None not in truths
    title = f"True H0 {truths.pop():g} km/s/Mpc" if is_one else "Each rung against its own true H0"
    notes = dict.fromkeys(f"Note: {note}" for entry in entries for note in _notes(entry))
    saved = [f"Saved {result['output']}"] if result["output"] else []
    return "\n".join([title, *lines, *notes, *saved])


def _rows(entry: _Data) -> Iterator[tuple[str, ...]]:
    name = entry["entry"]
    yield name if name.isprintable() else repr(name), *_counts(entry), *_metrics(entry)
    for kind, group in entry.get("configurations", {}).items():
        yield f"  {kind}", *_counts(group), *_metrics(group)
    if overall := entry["overall"]:
        value = f" {overall['H0']:.4g} +- {overall['error']:.2g}" if overall["H0"] else ""
        counts = _counts(overall)[0] if overall["total"] > 1 or not value else ""
        yield f"  overall{value}", counts, "", *_metrics(overall)


def _counts(group: _Data) -> tuple[str, str]:
    return f"{group['N']} of {group['total']}", f"{group['f']:.2f}"


def _metrics(group: _Data) -> tuple[str, ...]:
    if not group["N"]:
        return "-", "-", "-", "none"
    met = [key for key in TARGETS if group["targets_met"][key]]
    chi2 = format(group["chi2"], ".2f" if group["chi2"] < 100 else ".3g")
    verdict = "all" if group["targets_met"]["all"] else ", ".join(met) or "none"
    return chi2, f"{group['P']:.2%}", f"{group['A']:+z.2%}", verdict


def _notes(entry: _Data) -> Iterator[str]:
    if entry.get("classified_by_position"):
        yield "configurations that the truth does not state are from the images' positions."
    if names := entry["bright_central_image"]:
        yield f"these count, though real lenses lack their bright central image: {listed(names)}."
