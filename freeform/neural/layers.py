"""The one architecture, in PyTorch."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from freeform.neural.designs import COMPONENTS, KINDS, Design


class Answer(NamedTuple):
    logits: Tensor
    """Of the kinds."""
    log_shares: Tensor
    """(stamp, component)."""
    means: Tensor
    """(stamp, component, number), in units of the targets' scatter."""
    roots: Tensor
    """Upper triangles; each times its own transpose, from the left, is a precision."""


class _Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, values: Tensor) -> Tensor:
        return functional.relu(self.inner(values) + values)


class Layers(nn.Module):  # type: ignore[misc]
    def __init__(self, design: Design) -> None:
        super().__init__()
        first, second, third, fourth, units = design.widths
        self.size = design.size
        self.stem = nn.Conv2d(design.bands, first, 4, 2, 1, bias=False)
        self.body = nn.Sequential(
            nn.BatchNorm2d(first),
            nn.ReLU(inplace=True),
            *_stage(first, second),
            *_stage(second, third),
            *_stage(third, fourth),
        )
        self.gather = nn.Sequential(
            nn.Linear(16 * fourth, units, bias=False), nn.BatchNorm1d(units)
        )
        self.scale = nn.Linear(1, units, bias=False)
        self.mix = nn.Sequential(
            *[
                _Residual(nn.Sequential(nn.Linear(units, units, bias=False), nn.BatchNorm1d(units)))
                for _ in range(2)
            ]
        )
        self.head = nn.Linear(units, len(KINDS) + COMPONENTS * (1 + self.size * (2 + self.size)))
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()
        self.register_buffer("above", torch.ones(self.size, self.size).triu(1))
        self.register_buffer("diagonal", torch.eye(self.size))

    def forward(self, stamps: Tensor, scales: Tensor) -> Answer:
        seen = self.gather(self.body(self.stem(stamps)).flatten(1))
        numbers = self.head(
            self.mix(functional.relu(seen + self.scale((scales[:, None] / 0.1).log())))
        )
        size, mixture = self.size, numbers[:, len(KINDS) :].unflatten(1, (COMPONENTS, -1))
        shares, means, sharpness, slants = mixture.split([1, size, size, size * size], -1)
        # Each slant is a regression coefficient, which keeps its size as the errors shrink.
        roots = slants.unflatten(-1, (size, size)) * self.above + self.diagonal
        roots = roots * torch.exp(7 * torch.tanh(sharpness / 7))[..., None]
        return Answer(numbers[:, : len(KINDS)], shares[..., 0].log_softmax(-1), means, roots)


def log_density(answer: Answer, targets: Tensor) -> Tensor:
    misses = (answer.roots * (targets[:, None] - answer.means)[..., None, :]).sum(-1)
    volume = answer.roots.diagonal(dim1=-2, dim2=-1).log() - math.log(math.tau) / 2
    return (answer.log_shares + (volume - misses.square() / 2).sum(-1)).logsumexp(-1)


def _stage(before: int, channels: int) -> list[nn.Module]:
    """Halves the side."""

    def convolution(inputs: int, stride: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels)]

    deeper = _Residual(nn.Sequential(*convolution(channels, 1)))
    return [*convolution(before, 2), nn.ReLU(inplace=True), deeper]
