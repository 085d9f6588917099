"""The field of a whole tile map at points that differ from model to model, in compiled code.

numba vectorises neither log nor atan, so both are polynomials here, good to round-off.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from freeform.arrays import Floats, Integers
from freeform.compiling import compiled, inlined
from freeform.mass import tiles

_Series = tuple[float, ...]
_TAN_PI_OVER_8 = np.tan(np.pi / 8)
_ROOT_HALF_BITS = np.float64(0.5**0.5).view(np.int64)


def _odd_series(function: Callable[[Floats], Floats], reach: float, degree: int) -> _Series:
    """Coefficients of function(t) / t in powers of t^2, the highest first, for |t| <= reach."""
    fit = Chebyshev.interpolate(lambda s: function(s**0.5) / s**0.5, degree, [0, reach**2])
    return tuple(fit.convert(kind=Polynomial).coef[::-1].tolist())


_ATAN = _odd_series(np.arctan, _TAN_PI_OVER_8, 10)
_ATANH = _odd_series(np.arctanh, 3 - 8**0.5, 6)
_potential, _deflection = inlined(tiles.corner_potential), inlined(tiles.corner_deflection)
_hessian = inlined(tiles.corner_hessian)


@compiled
def sum_corners(
    corner_x: Floats, corner_y: Floats, weights: Floats, model: Integers, x: Floats, y: Floats
) -> Floats:
    """psi and its five derivatives, shaped (6, point). `weights` is (model, corner)."""
    fields = np.empty((6, x.size))
    for point in range(x.size):
        psi = psi_x = psi_y = psi_xx = psi_yy = psi_xy = 0.0
        row, here_x, here_y = weights[model[point]], x[point], y[point]
        for corner in range(corner_x.size):
            u, v = here_x - corner_x[corner], here_y - corner_y[corner]
            u, v = (u if abs(u) > tiles.ON_EDGE else 0.0), (v if abs(v) > tiles.ON_EDGE else 0.0)
            sign = 1.0 if u * v > 0 else -1.0 if u * v < 0 else 0.0
            angle = _first_quadrant_angle(abs(u), abs(v))
            squared = u * u + v * v
            log_r = _half_log(squared if squared > 0 else 1.0)
            terms = u, v, sign * angle, sign * (np.pi / 2 - angle), log_r
            weight, slope, curvature = row[corner], _deflection(*terms), _hessian(*terms)
            psi += weight * _potential(*terms)[0]
            psi_x += weight * slope[0]
            psi_y += weight * slope[1]
            psi_xx += weight * curvature[0]
            psi_yy += weight * curvature[1]
            psi_xy += weight * curvature[2]
        for field, total in enumerate((psi, psi_x, psi_y, psi_xx, psi_yy, psi_xy)):
            fields[field, point] = total
    return fields


@inlined
def _first_quadrant_angle(u: float, v: float) -> float:
    small, large = min(u, v), max(u, v, tiles.ON_EDGE)
    turned = small > _TAN_PI_OVER_8 * large
    ratio = (small - large if turned else small) / (small + large if turned else large)
    angle = _odd(_ATAN, ratio) + (np.pi / 4 if turned else 0.0)
    return np.pi / 2 - angle if v > u else angle


@inlined
def _half_log(value: float) -> float:
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (exponent << 52)).view(np.float64)
    return np.int32(exponent) * (np.log(2) / 2) + _odd(_ATANH, (near_one - 1) / (near_one + 1))


@inlined
def _odd(series: _Series, t: float) -> float:
    total = 0.0
    for power in range(len(series)):
        total = total * (t * t) + series[power]
    return total * t
