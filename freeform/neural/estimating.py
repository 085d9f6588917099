"""An isothermal ellipsoid from the cutout of a lens."""

import cmath
import itertools
import logging
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from freeform.arrays import Floats
from freeform.errors import ExplainedError, InputError
from freeform.formats import frame_names, frames
from freeform.frame import BANDS
from freeform.imaging.standard import SIDE
from freeform.neural import network
from freeform.neural.designs import DESIGNS
from freeform.neural.inputs import Inputs, Objects, check_scale, report
from freeform.neural.mixture import Mixture
from freeform.neural.network import WRONG_SCALE
from freeform.neural.stamps import stamp_of

type _Path = str | os.PathLike[str]

_DESIGN = DESIGNS["estimate"]
_AT = _DESIGN.places
NUMBERS = {
    "theta_E": _AT["theta_E"].start,
    "x": _AT["centre"].start,
    "y": _AT["centre"].start + 1,
    "e1": _AT["ellipticity"].start,
    "e2": _AT["ellipticity"].start + 1,
}
TOO_SMALL = "too small"
_LEAST_WIDTH, _LEAST_RADII = 2.0, 2.4
"""Of a frame that can show a lens: in arcsec, and in Einstein radii."""
_ADVICE = {
    TOO_SMALL: "the frame is too small to hold the ring",
    "empty": "it shows no source near its middle",
    "saturated": "it is saturated",
    "masked": "its middle is masked",
    "noiseless": "it has no noise",
    "strange": "it is unlike any frame that the network has seen; check the pixel scale",
    WRONG_SCALE: "its pixel scale is beyond the network's range, or not that of its header",
    network.NO_LENS: "the network sees no lensing in it",
}


class Estimate(NamedTuple):
    """In arcsec, west and north of the frame's middle; e1 + i e2 is (1 - q) / (1 + q) exp(2i phi).

    Each `_sigma` is a calibrated error. Under a `flag` there are no numbers.
    """

    file: str
    bands: str
    flag: str | None
    theta_E: float | None = None
    theta_E_sigma: float | None = None
    x: float | None = None
    x_sigma: float | None = None
    y: float | None = None
    y_sigma: float | None = None
    e1: float | None = None
    e1_sigma: float | None = None
    e2: float | None = None
    e2_sigma: float | None = None
    mixture: Mixture | None = None
    """The whole posterior, with the shear and the source."""

    @property
    def complaint(self) -> str:
        return f"{self.file}: no estimate, since {_ADVICE[self.flag]}" if self.flag else ""

    def plain(self) -> dict[str, Any]:
        """With the `axis_ratio`, and the `position_angle` in degrees east of north."""
        shape: dict[str, float | None] = dict.fromkeys(("axis_ratio", "position_angle"))
        if self.e1 is not None and self.e2 is not None:
            size, angle = cmath.polar(complex(self.e1, self.e2))
            shape["axis_ratio"] = round((1 - size) / (1 + size), 3)
            shape["position_angle"] = round((math.degrees(angle) / 2 - 90) % 180, 1)
        return dict(zip(self._fields[:-1], self, strict=False)) | shape

    def predict(
        self,
        z_lens: float,
        z_source: float,
        *,
        image: tuple[float, float] | None = None,
        source: tuple[float, float] | None = None,
        H0: float | None = None,
    ) -> dict[str, Any]:
        """The images of a supernova, with their delays, as plain data like `freeform.predict`'s.

        One `image` has been seen; or it lies at `source`; or else at its host's centre.
        """
        from freeform.neural import supernova

        event = supernova.Event.of(
            z_lens=z_lens, z_source=z_source, image=image, source=source, H0=H0
        )
        return supernova.predict(self._posterior, event)

    def write(self, path: _Path, *, force: bool = False, **event: Any) -> None:
        """A starting lens file. `event` is as for `predict`, but may lack the redshifts.

        Only `force` replaces a file that has been edited.
        """
        from freeform.neural import supernova

        supernova.write(self._posterior, supernova.Event.of(**event), self.file, path, force)

    @property
    def _posterior(self) -> Mixture:
        if self.mixture is None:
            raise ExplainedError(advice=self.complaint)
        return self.mixture


def estimate(
    cutout: Inputs | Objects,
    *,
    pixel_scale: float | None = None,
    bands: str | None = None,
    centre: tuple[float, float] | None = None,
    weights: _Path | None = None,
) -> Estimate:
    """Of one lens: a FITS file, one for each band, or an array (band, row, column).

    `bands` names a file's planes, or the files in their order. `centre` is a pixel (column, row)
    near the lens, which then stands for the frame's middle. Raises InputError.
    """
    objects, bands = Objects.of(cutout, bands)
    if len(objects) != 1:
        raise InputError(f"cutout: these are {len(objects)} objects; use estimate_each for many")
    return next(_Estimator(pixel_scale, bands, centre, weights).each(objects, False, None))


def estimate_each(
    inputs: Inputs | Objects,
    *,
    pixel_scale: float | None = None,
    bands: str | None = None,
    centre: tuple[float, float] | None = None,
    weights: _Path | None = None,
    unreadable: list[str] | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Iterator[Estimate]:
    """As `estimate`, for files, folders, patterns or arrays, in order and a batch at a time.

    An input that cannot be read is logged, and its message is added to `unreadable`.
    """
    (objects, bands), is_helped = Objects.of(inputs, bands), network.has_second_core(threads)
    faults = [] if unreadable is None else unreadable
    with tqdm(objects, "Estimating", leave=False, disable=None if progress else True) as shown:
        yield from _Estimator(pixel_scale, bands, centre, weights).each(shown, is_helped, faults)


class _Read(NamedTuple):
    """What is known of a frame before the network has seen it."""

    estimate: Estimate
    axes: tuple[complex, complex]
    narrowest: float


class _Estimator:
    def __init__(
        self,
        pixel_scale: float | None,
        bands: str | None,
        centre: tuple[float, float] | None,
        weights: _Path | None,
    ) -> None:
        check_scale(pixel_scale)
        self._scale, self._bands, self._centre = pixel_scale, bands, centre
        self._net = network.load("estimate", weights)
        self._may_guess, self._has_guessed = weights is None, False

    def each(
        self, objects: Iterable[Any], is_helped: bool, unreadable: list[str] | None
    ) -> Iterator[Estimate]:
        """With no list for them, errors are raised."""
        with threadpool_limits(1, "blas"):
            for batch, answers in self._net.each(self._items(objects, unreadable), is_helped):
                yield from _answered(batch, answers)

    def _items(
        self, objects: Iterable[Any], unreadable: list[str] | None
    ) -> Iterator[tuple[_Read, Floats, float]]:
        for own in objects:
            try:
                yield self._item(
                    *(own if isinstance(own, tuple) else (frame_names.name_of(own), own))
                )
            except InputError as error:
                if unreadable is None:
                    raise
                report(error, unreadable)

    def _item(self, name: str, given: Any) -> tuple[_Read, Floats, float]:
        source = frames.in_bands(name, given, self._scale, self._bands, self._guess)
        frame, centre = source.frame, self._centre or source.frame.middle
        if not all(0 <= at <= 2 * end for at, end in zip(centre, frame.middle, strict=True)):
            raise InputError(f"{name}: centre must be a column and a row within the frame")
        narrowest = min(frame.pixels.shape[1:]) * frame.scale
        fault = WRONG_SCALE if source.is_scale_disputed else self._net.scale_fault(frame.scale)
        if fault := fault or TOO_SMALL * (narrowest < _LEAST_WIDTH):
            stamp: Floats = np.zeros((_DESIGN.bands, SIDE, SIDE), np.float32)
        else:
            stamp, fault = stamp_of(frame, _DESIGN, (centre[0], centre[1]))
        seen = "".join(itertools.compress(BANDS, stamp[:, SIDE // 2].any(axis=1)))
        read = _Read(Estimate(name, seen or frame.bands, fault), frame.axes, narrowest)
        return read, stamp[None], frame.scale

    def _guess(self, shape: tuple[int, ...]) -> float | None:
        if not self._may_guess or shape != (SIDE, SIDE):
            return None
        if not self._has_guessed:
            self._has_guessed = True
            note = f"{SIDE} x {SIDE} stamps with no scale are taken as HSC's, at {_DESIGN.pixel}"
            logging.getLogger("freeform").warning(
                f"{note} arcsec; if they are not, give --pixel-scale."
            )
        return _DESIGN.pixel


def _answered(batch: tuple[_Read, ...], answers: network.Answers) -> Iterator[Estimate]:
    mixture = answers.mixture().turned(_DESIGN, [read.axes for read in batch])
    numbers = np.stack(mixture.summarised(), axis=-1)[:, [*NUMBERS.values()]]
    rows, flags = numbers.reshape(len(batch), -1).round(4).tolist(), answers.flags(needs_lens=True)
    for at, (own, _, narrowest) in enumerate(batch):
        if flag := own.flag or flags[at] or TOO_SMALL * (narrowest < _LEAST_RADII * rows[at][0]):
            yield own._replace(flag=flag)
        else:
            yield Estimate._make((own.file, own.bands, None, *rows[at], mixture.only(at)))
