"""From a lens to an ensemble: joins the mass, the constraints and the sampler."""

from freeform.inference.single import model

__all__ = ["model"]
