"""Draw points from a convex polytope. This package knows nothing of lenses."""

from freeform.sampling.mixture import Mixture
from freeform.sampling.mixture_slide import sample_mixture_slices
from freeform.sampling.mixture_walk import Draws, MixtureWalk
from freeform.sampling.polytope import (
    EmptyPolytopeError,
    NormalRatios,
    Polytope,
    PolytopeError,
    UnboundedPolytopeError,
)
from freeform.sampling.sampler import Samples, sample, typical_point
from freeform.sampling.sliding import sample_slices

__all__ = [
    "Draws",
    "EmptyPolytopeError",
    "Mixture",
    "MixtureWalk",
    "NormalRatios",
    "Polytope",
    "PolytopeError",
    "Samples",
    "UnboundedPolytopeError",
    "sample",
    "sample_mixture_slices",
    "sample_slices",
    "typical_point",
]
