"""The inner loops of the walk on a mixture of Gaussians, compiled by numba.

A state is a component, numbered family * widths + width, and a vector v: the latents over their
sigmas. In v a component is a unit normal, cut by its equations to a plane.

Every helper is inlined. Called, it would round differently in the run that compiles it than in
those that load it, and a seed would give two results.
"""

from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats, Integers
from freeform.compiling import compiled, inlined

NOWHERE = -1e300
"""The logarithm of no weight; fast arithmetic has no infinity."""
_MOST_REFLECTIONS = 2000

type _Walls = tuple[Floats, Integers, Integers, Floats, Floats]
type _State = tuple[Integers, Floats, Floats]


class Target(NamedTuple):
    """Rows are shaped (family, row, latent), and latent number `one` is the constant 1."""

    equations: Floats
    factors: Floats
    walls: Floats
    sigmas: Floats
    flat: Floats
    powers: Floats
    one: int


class Plan(NamedTuple):
    """How to walk. The first four have an entry for each component."""

    log_shares: Floats
    evidence: Floats
    """The logarithm of its share, times its density of meeting the equations."""
    cumulative: Floats
    """Of the probabilities with which a jump picks it."""
    surplus: Floats
    """Its evidence, less the logarithm of that probability."""
    lattice: Integers
    steps: int
    jump_share: float
    hardest: int
    """The near wall that jumps always clear, or -1. `cumulative` holds its chance already."""


class _Plane(NamedTuple):
    """A component's equations, rows @ v + constants = 0, and the Cholesky factor of rows rows'."""

    rows: Floats
    constants: Floats
    root: Floats
    force: Floats
    normal: Floats


@inlined
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(first.size):
        total += first[j] * second[j]
    return total


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for j in range(source.size):
        target[j] = source[j]


@inlined
def _new_plane(target: Target) -> _Plane:
    _, count, width = target.equations.shape
    rows, root = np.empty((count, width)), np.empty((count, count))
    return _Plane(rows, np.empty(count), root, np.empty(count), np.empty(width))


@inlined
def _lay_plane(target: Target, component: int, plane: _Plane) -> None:
    family, width = divmod(component, len(target.sigmas))
    equations, sigma = target.equations[family], target.sigmas[width]
    rows, constants, root, _, _ = plane
    for i in range(len(rows)):
        constants[i] = equations[i, target.one]
        for j in range(sigma.size):
            rows[i, j] = equations[i, j] * sigma[j]
        for k in range(i + 1):
            entry = 0.0
            for j in range(sigma.size):
                entry += rows[i, j] * rows[k, j]
            # The margin lets an equation repeat another.
            least = 1e-15 * entry + 1e-200
            for j in range(k):
                entry -= root[i, j] * root[k, j]
            # The diagonal is stored inverted.
            root[i, k] = entry * root[k, k] if k < i else 1 / np.sqrt(max(entry, least))


@inlined
def _project(plane: _Plane, v: Floats, offset: float) -> float:
    """Move v onto the plane, or with offset 0 along it. Returns the distance squared."""
    rows, constants, root, force, _ = plane
    squared = 0.0
    for i in range(len(rows)):
        miss = offset * constants[i]
        for j in range(v.size):
            miss += rows[i, j] * v[j]
        for k in range(i):
            miss -= root[i, k] * force[k]
        force[i] = miss * root[i, i]
        squared += force[i] ** 2
    for i in range(len(rows) - 1, -1, -1):
        push = force[i] * root[i, i]
        for k in range(i):
            force[k] -= root[i, k] * push
        for j in range(v.size):
            v[j] -= push * rows[i, j]
    return squared


@inlined
def _face(target: Target, component: int, plane: _Plane, wall: int, v: Floats) -> float:
    """Put a wall's inward unit normal, within the plane, in `plane.normal`; return v's distance."""
    family, width = divmod(component, len(target.sigmas))
    row, sigma, normal = target.walls[family, wall], target.sigmas[width], plane.normal
    for j in range(v.size):
        normal[j] = row[j] * sigma[j]
    slack = row[target.one] + _dot(normal, v)
    _project(plane, normal, 0.0)
    scale = 1 / np.sqrt(_dot(normal, normal) + 1e-200)
    for j in range(v.size):
        normal[j] *= scale
    return float(slack * scale)


@compiled
def survey(target: Target, wall: int, evidence: Floats, clearance: Floats) -> None:
    """Each component's log density of meeting the equations, and its mean's distance to a wall."""
    plane, v = _new_plane(target), np.empty(target.flat.size)
    for component in range(evidence.size):
        _lay_plane(target, component, plane)
        for j in range(v.size):
            v[j] = 0
        evidence[component] = -_project(plane, v, 1.0) / 2
        for i in range(len(plane.root)):
            evidence[component] += np.log(plane.root[i, i])
        if wall >= 0:
            clearance[component] = _face(target, component, plane, wall, v)


@inlined
def _log_weight(target: Target, component: int, v: Floats, z: Floats) -> float:
    """What multiplies the component's Gaussian, near walls included. Leaves the latents in z."""
    family, width = divmod(component, len(target.sigmas))
    factors, walls, sigma = target.factors[family], target.walls[family], target.sigmas[width]
    total = 0.0
    for j in range(v.size):
        z[j] = sigma[j] * v[j]
        total += target.flat[j] * v[j] * v[j] / 2
    z[target.one] = 1
    for i in range(len(walls)):
        slack = 0.0
        for j in range(z.size):
            slack += walls[i, j] * z[j]
        if slack < 0:
            return NOWHERE
    for i, power in enumerate(target.powers):
        a, b, c = _dot(factors[3 * i], z), _dot(factors[3 * i + 1], z), _dot(factors[3 * i + 2], z)
        total += power * np.log(abs(a * b - c * c) + 1e-300)
    for i in range(3 * target.powers.size, len(factors), 2):
        total -= (_dot(factors[i], z) / _dot(factors[i + 1], z)) ** 2 / 2
    return total


@inlined
def _fly(
    target: Target, component: int, plane: _Plane, v: Floats, velocity: Floats, duration: float
) -> bool:
    """Follow the Gaussian's exact Hamiltonian path, off the walls (Pakman & Paninski 2014).

    `duration` is below pi. False if the path meets too many walls.
    """
    family, width = divmod(component, len(target.sigmas))
    walls, sigma = target.walls[family], target.sigmas[width]
    centre, normal = np.zeros(v.size), plane.normal
    _project(plane, centre, 1.0)
    _project(plane, velocity, 0.0)
    # After a time t, a wall's slack is level + swing cos t + rate sin t.
    level, swing, rate = np.empty(len(walls)), np.empty(len(walls)), np.empty(len(walls))
    for j in range(v.size):
        v[j] -= centre[j]
    for i in range(len(walls)):
        still, now, speed = walls[i, target.one], 0.0, 0.0
        for j in range(v.size):
            entry = walls[i, j] * sigma[j]
            still += entry * centre[j]
            now += entry * v[j]
            speed += entry * velocity[j]
        level[i], swing[i], rate[i] = still, now, speed
    # Times are held as tan(t / 2), in which a meeting is the root of a quadratic.
    left = np.tan(duration / 2)
    for _ in range(_MOST_REFLECTIONS):
        time, wall = left, -1
        for i in range(len(walls)):
            slack, opposite = max(level[i] + swing[i], 0.0), level[i] - swing[i]
            square = rate[i] ** 2 - slack * opposite
            if square > 0 and (rate[i] < 0 or opposite < 0):
                root = np.sqrt(square) + abs(rate[i])
                meeting = slack / root if rate[i] < 0 else -root / opposite
                if meeting < time:
                    time, wall = meeting, i
        cos, sin = (1 - time**2) / (1 + time**2), 2 * time / (1 + time**2)
        for j in range(v.size):
            v[j], velocity[j] = cos * v[j] + sin * velocity[j], cos * velocity[j] - sin * v[j]
        if wall < 0:
            for j in range(v.size):
                v[j] += centre[j]
            return True
        left = (left - time) / (1 + left * time)
        _face(target, component, plane, wall, v)
        kick = 2 * _dot(normal, velocity)
        for j in range(v.size):
            velocity[j] -= kick * normal[j]
            normal[j] *= kick * sigma[j]
        for i in range(len(walls)):
            change = 0.0
            for j in range(v.size):
                change += walls[i, j] * normal[j]
            swing[i], rate[i] = (
                cos * swing[i] + sin * rate[i],
                cos * rate[i] - sin * swing[i] - change,
            )
    return False


@inlined
def _normal_above(least: float, random: Any) -> float:
    """A unit normal, given that it is at least this. The tail is Marsaglia's (1964)."""
    while True:
        if least < 1:
            value = random.standard_normal()
            if value >= least:
                return float(value)
        else:
            value = np.sqrt(least**2 + 2 * random.standard_exponential())
            if random.random() * value <= least:
                return float(value)


@inlined
def _jump(target: Target, plan: Plan, plane: _Plane, v: Floats, random: Any) -> int:
    """Pick a component, and put a draw from it in v."""
    component = int(np.searchsorted(plan.cumulative, random.random()))
    for j in range(v.size):
        v[j] = random.standard_normal()
    _lay_plane(target, component, plane)
    _project(plane, v, 1.0)
    if plan.hardest >= 0:
        inside = _face(target, component, plane, plan.hardest, v)
        here = _dot(plane.normal, v)
        shift = 0.0 if inside > 0 else _normal_above(here - inside, random) - here
        for j in range(v.size):
            v[j] += shift * plane.normal[j]
    return component


@compiled
def scatter(target: Target, plan: Plan, random: Any, components: Integers, v: Floats) -> None:
    """Fill each row with where a jump lands."""
    plane = _new_plane(target)
    for i in range(components.size):
        components[i] = _jump(target, plan, plane, v[i], random)


@inlined
def _neighbour(lattice: Integers, component: int, random: Any) -> int:
    """One step along one axis, most often the family's; the same component if that leaves."""
    axis = max(int(random.random() * 2 * lattice.size) - lattice.size, 0)
    stride, step = 1, 1 if random.random() < 0.5 else -1
    for later in range(axis + 1, lattice.size):
        stride *= lattice[later]
    inside = 0 <= component // stride % lattice[axis] + step < lattice[axis]
    return component + step * stride * inside


@inlined
def _propose(
    target: Target, plan: Plan, plane: _Plane, component: int, v: Floats, new: Floats, random: Any
) -> tuple[int, float]:
    """A local move from v, put in `new`: its component, and its part of the log acceptance."""
    choice, fresh = random.random(), np.empty(v.size)
    _copy(v, new)
    other = component if choice < 0.3 else _neighbour(plan.lattice, component, random)
    widths = len(target.sigmas)
    if choice > 0.8 and other // widths == component // widths:
        # Keep the point and change the widths, which no wall can refuse.
        before, after = target.sigmas[component % widths], target.sigmas[other % widths]
        gain = plan.log_shares[other] - plan.log_shares[component]
        for j in range(v.size):
            if before[j] != after[j]:
                new[j] *= before[j] / after[j]
                gain += np.log(before[j] / after[j]) + (v[j] ** 2 - new[j] ** 2) / 2
        return other, gain
    for j in range(v.size):
        fresh[j] = random.standard_normal()
    _lay_plane(target, component, plane)
    if other == component:
        arrived = _fly(target, component, plane, new, fresh, 2.4 * random.random() ** 2)
        return component, 0.0 if arrived else NOWHERE
    # Keep the point's place within its plane, complete it to a unit normal, and change the plane.
    for j in range(v.size):
        new[j] -= fresh[j]
    _project(plane, new, 0.0)
    for j in range(v.size):
        new[j] += fresh[j]
    _lay_plane(target, other, plane)
    _project(plane, new, 1.0)
    return other, plan.evidence[other] - plan.evidence[component]


@inlined
def _worst_wall(all_walls: _Walls, x: Floats) -> int:
    """The wall that x oversteps most, or -1."""
    entries, columns, starts, limits, scales = all_walls
    worst, most = -1, 0.0
    for i in range(limits.size):
        excess = -limits[i]
        for k in range(starts[i], starts[i + 1]):
            excess += entries[k] * x[columns[k]]
        if excess * scales[i] > most:
            worst, most = i, excess * scales[i]
    return worst


@inlined
def _settle(
    target: Target,
    maps: Floats,
    all_walls: _Walls,
    state: _State,
    component: int,
    v: Floats,
    draw: Floats,
) -> int:
    """Make this the state, unless it oversteps a wall. Returns that wall, or -1."""
    family, width = divmod(component, len(target.sigmas))
    rows, sigma, variables = maps[family], target.sigmas[width], maps.shape[1]
    z = draw[variables:]
    for j in range(target.one):
        z[j] = sigma[j] * v[j]
    z[-1] = 1
    for i in range(variables):
        value = 0.0
        for j in range(z.size):
            value += rows[i, j] * z[j]
        draw[i] = value
    draw[-1] = component
    wall = _worst_wall(all_walls, draw)
    if wall < 0:
        place, kept, last_draw = state
        place[0] = component
        _copy(v, kept)
        _copy(draw, last_draw)
    return wall


@compiled
def walk(
    target: Target,
    plan: Plan,
    maps: Floats,
    all_walls: _Walls,
    state: _State,
    random: Any,
    draws: Floats,
    log: tuple[Integers, Integers, Floats],
) -> int:
    """Store (x, z, component) after each move in `draws`, and count the jumps that were taken.

    A move is `plan.steps` steps that mind the near walls alone. Each step's kind is random, so the
    move is reversible, and undoing one that ends outside any wall keeps the walk exact. A state
    with component -1 is not yet inside.

    `log` receives each move's overstepped wall, and the first jumps' components and log weights.
    """
    place, kept, last_draw = state
    blamed, tried, weights = log
    plane = _new_plane(target)
    v, new, z = np.empty(kept.size), np.empty(kept.size), np.empty(kept.size)
    jumps, taken = 0, 0
    for move in range(len(draws)):
        component, moved = place[0], False
        _copy(kept, v)
        weight = _log_weight(target, component, v, z) if component >= 0 else NOWHERE
        for _ in range(plan.steps):
            is_jump = component < 0 or random.random() < plan.jump_share
            if is_jump:
                other = _jump(target, plan, plane, new, random)
                gain = plan.surplus[other] - plan.surplus[component]
            else:
                other, gain = _propose(target, plan, plane, component, v, new, random)
            new_weight = _log_weight(target, other, new, z)
            if is_jump and jumps < tried.size:
                tried[jumps], weights[jumps] = other, new_weight
                jumps += 1
            if new_weight > NOWHERE and gain + new_weight - weight > np.log(random.random()):
                component, weight, moved = other, new_weight, True
                v, new = new, v
                taken += is_jump
        blamed[move] = (
            _settle(target, maps, all_walls, state, component, v, draws[move]) if moved else -1
        )
        _copy(last_draw, draws[move])
    return taken


@compiled
def slide(target: Target, maps: Floats, all_walls: _Walls, state: _State) -> bool:
    """Once the equations have changed, carry the state onto them, unless it would cross a wall."""
    place, kept, last_draw = state
    plane, v = _new_plane(target), kept.copy()
    _lay_plane(target, place[0], plane)
    _project(plane, v, 1.0)
    return _settle(target, maps, all_walls, state, place[0], v, np.empty(last_draw.size)) < 0
