"""Parities and the order of arrival, inferred where a file leaves them out. NumPy only."""

from freeform.ordering.deciding import ordered

__all__ = ["ordered"]
