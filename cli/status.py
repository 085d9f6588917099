"""Exit statuses."""

import contextlib
import sys
from collections.abc import Iterator

import freeform
from freeform.errors import FreeformError, NoModelError

DONE = 0
BAD_INPUT = 2
NO_MODEL = 3
NOT_CONVERGED = 4
INTERRUPTED = 130
PIPE_CLOSED = 141


@contextlib.contextmanager
def about(path: str) -> Iterator[None]:
    """Errors raised inside are reported as being about this file."""
    try:
        yield
    except FreeformError as error:
        if not str(error).startswith(f"{path}: "):
            error.add_note(path)
        raise


def report(error: FreeformError) -> int:
    """Print the error, led by the file that it is about, and return its status."""
    print(*getattr(error, "__notes__", ()), error, sep=": ", file=sys.stderr)
    return NO_MODEL if isinstance(error, NoModelError) else BAD_INPUT


def of(ensemble: freeform.Ensemble | freeform.JointEnsemble, path: str) -> int:
    """The status of a command that has done its work on the result at `path`."""
    if ensemble.converged:
        return DONE
    cause, advice = (
        ("no model describes the image", "See the note, or leave the arcs out with --no-arcs.")
        if ensemble.arcs_failed
        else (
            "the chains did not converge",
            "Look for a limit or a delay that leaves the models almost no room.",
        )
    )
    print(
        f"{path}: {cause}, so do not trust these results; the file is marked as such. {advice}",
        file=sys.stderr,
    )
    return NOT_CONVERGED
