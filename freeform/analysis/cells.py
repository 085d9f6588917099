"""The squares of the image plane in which the search for images begins."""

from typing import NamedTuple

import numpy as np

from freeform.arrays import Complexes, Floats, box_distance, join, select
from freeform.errors import InputError
from freeform.mass import Grid
from freeform.mass.deflector import Deflector

NODES = (np.arange(3)[:, None] - 1 + 1j * (np.arange(3) - 1)) / 2
"""The 3 x 3 points at which a unit square is sampled, indexed [x, y]."""
QUARTERS = (NODES[:-1, :-1] + NODES[1:, 1:]) / 2

_MARGIN = 2
_ACROSS_SHELL = 7
_MOST_SHELLS = 60
_NEAREST_TO_SINGULARITY = 1e-7


class Cells(NamedTuple):
    centre: Complexes
    size: Floats


def covering(grid: Grid, deflector: Deflector, source: Complexes) -> Cells:
    """Squares that hold every image of every model, and that no tile's edge crosses."""
    reach = grid.rp + _MARGIN
    whole, parts = _square(2 * reach + 1), _square(grid.sp)
    layers = [(whole[whole != 0], grid.tile), (parts, grid.tile / grid.sp)]

    shell = _square(_ACROSS_SHELL)
    shell = shell[box_distance(shell) == _ACROSS_SHELL // 2]
    side = (2 * reach + 1) * grid.tile
    farthest = box_distance(np.append(source, deflector.singularities)).max()
    while side < 3 * farthest or not _encloses(deflector, source, shell * side / _ACROSS_SHELL):
        if len(layers) > _MOST_SHELLS:
            raise InputError("the shear is 1 or more for this source, so its images have no bound")
        layers.append((shell, side / (_ACROSS_SHELL - 2)))
        side *= _ACROSS_SHELL / (_ACROSS_SHELL - 2)
    cells = join([Cells(steps * size, np.full(steps.size, size)) for steps, size in layers])
    return _graded(cells, deflector.singularities, _NEAREST_TO_SINGULARITY * grid.radius)


def _encloses(deflector: Deflector, source: Complexes, rim: Complexes) -> bool:
    """Whether every arrival surface rises outwards all round the rim."""
    slope = rim[:, None] - deflector.deflections(rim) - source
    return bool(np.all((slope / rim[:, None]).real > 0))


def _graded(cells: Cells, singularities: Complexes, smallest: float) -> Cells:
    """Split each square until it is farther from every singularity than half its size."""
    done = []
    while cells.size.size:
        gaps = box_distance(cells.centre[:, None] - singularities)
        near = gaps.min(axis=1, initial=np.inf) < cells.size
        done.append(select(cells, ~near))
        centre, size = select(cells, near & (cells.size > smallest))
        cells = Cells((centre + QUARTERS.reshape(4, 1) * size).ravel(), np.tile(size / 2, 4))
    return join(done)


def _square(across: int) -> Complexes:
    steps = np.arange(across) - (across - 1) / 2
    return (steps[:, None] + 1j * steps).ravel()
