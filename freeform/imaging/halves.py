"""Share work between two threads, so that the result is the same on one."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

from freeform.arrays import slices

_HELPER: ContextVar[ThreadPoolExecutor | None] = ContextVar("helper", default=None)


@contextlib.contextmanager
def helped(has_helper: bool) -> Iterator[None]:
    """Within this, `in_halves` may use a second thread."""
    with ThreadPoolExecutor(1) as pool:
        token = _HELPER.set(pool if has_helper else None)
        try:
            yield
        finally:
            _HELPER.reset(token)


def in_halves[Result](
    work: Callable[[list[slice]], Result], length: int, step: int
) -> list[Result]:
    """`work` on each half of an axis, which it gets in pieces of `step` at most."""
    pairs = max(-(-length // (2 * max(step, 1))), 1)
    pieces = slices(length, -(-length // (2 * pairs)))
    if (helper := _HELPER.get()) is None:
        return [work(pieces[:pairs]), work(pieces[pairs:])]
    second = helper.submit(work, pieces[pairs:])
    return [work(pieces[:pairs]), second.result()]
