"""Failures that are the user's to fix. Each message says what to do next."""

from collections.abc import Sequence


class FreeformError(Exception):
    """Base of the errors below."""


class InputError(FreeformError, ValueError):
    """A file, a setting or an output path is wrong."""


class NoModelError(FreeformError):
    """No model fits. `conflict` names what cannot hold together, and `fixes` what would help."""

    def __init__(self, conflict: Sequence[str], fixes: Sequence[str]) -> None:
        super().__init__(conflict, fixes)
        self.conflict, self.fixes = tuple(conflict), tuple(fixes)

    def __str__(self) -> str:
        lines = ["no model fits. These conflict:", *(f"  - {name}" for name in self.conflict)]
        if not self.conflict:
            lines = ["no model fits with any room to vary: a limit is too narrow."]
        if self.fixes:
            lines += ["Models exist with any one of these changes:"]
            lines += [f"  - {fix}" for fix in self.fixes]
        else:
            lines += [
                "No single change that was tried helps. Check that the positions are measured "
                "from the lens centre, and add any galaxy near the images to perturbers."
            ]
        return "\n".join(lines)
