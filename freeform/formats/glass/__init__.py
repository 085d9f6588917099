"""GLASS input scripts: a small part of Python 2, evaluated here and never run."""
