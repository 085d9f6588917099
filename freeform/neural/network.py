"""A trained network, as ONNX Runtime runs it."""

import functools
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.errors import InputError
from freeform.neural import extras
from freeform.neural.designs import DESIGNS, KINDS, LENS
from freeform.neural.mixture import Mixture

FORMAT = 1
"""Of the stamps that a network takes and of the card that it carries."""
CARD_KEY = "freeform"
WRONG_SCALE, NO_LENS = "wrong scale", "no lens"
SHIPPED = Path(__file__).parent / "weights"
_MOST_BYTES = 100_000_000
_FINER, _COARSER = 1.55, 1.15
"""How far a frame's pixels may be beyond those of the training set. Fine ones are binned anyway."""
_PLAINLY_LENS = 0.7
"""Some lenses in training hardly show, so a galaxy with no arcs may still get about a half."""
_BATCH, _IN_CACHE = 64, 16


class Answers(NamedTuple):
    chances: Floats
    """(stamp, kind)."""
    shares: Floats
    means: Floats
    roots: Floats
    """Of the precisions."""
    widths: Floats
    """The factors that calibrate the errors."""

    def mixture(self) -> Mixture:
        inverse = np.linalg.inv(self.roots.astype(float))
        own = Mixture(self.shares.astype(float), self.means.astype(float), inverse @ inverse.mT)
        return own.widened(self.widths)

    def flags(self, needs_lens: bool) -> list[str]:
        """Empty for a stamp that is like those of the training set."""
        odd = self.chances[:, LENS + 1 :]
        flags = np.array(KINDS[LENS + 1 :])[odd.argmax(axis=1)]
        is_known = odd.sum(axis=1) < 0.5
        if needs_lens:
            flags = np.where(is_known, NO_LENS, flags)
            is_known = self.chances[:, LENS] > _PLAINLY_LENS
        return np.where(is_known, "", flags).tolist()


class Network:
    def __init__(self, name: str, content: bytes, origin: str, threads: int = 1) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            self.card: dict[str, Any] = json.loads(
                self._session.get_modelmeta().custom_metadata_map[CARD_KEY]
            )
            """How it was trained, and how well it did."""
            found = self.card["network"], self.card["format"]
            self.widths = np.array(self.card["widths"], float)
            self._finest, self._coarsest = map(float, self.card["pixel_scales"])
        # Its errors have no common class.
        except Exception:
            raise InputError(f"weights: {origin} is no network from `freeform train`") from None
        if found[0] != name:
            raise InputError(f"weights: {origin} is for {found[0]}, not for {name}")
        if found[1] != FORMAT:
            raise InputError(f"weights: {origin} is from another version of freeform; train again")
        self.design = DESIGNS[name]

    def scale_fault(self, scale: float) -> str:
        return "" if self._finest / _FINER <= scale <= self._coarsest * _COARSER else WRONG_SCALE

    def answer(self, stamps: Floats, scales: Floats) -> Answers:
        scales = scales.clip(self._finest, self._coarsest).astype(np.float32)
        parts = [
            self._session.run(
                None,
                {
                    "stamps": stamps[at : at + _IN_CACHE].astype(np.float32, copy=False),
                    "scales": scales[at : at + _IN_CACHE],
                },
            )
            for at in range(0, len(stamps), _IN_CACHE)
        ]
        chances, shares, means, roots = map(np.concatenate, zip(*parts, strict=True))
        return Answers(chances, shares, means, roots, self.widths)

    def each[Tag](
        self, items: Iterable[tuple[Tag, Floats, float]], is_helped: bool
    ) -> Iterator[tuple[tuple[Tag, ...], Answers]]:
        """Each item has a stack of stamps, and their scale. Only two batches are held at a time.

        A second thread may run one while the next is read.
        """

        def run(batch: tuple[tuple[Tag, Floats, float], ...]) -> tuple[tuple[Tag, ...], Answers]:
            tags, stacks, scales = zip(*batch, strict=True)
            return tags, self.answer(np.concatenate(stacks), np.repeat(scales, [*map(len, stacks)]))

        batches = batched(items, _BATCH, strict=False)
        if not is_helped:
            yield from map(run, batches)
            return
        with ThreadPoolExecutor(1) as helper:
            yield from helper.map(run, batches, buffersize=1)


def load(name: str, weights: str | os.PathLike[str] | None = None) -> Network:
    """The shipped one, or the user's. Raises InputError."""
    extras.require("neural")
    path = os.fspath(SHIPPED / f"{name}.onnx" if weights is None else weights)
    try:
        status = os.stat(path)
        if not os.path.isfile(path) or status.st_size > _MOST_BYTES:
            raise OSError(0, "it is no file of a network's size")
        return _loaded(name, path, (status.st_ino, status.st_mtime_ns))
    except OSError as error:
        raise InputError(f"weights: {path} cannot be read: {error.strerror}") from None


def has_second_core(threads: int | None) -> bool:
    if threads is not None and threads < 1:
        raise InputError(f"threads: must be at least 1 (found {threads})")
    return min(threads or 2, os.process_cpu_count() or 1) > 1


@functools.lru_cache(maxsize=6)
def _loaded(name: str, path: str, version: tuple[int, int]) -> Network:
    return Network(name, Path(path).read_bytes(), path)
