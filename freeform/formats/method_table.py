"""The challenge's scores of several methods on several rungs, as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

_HEADER = "Rung", "Method", "f", "chi2", "P", "A", "Overall", "Seconds a lens"


def as_markdown(scores: Sequence[Mapping[str, Any]]) -> str:
    """A score that meets its target is bold. The overall value is given as its miss and error."""
    rows = [_HEADER, ("---",) * len(_HEADER), *map(_row, scores)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _row(own: Mapping[str, Any]) -> tuple[str, ...]:
    def cell(key: str, form: str) -> str:
        text = "" if own[key] is None else format(own[key], form)
        return f"**{text}**" if own["targets_met"][key] else text

    overall = own["overall"]
    joined = f"{overall['A']:+z.1%} +- {overall['P']:.1%}" if overall["N"] else ""
    metrics = cell("chi2", ".2f"), cell("P", ".1%"), cell("A", "+z.1%")
    name, seconds = f"`{own['method']}`", format(own["seconds"], ".2g") if own["seconds"] else ""
    return str(own["rung"]), name, f"{own['f']:.2f}", *metrics, joined, seconds
