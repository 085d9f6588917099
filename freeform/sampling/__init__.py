"""Draw points from a convex polytope. This package knows nothing of lenses."""

from freeform.sampling.polytope import (
    EmptyPolytopeError,
    NormalRatios,
    Polytope,
    PolytopeError,
    UnboundedPolytopeError,
)
from freeform.sampling.sampler import Samples, has_centre, sample

__all__ = [
    "EmptyPolytopeError",
    "NormalRatios",
    "Polytope",
    "PolytopeError",
    "Samples",
    "UnboundedPolytopeError",
    "has_centre",
    "sample",
]
