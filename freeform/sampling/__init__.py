"""Draw points from a convex polytope. This package knows nothing of lenses."""

from freeform.sampling.polytope import (
    EmptyPolytopeError,
    NormalRatios,
    Polytope,
    PolytopeError,
    UnboundedPolytopeError,
)
from freeform.sampling.sampler import Samples, sample, typical_point

__all__ = [
    "EmptyPolytopeError",
    "NormalRatios",
    "Polytope",
    "PolytopeError",
    "Samples",
    "UnboundedPolytopeError",
    "sample",
    "typical_point",
]
