"""One lens's likelihood of the shared numbers, tabulated from its ladder."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from freeform.arrays import Floats, middles
from freeform.constraints.dispersion import Dispersion
from freeform.inference.dispersions import excess, log_chances, over_common, regression
from freeform.inference.ladder import Rung, open_range, weighed_later
from freeform.inference.problem import kappa_ext_range
from freeform.inference.sharing import Sharing, steepening_nodes
from freeform.lens import Lens
from freeform.settings import Shared

_BANDWIDTH = 0.6
"""Of the smoothing, in a rung's deviations."""
_SPEED_BANDWIDTH = 1.2
"""The same for the dispersions, which follow H0 almost as a power law."""
_TRUSTED = 2.8
"""Beyond this many deviations a rung is continued as a Gaussian, which only steers the ladder."""
_BINS = np.linspace(-6, 6, 97)
_MARGIN = 0.7
"""Nodes go this far past the range of ln H0, for the shifts that Om and the mean slope bring."""
_NODES_PER_DEVIATION, _MOST_NODES = 2.5, 2000
_MOST_BEYOND = 0.1


class Curve(NamedTuple):
    """A function of ln H0 on even nodes; `values` is shaped (node, ...)."""

    start: float
    step: float
    values: Floats

    @property
    def nodes(self) -> Floats:
        return self.start + self.step * np.arange(len(self.values))

    def at(self, points: Floats, part: int | slice = slice(None)) -> Floats:
        """Cubic interpolation; a straight line's error would add up over many lenses."""
        values = self.values if self.values.ndim == 1 else self.values[:, part]
        places = np.clip((points.ravel() - self.start) / self.step, 1, len(values) - 2.000001)
        left = places.astype(int)
        t = places - left
        a, b, c, d = t + 1, t, t - 1, t - 2
        weights = np.stack([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6], axis=1)
        columns = (left[:, None] + np.arange(-1, 3)).ravel()
        matrix = sparse.csr_array(
            (weights.ravel(), columns, 4 * np.arange(t.size + 1)), (t.size, len(values))
        )
        return (matrix @ values.reshape(len(values), -1)).reshape(points.shape + values.shape[1:])


class Likelihood(NamedTuple):
    """Logarithms, each but for a constant."""

    given: Curve
    """Shaped (node, steepening, set of amplitudes)."""
    alone: Curve
    """With the population marginalised, as for this lens by itself."""
    reach: tuple[float, float]
    """The ln H0 between which it is measured."""
    stars: Curve | None = None
    """What a dispersion adds to `given`, as `over_common` takes it: (node, steepening, 2)."""


class Apparent(NamedTuple):
    """What a lens says as a function of H0 / (1 - kappa_ext), on one set of nodes."""

    density: Curve
    """Its logarithm. It has a column for each population, and last one for them all."""
    speeds: Curve | None
    """The dispersions' mean and variance, for each steepening and last for them all."""


def H0_power(shared: Shared) -> int:
    """The prior's density in ln H0 is H0 to this power."""
    return int(shared.prior == "uniform")


def likelihood(lens: Lens, shared: Shared, rungs: Sequence[Rung]) -> Likelihood:
    """Of the true H0, so with kappa_ext marginalised. The rungs run from low to high."""
    apparent, speeds = response(lens, shared, rungs)
    nodes, sheets = apparent.nodes, kappa_ext_nodes(lens, apparent.step)
    values = apparent.values
    terms: list[Floats] = []
    for kappa, log_chance in zip(*sheets, strict=True):
        term = apparent.at(nodes - np.log1p(-kappa)) + log_chance
        values = np.logaddexp(values, term) if terms else term
        terms.append(term[:, -1].copy())

    sheeted = nodes - np.log1p(-sheets[0])[:, None], np.exp(terms - values[:, -1])
    ends = zip((-1, 1), (rungs[0], rungs[-1]), open_range(shared), strict=True)
    low, high = (_reach(*end, nodes, *sheeted) for end in ends)
    values = (values - values[:, -1].max()).astype(np.float32)
    given = values[:, :-1].reshape(nodes.size, steepening_nodes(shared).size, -1)
    given_curve, alone = (apparent._replace(values=part) for part in (given, values[:, -1]))
    if speeds is None:
        return Likelihood(given_curve, alone, (low, high))
    stars = _stars(Dispersion(lens), apparent, speeds, *sheets)
    alone = alone._replace(values=alone.values + over_common(stars[:, -1]))
    return Likelihood(given_curve, alone, (low, high), apparent._replace(values=stars[:, :-1]))


def _stars(
    given: Dispersion, density: Curve, speeds: Curve, kappas: Floats, log_priors: Floats
) -> Floats:
    """The measurement's chance at each true H0, over the kappa_ext that the images leave there."""
    count, columns, _ = speeds.values.shape
    by_steepening = special.logsumexp(density.values[:, :-1].reshape(count, columns - 1, -1), 2)
    merged = density._replace(values=np.column_stack([by_steepening, density.values[:, -1]]))
    points = density.nodes - np.log1p(-kappas)[:, None]
    shares = special.log_softmax(merged.at(points) + log_priors[:, None, None], axis=0)
    chances = log_chances(given, speeds.at(points), kappas[:, None, None])
    logs = special.logsumexp(shares + chances, axis=0)
    typical = speeds.values[density.values[:, -1].argmax(), -1]
    return np.stack([logs, np.full_like(logs, excess(given, typical))], axis=-1)


def _reach(
    side: int, rung: Rung, limit: float, nodes: Floats, apparent: Floats, chances: Floats
) -> float:
    """The farthest node whose models mostly lie within the last rung, whatever their kappa_ext."""
    end = rung.end(side)
    if side * (end - np.log(limit)) > 0:
        return side * np.inf
    beyond = (chances * (side * (apparent - end) > 0)).sum(axis=0)
    return side * float((side * nodes[beyond <= _MOST_BEYOND]).max(initial=-np.inf))


def kappa_ext_nodes(lens: Lens, step: float) -> tuple[Floats, Floats]:
    """Values of kappa_ext, about `step` apart at most, and their log probabilities."""
    low, high = kappa_ext_range(lens)
    if lens.kappa_ext is None or low == high:
        return np.array([low], float), np.zeros(1)
    nodes = np.linspace(low, high, max(15, int((high - low) / step) + 2))
    return nodes, -(((nodes - lens.kappa_ext.mean) / lens.kappa_ext.sigma) ** 2) / 2


def response(lens: Lens, shared: Shared, rungs: Sequence[Rung]) -> Apparent:
    """How the lens responds to each population. All else takes that from here."""
    sharing, steepening = Sharing(lens, shared), steepening_nodes(shared)
    by_slope = sharing.by_slope(np.zeros(1) if lens.fits_arcs else steepening)
    density = _density(shared, rungs, by_slope, sharing.by_amplitudes)
    speeds = _speeds(density, rungs, by_slope) if weighed_later(lens) else None
    if not lens.fits_arcs:
        return Apparent(density, speeds)
    # Arcs measure a power law's slope, so what all lenses may share unseen is a mass sheet. It
    # scales H0 and the squared dispersion alike.
    powers = np.exp(np.multiply.outer(steepening, [0.5, 1]))
    return Apparent(
        _sheeted(density, steepening, np.ones(steepening.size)),
        speeds and _sheeted(speeds, steepening, powers),
    )


def _sheeted(curve: Curve, steepening: Floats, factors: Floats) -> Curve:
    """Its populations' columns, moved in ln H0 by each steepening and multiplied by its factor."""
    columns = slice(0, -1)
    moved = (
        f * curve.at(curve.nodes - m, columns) for m, f in zip(steepening, factors, strict=True)
    )
    return curve._replace(values=np.concatenate([*moved, curve.values[:, -1:]], axis=1))


def _speeds(density: Curve, rungs: Sequence[Rung], by_slope: Floats) -> Curve:
    """A tether changes nothing at a given H0, so all the rungs' models serve together."""
    log_H0, slopes, speeds = (
        np.concatenate(part)
        for part in zip(*((rung.log_H0, rung.slopes, rung.speeds) for rung in rungs), strict=True)
    )
    weights = np.column_stack([by_slope.T[slopes], np.ones(slopes.size)])
    places = np.clip(density.nodes, rungs[0].end(-1), rungs[-1].end(1))
    widest = max(float(rung.log_H0.std()) for rung in rungs)
    bandwidth = max(_SPEED_BANDWIDTH * widest, density.step)
    moments = regression(log_H0, speeds, weights, density.nodes, places, bandwidth)
    return density._replace(values=moments)


def _density(
    shared: Shared, rungs: Sequence[Rung], by_slope: Floats, by_amplitudes: Floats
) -> Curve:
    low, high = np.log(open_range(shared)) + np.array([-_MARGIN, _MARGIN])
    narrowest = min(rung.log_H0.std() for rung in rungs)
    count = int(np.clip((high - low) * _NODES_PER_DEVIATION / narrowest, 32, _MOST_NODES))
    nodes = np.linspace(low, high, count)

    counts = [_counts(rung, by_slope, by_amplitudes) for rung in rungs]
    offsets = np.cumsum(
        [0, *(_offset(*pair) for pair in itertools.pairwise(zip(rungs, counts, strict=True)))]
    )
    # Each rung speaks where it has most models; the end ones speak for all that lies beyond.
    places = np.clip(nodes, rungs[0].end(-1), rungs[-1].end(1))
    says = special.softmax([-(_scaled(rung, places) ** 2) / 2 for rung in rungs], axis=0)
    says[says < 0.01] = 0
    values = np.zeros((count, counts[0].shape[1]))
    for rung, binned, offset, say in zip(rungs, counts, offsets, says / says.sum(0), strict=True):
        here = nodes[say > 0]
        values[say > 0] += say[say > 0, None] * (_untethered(rung, binned, here) + offset)
    return Curve(low, nodes[1] - low, values - H0_power(shared) * nodes[:, None])


def _scaled(rung: Rung, log_H0: Floats) -> Floats:
    return (log_H0 - rung.log_H0.mean()) / rung.log_H0.std()


def _counts(rung: Rung, by_slope: Floats, by_amplitudes: Floats) -> Floats:
    """The rung's histogram under each population, and last under them all."""
    bins = np.searchsorted(middles(_BINS), _scaled(rung, rung.log_H0))
    binned = np.zeros((_BINS.size, len(by_amplitudes), len(by_slope)))
    np.add.at(binned, (bins, rung.sets), by_slope.T[rung.slopes])
    weighted = (binned.swapaxes(1, 2) @ by_amplitudes.T).reshape(_BINS.size, -1)
    counts = np.bincount(bins, minlength=_BINS.size).astype(float)
    return np.column_stack([weighted, counts]) / bins.size


def _untethered(rung: Rung, counts: Floats, log_H0: Floats) -> Floats:
    """The log density, from local Gaussians (Hjort & Jones 1996), which broaden nothing."""
    scaled = _scaled(rung, log_H0)
    near = np.clip(scaled, -_TRUSTED, _TRUSTED)
    gaps = _BINS - near[:, None]
    kernel = np.exp(-((gaps / _BANDWIDTH) ** 2) / 2)
    total, first, second = ((kernel * gaps**power) @ counts + 1e-300 for power in range(3))
    mean = first / total
    variance = np.maximum(second / total - mean**2, (_BANDWIDTH / 2) ** 2)
    density = np.log(total / rung.log_H0.std()) - (np.log(variance) + mean**2 / variance) / 2
    # Past the trusted range the tether is held, or its fall could outweigh the Gaussian's.
    trusted = rung.log_H0.mean() + near * rung.log_H0.std()
    tether = rung.log_tether(trusted)
    slope = (rung.log_tether(trusted + 1e-6) - tether) / 1e-6
    beyond = (near**2 - scaled**2) / 2 - tether - slope * (log_H0 - trusted)
    return density + beyond[:, None]


def _offset(lower: tuple[Rung, Floats], upper: tuple[Rung, Floats]) -> float:
    """What brings the upper rung's logarithm level with the lower's, where both have models."""
    points = np.linspace(lower[0].log_H0.mean(), upper[0].log_H0.mean(), 17)
    below, above = (_untethered(rung, counts[:, -1:], points) for rung, counts in (lower, upper))
    variances = sum(np.exp(_scaled(rung, points) ** 2 / 2) for rung, _ in (lower, upper))
    return float(np.average((below - above)[:, 0], weights=1 / variances))
