"""Failures that are the user's to fix. Each message says what to do next."""

from collections.abc import Sequence


class FreeformError(Exception):
    """Base of the errors below."""


class InputError(FreeformError, ValueError):
    """A file, a setting or an output path is wrong."""


class NoModelError(FreeformError):
    """No model fits. `conflict` names what cannot hold together, and `fixes` what would help."""

    def __init__(
        self, conflict: Sequence[str] = (), fixes: Sequence[str] = (), advice: str = ""
    ) -> None:
        super().__init__(conflict, fixes, advice)
        self.conflict, self.fixes, self.advice = tuple(conflict), tuple(fixes), advice

    def __str__(self) -> str:
        lines = ["no model fits. These conflict:", *_bullets(self.conflict)]
        if not self.conflict:
            lines = ["no model fits with any room to vary: a limit is too narrow."]
        if self.fixes:
            lines += ["Models exist with any one of these changes:", *_bullets(self.fixes)]
        return "\n".join([*lines, self.advice]).rstrip()


class ExplainedError(NoModelError):
    """No single lens's rows conflict, so `advice` says all: a filter keeps none, for one.

    From a joint run, `conflict` names the lenses at fault.
    """

    def __str__(self) -> str:
        return self.advice


def _bullets(entries: Sequence[str], most: int = 15) -> list[str]:
    rest = [f"and {len(entries) - most} more"] if len(entries) > most else []
    return [f"  - {entry}" for entry in (*entries[:most], *rest)]
