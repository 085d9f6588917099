"""Star, galaxy or lens: for a pile of cutouts, or every source of a wide field."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from freeform.arrays import Floats
from freeform.errors import InputError
from freeform.formats import frames
from freeform.formats.frames import Source
from freeform.formats.output import check_suffix, check_writable
from freeform.frame import Frame
from freeform.imaging.standard import NO_DATA, SIDE, standardised
from freeform.imaging.stretch import sharpened
from freeform.neural import fields, network
from freeform.neural.candidates import FLAGS, ROW, Candidates, demerit
from freeform.neural.designs import LENS
from freeform.neural.inputs import Inputs, check_scale, each_input, report
from freeform.neural.network import WRONG_SCALE, Answers, Network
from freeform.plot import SUFFIXES

SHEET_STAMPS, MAX_SHEET_STAMPS = 48, 400
_SAME_LENS = 3.0
"""In a field, candidates nearer than this, in arcsec, are parts of one."""


class _Stamp(NamedTuple):
    file: int
    fault: str
    bands: int
    picture: Floats


def find(
    inputs: Inputs,
    *,
    pixel_scale: float | None = None,
    field: bool | None = None,
    sheet: str | os.PathLike[str] | None = None,
    top: int | None = None,
    weights: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Candidates:
    """Rank FITS files, folders of them, patterns or arrays by their probability of being a lens.

    `field` says whether to search each frame for sources; by default only wide ones are searched.
    `sheet` is a picture to write of the best, and only the `top` ones are returned.
    An input that cannot be read is logged, and listed in the result. Raises InputError.
    """
    _check(pixel_scale, sheet, top)
    is_helped = network.has_second_core(threads)
    search = _Search(
        network.load("find", weights), min(top or SHEET_STAMPS, MAX_SHEET_STAMPS) if sheet else 0
    )
    shown = tqdm(
        each_input(inputs),
        "Finding",
        unit=" files",
        leave=False,
        disable=None if progress else True,
    )
    with threadpool_limits(1, "blas"), shown:
        for stamps, answers in search.net.each(
            search.cutouts(shown, pixel_scale, field, is_helped), is_helped
        ):
            search.keep(_rows(stamps, answers), [stamp.picture for stamp in stamps])
    found = Candidates.ranked(search.files, np.frombuffer(search.rows, ROW), search.unreadable)
    if sheet and found:
        search.save_sheet(sheet)
    return found[:top]


class _Search:
    def __init__(self, net: Network, most_pictures: int) -> None:
        self.net, self._most_pictures = net, most_pictures
        self.files: list[str] = []
        self.unreadable: list[str] = []
        self.rows = bytearray()
        self._best: NDArray[np.void] = np.empty(0, ROW)
        self._pictures: list[Floats] = []

    def cutouts(
        self, inputs: Any, pixel_scale: float | None, field: bool | None, is_helped: bool
    ) -> Iterator[tuple[_Stamp, Floats, float]]:
        """Fields are dealt with on the way."""
        for name, array in inputs:
            try:
                for source in frames.each_object(name, pixel_scale, array):
                    self.files.append(source.name)
                    fault = WRONG_SCALE * source.is_scale_disputed or self.net.scale_fault(
                        source.frame.scale
                    )
                    if not fault and (fields.is_wide(source.frame) if field is None else field):
                        self._search_field(source, is_helped)
                    else:
                        yield self._item(source.frame, None, fault)
            except InputError as error:
                report(error, self.unreadable)

    def keep(self, rows: NDArray[np.void], pictures: list[Floats]) -> None:
        self.rows += rows.tobytes()
        if self._most_pictures:
            rows, pictures = np.concatenate([self._best, rows]), self._pictures + pictures
            best = np.argsort(demerit(rows), kind="stable")[: self._most_pictures]
            self._best, self._pictures = rows[best], [pictures[at] for at in best]

    def save_sheet(self, path: str | os.PathLike[str]) -> None:
        from freeform.plot.files import save_contact_sheet
        from freeform.plot.networks import Tile

        tiles = []
        for rank, (own, picture) in enumerate(
            zip(Candidates(self.files, self._best), self._pictures, strict=True), 1
        ):
            place = "" if own.column is None else f" at {own.column:.0f}, {own.row:.0f}"
            tiles.append(
                Tile(own.file, f"{rank}. {own.flag or f'lens {own.lens:.3f}'}{place}", picture)
            )
        save_contact_sheet(tiles, SIDE * self.net.design.pixel, path)

    def _item(
        self, frame: Frame, centre: tuple[float, float] | None, fault: str = ""
    ) -> tuple[_Stamp, Floats, float]:
        if fault:
            stamps = np.zeros((1, SIDE, SIDE), np.float32)
        else:
            stamps, faults = standardised(frame, self.net.design.pixel, centre)
            if all(faults):
                stamps, fault = stamps[:1], faults[0]
            elif any(faults):
                stamps = stamps[[not own for own in faults]]
        picture = stamps.mean(axis=0) if self._most_pictures else stamps[0, :0].copy()
        return (
            _Stamp(len(self.files) - 1, fault, len(stamps), picture),
            sharpened(stamps)[:, None],
            frame.scale,
        )

    def _search_field(self, source: Source, is_helped: bool) -> None:
        frame, width = source.frame, SIDE * self.net.design.pixel
        peaks = list(fields.peaks(frame))
        items = (self._item(*fields.cut(frame, peak, width)) for peak in peaks)
        parts = [np.empty(0, ROW)]
        offsets: list[Floats] = [np.empty((0, 2))]
        for stamps, answers in self.net.each(items, is_helped):
            parts.append(_rows(stamps, answers))
            offsets.append(_by_stamp(stamps, answers.mixture().mean))
        rows, places = np.concatenate(parts), np.reshape(peaks, (-1, 2)).astype(float)
        is_lens = (rows["chances"][:, LENS] > 0.5) & (rows["flag"] == 0)
        # The peak may be an arc's, and the network says where the galaxy is.
        places[is_lens] += np.concatenate(offsets)[is_lens] / frame.scales
        places = places.clip(0, np.subtract(frame.pixels.shape[:0:-1], 1))
        kept = _distinct(rows, places * frame.scales, is_lens)
        rows["place"][:, :2] = places
        if not kept.size:
            rows, places, kept = (
                _flagged(len(self.files) - 1),
                np.array([frame.middle]),
                np.zeros(1, int),
            )
        else:
            rows["place"][:, 2:] = frames.degrees_at(source, places)
        kept = kept[np.argsort(demerit(rows[kept]), kind="stable")]
        best = places[kept[: self._most_pictures]].round().astype(int).tolist()
        pictures = [self._item(*fields.cut(frame, place, width))[0].picture for place in best]
        self.keep(rows[kept[: len(best)]], pictures)
        self.rows += rows[kept[len(best) :]].tobytes()


def _rows(stamps: tuple[_Stamp, ...], answers: Answers) -> NDArray[np.void]:
    """An object's bands share one answer, the mean of theirs."""
    answers = answers._replace(chances=_by_stamp(stamps, answers.chances))
    rows = np.empty(len(stamps), ROW)
    rows["file"], rows["place"] = [stamp.file for stamp in stamps], np.nan
    flags = zip(stamps, answers.flags(needs_lens=False), strict=True)
    rows["flag"] = [FLAGS.index(stamp.fault or flag) for stamp, flag in flags]
    # What doubt there is that it is any of the three is shared among them.
    doubt = answers.chances[:, LENS + 1 :].sum(axis=1, keepdims=True)
    rows["chances"] = np.where(
        rows["flag"][:, None], 1 / 3, answers.chances[:, : LENS + 1] + doubt / 3
    )
    return rows


def _by_stamp(stamps: tuple[_Stamp, ...], values: Floats) -> Floats:
    counts = np.array([stamp.bands for stamp in stamps])
    return np.add.reduceat(values, counts.cumsum() - counts) / counts[:, None]


def _flagged(file: int) -> NDArray[np.void]:
    return np.array([(file, 1 / 3, FLAGS.index(NO_DATA), np.nan)], ROW)


def _distinct(
    rows: NDArray[np.void], places: Floats, is_lens: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Without the peaks that are too faint to judge, or that belong to a likelier lens."""
    from scipy.spatial import KDTree

    is_kept, tree = rows["flag"] != FLAGS.index(NO_DATA), KDTree(places)
    for at in np.argsort(demerit(rows), kind="stable")[: is_lens.sum()]:
        if is_kept[at]:
            is_kept[[own for own in tree.query_ball_point(places[at], _SAME_LENS) if own != at]] = (
                False
            )
    return np.flatnonzero(is_kept)


def _check(
    pixel_scale: float | None, sheet: str | os.PathLike[str] | None, top: int | None
) -> None:
    check_scale(pixel_scale)
    if top is not None and top < 1:
        raise InputError(f"top: must be at least 1 (found {top})")
    if sheet is not None:
        check_suffix(sheet, SUFFIXES)
        check_writable(sheet)
