"""Exit statuses."""

import sys

from freeform.errors import FreeformError, NoModelError

DONE = 0
BAD_INPUT = 2
NO_MODEL = 3
NOT_CONVERGED = 4
INTERRUPTED = 130


def report(error: FreeformError, about: str | None = None) -> int:
    """Print the error, led by the file that it is about, and return its status."""
    print(f"{about}: {error}" if about else error, file=sys.stderr)
    return NO_MODEL if isinstance(error, NoModelError) else BAD_INPUT
