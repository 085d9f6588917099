"""The chi^2 of a frame for each of many lens models, quickly.

The blur, the weights and the foreground are the same for all, so they go into one dense matrix on
the lit pixels. A model then costs one sparse map to its source, and one Cholesky solution.
"""

import numpy as np
from scipy import linalg

from freeform.arrays import Complexes, Floats
from freeform.imaging.foreground import Foreground
from freeform.imaging.linear import Normal
from freeform.imaging.psf_correction import PsfCorrection
from freeform.imaging.scoring_kernels import SIDE, normal_equations, strips_of
from freeform.imaging.source import SourceGrid
from freeform.imaging.window import Window

MOST_PIXELS = 3000
"""The matrix grows as their square, so a larger window is binned."""
_WING_SPLINES, _GLARE_ERROR = 150, 0.015
"""Of a correction to the PSF; and the share of a quasar that is then left as noise."""
_REACHES = 0.3, 0.45, 0.67, 1.0
"""Tried for the grid, over its usual size. With so few knots, none can be spent on empty sky."""
_STRENGTHS = np.logspace(-6, 1, 15)
"""Tried for the source's prior, over that at which it weighs as the data do on the best knot."""
_CORRELATION = 4
"""Of the source's prior, in cells."""
_ROUND_OFF = 1e-6


class Scorer:
    """Rays are scaled, one for each lit pixel. Those of a `typical` model set the source's grid
    and its prior, for all models alike.

    A chi^2 includes the priors' terms, so a right model's is about the number of `pixels`.
    """

    def __init__(self, foreground: Foreground, ring: float, typical: Complexes) -> None:
        window = foreground.window
        self.pixels = window.data.size
        self.sigma = foreground.sigma(_GLARE_ERROR).astype(np.float32)
        self.blocks = foreground.blocks() | {"uneven": foreground.uneven()}
        quasars = foreground.quasars, foreground.fluxes
        self.blocks |= PsfCorrection(window).blocks(*quasars, self.sigma, _WING_SPLINES)
        normal, blur = Normal(self.blocks, window.data, self.sigma), _blur_matrix(window)
        normal.solve()
        # The quasars go from the data in double precision; single would lose the arcs under them.
        left = normal.unexplained(window.data[None])[0] / self.sigma
        self._without_source, self._pulls = float(left @ window.data), blur @ left
        self._strips = strips_of(normal.products(blur))
        grids = (SourceGrid(reach * ring, SIDE - 1, 1) for reach in _REACHES)
        choices = [self._likeliest(grid, typical) for grid in grids]
        _, self.grid, self.prior = max(choices, key=lambda choice: choice[0])

    def chi2(self, rays: Complexes) -> Floats:
        """For rays shaped (model, lit pixel)."""
        explained = []
        for places in self.grid.places(rays):
            matrix, pulls = self._equations(places)
            matrix += self.prior
            explained.append(_explained(_root(matrix), pulls))
        return self._without_source - np.array(explained)

    def _equations(self, places: Complexes) -> tuple[Floats, Floats]:
        places = np.ascontiguousarray(places, np.complex64)
        return normal_equations(self._strips, self._pulls, places)

    def _likeliest(self, grid: SourceGrid, rays: Complexes) -> tuple[float, SourceGrid, Floats]:
        """Twice the log of the grid's best evidence, the grid, and the prior that gives it."""
        matrix, pulls = self._equations(grid.places(rays))
        shape = _roughness(grid)
        unit, best = np.max(matrix.diagonal() / shape.diagonal()), (-np.inf, grid, shape)
        for strength in unit * _STRENGTHS:
            prior = (strength * shape).astype(np.float32)
            root = _root(matrix + prior)
            volume = pulls.size * np.log(strength) - 2 * np.log(root.diagonal()).sum()
            if (evidence := _explained(root, pulls) + volume) > best[0]:
                best = evidence, grid, prior
        return best


def _blur_matrix(window: Window) -> Floats:
    """Each lit pixel's share in each used one."""
    steps = np.arange(1 - window.side, window.side)
    kernel = window.kernel.take(steps, 0, mode="wrap").take(steps, 1, mode="wrap").ravel()
    used, lit = ([steps.size, 1] @ np.array(np.nonzero(on)) for on in (window.used, window.lit))
    return np.array([kernel[used + (kernel.size // 2 - at)] for at in lit], np.float32)


def _roughness(grid: SourceGrid) -> Floats:
    """The precision of a source that is a usual host times a smooth field."""
    line = np.eye(grid.side)
    steps = np.diff(line) @ np.diff(line).T + line / (2 * _CORRELATION**2)
    host = grid.usual_host()
    return (np.kron(steps, line) + np.kron(line, steps)) / np.outer(host, host)


def _root(matrix: Floats) -> Floats:
    """Cholesky's. Where the prior is weak, round-off can leave the matrix just short of one."""
    for lift in _ROUND_OFF * 10.0 ** np.arange(7):
        root, failed = linalg.lapack.spotrf(matrix.T, lower=1, clean=0)
        if not failed:
            return root
        np.fill_diagonal(matrix, matrix.diagonal() + lift * matrix.diagonal().max())
    raise np.linalg.LinAlgError("the source's equations have no solution")


def _explained(root: Floats, pulls: Floats) -> float:
    whitened = linalg.blas.strsv(root, pulls, lower=1).astype(float)
    return float(whitened @ whitened)
