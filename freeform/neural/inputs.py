"""What `find` and `estimate` share about their inputs."""

import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from freeform.errors import InputError
from freeform.formats.frame_names import expanded

type Input = str | os.PathLike[str] | np.ndarray[Any, Any]
type Inputs = Input | Iterable[Input]


def each_input(inputs: Inputs) -> Iterator[tuple[str, Any]]:
    """Each file's path with None, and each array with its place in the list as a name."""
    listed = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else inputs
    for at, own in enumerate(listed):
        if isinstance(own, str | os.PathLike):
            yield from ((path, None) for path in expanded([own]))
        else:
            yield f"#{at}", own


def check_scale(pixel_scale: float | None) -> None:
    if pixel_scale is not None and not 0 < pixel_scale < np.inf:
        raise InputError(f"pixel_scale: must be a number of arcsec above 0 (found {pixel_scale})")


def report(error: InputError, unreadable: list[str]) -> None:
    """At once, since the run may be long."""
    unreadable.append(str(error))
    logging.getLogger("freeform").warning("%s", error)
