"""Each lens's H0, above the joint one."""

import numpy as np
from matplotlib.axes import Axes

from freeform.intervals import interval, spell
from freeform.joint_ensemble import JointEnsemble
from freeform.plot import style

_MOST_NAMED = 32
_BELOW = 0.3
"""The joint histogram's height, where the lenses take 1."""
_LONGEST_NAME = 20


def draw(joint: JointEnsemble, ax: Axes, fit: bool = False) -> Axes:
    members, count = list(joint.members), len(joint.members)
    is_named = count <= _MOST_NAMED
    if not is_named:
        members.sort(key=lambda member: member.H0_alone[2])
    rows = 1 - (np.arange(count) + 0.5) / count
    ends = np.array([member.H0_alone for member in members])
    tense = np.array([joint.is_in_tension(member) for member in members])
    for these, colour, label in (
        (~tense, style.BLUE, "one lens: 68%, 95%"),
        (tense, style.VERMILION, "in tension"),
    ):
        if these.any():
            width = 2.2 if is_named or these is tense else min(2.2, 160 / count)
            lowest, low, median, high, highest = ends[these].T
            ax.hlines(rows[these], lowest, highest, colour, linewidth=width / 3, alpha=0.7)
            ax.hlines(rows[these], low, high, colour, linewidth=width)
            ax.plot(median, rows[these], "o", color=colour, ms=max(2 * width, 1), mew=0)
            ax.plot([], [], "o-", color=colour, ms=4, label=label)

    floor = -_BELOW - 0.04
    density, edges = np.histogram(joint.H0, min(25, 1 + len(joint) // 10), density=True)
    scale = _BELOW / density.max()
    ax.stairs(floor + scale * density, edges, baseline=floor, fill=True, color=style.SKY)
    if fit and joint.H0.std():
        x, curve, label = style.gaussian_fit(joint.H0)
        ax.plot(x, floor + scale * curve, "-.", color=style.ink(), label=label)
    style.mark_interval(ax, joint.H0, f"joint {spell(interval(joint.H0), 1, style.STACKED)}")
    if joint.shared.mean_slope_sigma:
        label = f"statistical {spell(interval(joint.H0_statistical), 1, style.STACKED)}"
        bar = np.percentile(joint.H0_statistical, [16, 84])
        ax.plot(bar, [floor + _BELOW / 4] * 2, "|-", color=style.ink(), linewidth=1.5, label=label)
    ax.axhline(0, color="0.6", linewidth=0.6)

    names = [style.shortened(member.name, _LONGEST_NAME) for member in members]
    ticks = dict(zip(rows, names, strict=True)) if is_named else {0.5: "in order\nof $H_0$"}
    ticks[floor + _BELOW / 2] = "joint"
    size = min(9, 210 / count) if is_named else 9
    look = style.as_typed("".join(names)) if is_named else {}
    ax.set_yticks(list(ticks), list(ticks.values()), size=size, **look)
    ax.tick_params(axis="y", length=0)
    if is_named and count > 1:
        pulls = ax.secondary_yaxis("right")
        quoted = [f"{member.pull:+z.1f}".replace("-", "\N{MINUS SIGN}") for member in members]
        pulls.set_yticks(rows, quoted, size=size)
        pulls.set_ylabel("pull against the others", size=9, y=0.62)
        pulls.tick_params(length=0)
    ax.set(xlabel=style.H0_LABEL, ylim=(floor, 1.02))
    title = f"{joint.name}, {joint.shared.prior} prior" + ", filtered" * bool(joint.filters)
    style.put_title(ax, title, joint.converged)
    style.legend_below(ax, columns=2)
    return ax
