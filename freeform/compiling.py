"""Compile with numba, cache the result, and explain the first run's wait."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": True}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, as on some cluster nodes.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For helpers of a loop that must vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    """numba sends its compile event only when the cache cannot serve."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("freeform.") and not self.given:
            self.given = True
            logging.getLogger("freeform").warning(
                "Compiling for this machine. Only the first run of each kind has this wait."
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
