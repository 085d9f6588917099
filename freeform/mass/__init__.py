"""Things that bend light. Each is a sum of fixed shapes with free strengths."""

from freeform.mass.component import Component
from freeform.mass.external import Perturbers, Shear
from freeform.mass.grid import Grid
from freeform.mass.tiles import Tiles

__all__ = ["Component", "Grid", "Perturbers", "Shear", "Tiles"]
