"""`freeform find`, `estimate` and `train`."""

from typing import Any

from . import estimating, finding, training


def register(commands: Any) -> None:
    for module in (finding, estimating, training):
        module.register(commands)
