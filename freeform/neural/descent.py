"""Fit a network to examples, in PyTorch."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freeform.arrays import Floats, Integers
from freeform.neural.designs import LENS, SPINS, Design
from freeform.neural.examples import Examples
from freeform.neural.layers import Answer, Layers, log_density

_BATCH = 128
_RATE, _SMALL_RATE, _DECAY = 0.005, 0.003, 0.1
_WARM_UP, _STEADY = 0.02, 0.3
"""Shares of the steps. The rate then falls evenly to 0."""
_PULL = 3
PATIENCE = 5
"""Epochs without a better validation loss, after which training stops."""


class Epoch(NamedTuple):
    training_loss: float
    validation_loss: float


class Scaling(NamedTuple):
    """Of each number among the targets. A pair has no mean, and one scatter."""

    means: Floats
    scatters: Floats

    @classmethod
    def of(cls, design: Design, targets: Floats) -> Scaling:
        means, scatters = np.zeros((2, design.size), np.float32)
        for name, place in design.places.items() if targets.size else ():
            means[place] = 0 if SPINS[name] else targets[:, place].mean()
            scatters[place] = np.sqrt(np.mean((targets[:, place] - means[place]) ** 2))
        return cls(means, np.maximum(scatters, 1e-3))


class Descent:
    def __init__(self, design: Design, training: Examples, validation: Examples, seed: int) -> None:
        self._design, self._training, self._validation = design, training, validation
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.scaling = Scaling.of(design, training.targets[training.kinds == LENS])
        self._rng = np.random.default_rng(seed)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self._layers = Layers(design)
        self._layers.to(self.device, memory_format=torch.channels_last)
        self.best, self.best_epoch = self._layers, 0
        self.curve: list[Epoch] = []

    def run(self, epochs: int, after_batch: Callable[[int], object]) -> Iterator[Epoch]:
        layers, count = self._layers, len(self._training.kinds)
        hidden = [
            weights
            for part in (layers.body, layers.gather, layers.mix)
            for weights in part.parameters()
            if weights.ndim > 1
        ]
        rest = [own for own in layers.parameters() if all(own is not other for other in hidden)]
        muon, adam = (
            _Muon(hidden),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True),
        )
        batches = max(count // _BATCH, 1)
        for epoch in range(epochs):
            layers.train()
            total = torch.zeros((), device=self.device)
            for at, chosen in enumerate(np.array_split(self._rng.permutation(count), batches)):
                done = (epoch * batches + at + 0.5) / (epochs * batches)
                rate = min(done / _WARM_UP, 1, (1 - done) / (1 - _STEADY))
                answer, kinds, targets = self._forward(
                    self._training, chosen, int(self._rng.integers(8))
                )
                loss = self._loss(answer, kinds, targets)
                layers.zero_grad()
                (loss + self._pull(answer, kinds, targets)).backward()
                torch.nn.utils.clip_grad_norm_(layers.parameters(), 1)
                adam.param_groups[0]["lr"] = rate * _SMALL_RATE
                adam.step()
                muon.step(rate * _RATE)
                total += loss.detach()
                after_batch(chosen.size)
            self.curve.append(Epoch(total.item() / batches, self._validation_loss()))
            if self.curve[-1].validation_loss <= self.curve[self.best_epoch].validation_loss:
                self.best, self.best_epoch = copy.deepcopy(layers), epoch
            yield self.curve[-1]
            if epoch - self.best_epoch >= PATIENCE:
                break

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _validation_loss(self) -> float:
        self._layers.eval()
        count = len(self._validation.kinds)
        parts = np.array_split(np.arange(count), math.ceil(count / _BATCH))
        losses = (
            self._loss(*self._forward(self._validation, at, 0)).item() * at.size for at in parts
        )
        return sum(losses) / count

    def _forward(
        self, examples: Examples, chosen: Integers, turn: int
    ) -> tuple[Answer, Tensor, Tensor]:
        """`turn` is one of the square's eight symmetries."""
        stamps, scales, kinds, targets = Examples._make(array[chosen] for array in examples)
        targets = (turned(self._design, targets, turn) - self.scaling.means) / self.scaling.scatters
        stamps, scales, kinds, targets = (
            torch.from_numpy(own).to(self.device) for own in (stamps, scales, kinds, targets)
        )
        stamps = stamps.flip([axis for axis, bit in ((3, 1), (2, 2)) if turn & bit])
        stamps = (stamps.mT if turn & 4 else stamps).to(
            torch.float32, memory_format=torch.channels_last
        )
        return self._layers(stamps, scales), kinds, targets

    def _loss(self, answer: Answer, kinds: Tensor, targets: Tensor) -> Tensor:
        misfit = -log_density(answer, targets) * (kinds == LENS)
        return (
            functional.cross_entropy(answer.logits, kinds) + self._design.fit_weight * misfit.mean()
        )

    def _pull(self, answer: Answer, kinds: Tensor, targets: Tensor) -> Tensor:
        """The likelihood alone gives up on hard lenses, by widening their errors."""
        means = (answer.log_shares.exp()[..., None] * answer.means).sum(1)
        distance = (means - targets).abs().sum(-1) * (kinds == LENS)
        return _PULL * self._design.fit_weight * distance.mean()


@contextlib.contextmanager
def threads_limited(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(min(threads or before, before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def turned(design: Design, targets: Floats, turn: int) -> Floats:
    """Bit 1 mirrors x, bit 2 mirrors y, and bit 4 then exchanges them."""
    targets = targets.copy()
    for name, place in design.places.items():
        if spin := SPINS[name]:
            pairs = targets[:, place.start] + 1j * targets[:, place.start + 1]
            for bit, way in ((1, -1), (2, 1), (4, 1j)):
                pairs = way**spin * pairs.conj() if turn & bit else pairs
            targets[:, place] = np.column_stack([pairs.real, pairs.imag])
    return targets


class _Muon:
    """Momentum whose singular values are evened out (Jordan et al. 2024).

    PyTorch's own takes no convolutions, and works in a precision that most CPUs emulate.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self._momenta = {own: torch.zeros_like(own) for own in weights}

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step(self, rate: float) -> None:
        for weights, momentum in self._momenta.items():
            ahead = weights.grad.lerp(momentum.lerp_(weights.grad, 0.1), 0.9).flatten(1)
            ahead /= ahead.norm() + 1e-12
            for _ in range(5):
                gram = ahead @ ahead.T
                ahead = torch.addmm(
                    ahead,
                    torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315),
                    ahead,
                    beta=3.4445,
                )
            size = 0.2 * ahead.shape[1] ** 0.5
            weights.mul_(1 - rate * _DECAY).sub_(ahead.view(weights.shape), alpha=rate * size)
