"""Equations and priors: small functions that return named linear rows."""

from freeform.constraints.rows import Prior, Rows

__all__ = ["Prior", "Rows"]
