"""What `find` and `estimate` share about their inputs."""

import contextlib
import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from freeform.errors import InputError
from freeform.formats import frame_names, planes

type Input = str | os.PathLike[str] | np.ndarray[Any, Any]
type Inputs = Input | Iterable[Input]


def each_input(inputs: Inputs) -> Iterator[tuple[str, Any]]:
    """Each file's path with None, and each array with its place in the list as a name."""
    listed = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else inputs
    for at, own in enumerate(listed):
        if isinstance(own, str | os.PathLike):
            yield from ((path, None) for path in frame_names.expanded([own]))
        else:
            yield f"#{at}", own


class Objects(NamedTuple):
    """The inputs, with the files that are one object's bands together."""

    each: list[frame_names.Files | tuple[str, Any]]
    """An array comes with its name."""
    bands: str | None
    """Of the planes in each lone file or array."""

    @classmethod
    def of(cls, inputs: Inputs | Objects, bands: str | None) -> Objects:
        if isinstance(inputs, Objects):
            return inputs
        bands = None if bands is None else frame_names.checked_bands(bands)
        each: list[Any] = []
        for is_file, run in itertools.groupby(each_input(inputs), lambda own: own[1] is None):
            some = [own[0] if is_file else own for own in run]
            each += frame_names.by_object(some) if is_file and not bands else some  # type: ignore[arg-type]
        if bands and len(each) == len(bands) > 1 and all(map(_has_one_image, each)):
            # A shell lists g, i, r, y, z, so letters in the names win over the order.
            (named, *others) = frame_names.by_object(each)
            if others or isinstance(named, str) or set(named) != set(bands):
                named = {band: path for band, path in zip(bands, each, strict=True) if band != "-"}
            return cls([named], None)
        return cls(each, bands)


def _has_one_image(given: Any) -> bool:
    with contextlib.suppress(InputError):
        return isinstance(given, str) and len(planes.read(given)) == 1
    return False


def check_scale(pixel_scale: float | None) -> None:
    if pixel_scale is not None and not 0 < pixel_scale < np.inf:
        raise InputError(f"pixel_scale: must be a number of arcsec above 0 (found {pixel_scale})")


def report(error: InputError, unreadable: list[str]) -> None:
    """At once, since the run may be long."""
    unreadable.append(str(error))
    logging.getLogger("freeform").warning("%s", error)
