"""What the finder found, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

ROW = np.dtype([("file", "i4"), ("chances", "f4", 3), ("flag", "i1"), ("place", "f8", 4)])
FLAGS = "", "empty", "saturated", "masked", "noiseless", "strange", "wrong scale"


class Candidate(NamedTuple):
    """The three probabilities add up to 1. Under a `flag` each is a third."""

    file: str
    star: float
    galaxy: float
    lens: float
    flag: str | None
    column: float | None = None
    """In a wide field, counted from 0."""
    row: float | None = None
    ra: float | None = None
    """In degrees, if that field has a WCS."""
    dec: float | None = None

    def plain(self) -> dict[str, Any]:
        """Without the place that a cutout does not have."""
        return {key: own for key, own in self._asdict().items() if own is not None or key == "flag"}


@dataclass(frozen=True, eq=False)
class Candidates(Sequence[Candidate]):
    """The likeliest lens first, and flagged ones last. Each takes 49 bytes, and its file's name."""

    _files: Sequence[str]
    _rows: NDArray[np.void]
    unreadable: Sequence[str] = ()
    """A message for each input that has no candidate."""

    @classmethod
    def ranked(
        cls, files: Sequence[str], rows: NDArray[np.void], unreadable: Sequence[str]
    ) -> Candidates:
        return cls(files, rows[np.argsort(demerit(rows), kind="stable")], unreadable)

    @property
    def has_places(self) -> bool:
        return bool(np.isfinite(self._rows["place"]).any())

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, at: int) -> Candidate: ...
    @overload
    def __getitem__(self, at: slice) -> Candidates: ...
    def __getitem__(self, at: int | slice) -> Candidate | Candidates:
        if isinstance(at, slice):
            return Candidates(self._files, self._rows[at], self.unreadable)
        file, chances, flag, place = self._rows[at].item()
        star, galaxy, lens = (round(chance, 7) for chance in chances.tolist())
        places = (
            None if own != own else round(own, digits)
            for own, digits in zip(place.tolist(), (1, 1, 6, 6), strict=True)
        )
        return Candidate(self._files[file], star, galaxy, lens, FLAGS[flag] or None, *places)

    def __repr__(self) -> str:
        return f"<{len(self):,} candidates{f', first {self[0]}' if self else ''}>"


def demerit(rows: NDArray[np.void]) -> NDArray[np.float64]:
    """Minus the log odds of a lens, which still differ where the probability rounds to 1."""
    chances = np.log(rows["chances"].astype(float) + 1e-300)
    odds = np.logaddexp(chances[:, 0], chances[:, 1]) - chances[:, 2]
    return np.where(rows["flag"], np.inf, odds)
