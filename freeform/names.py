"""Find a lens by its name, sort names, and list them in a message."""

import difflib
import os
import re
import sys
from collections.abc import Sequence

from freeform.errors import InputError

_MOST_LISTED = 10


def place_among(names: Sequence[str], name: str | None) -> int:
    """Any part of a name will do, in any letter case, if no other has it."""
    wanted, folded = str(name or "").strip().casefold(), [own.casefold() for own in names]
    found = [at for at, own in enumerate(folded) if own == wanted]
    found = found or [at for at, own in enumerate(folded) if wanted in own]
    if len(found) == 1:
        return found[0]
    if not wanted:
        raise InputError(f"lens: this needs one lens; choose with --lens from {listed(names)}")
    close = list(map(folded.index, difflib.get_close_matches(wanted, folded)))
    cause = f"fits {len(found)} lenses" if found else "is not among the lenses"
    choices = [names[at] for at in found or close] or names
    raise InputError(f"lens: {name} {cause}; choose from {listed(choices)}")


def for_a_file(name: str) -> str:
    """The name, made safe as part of a file's."""
    encodable = os.fsdecode(name.encode(sys.getfilesystemencoding(), "replace"))
    return re.sub(r"[^\w+.-]+", "_", encodable)[:60]


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f", and {rest} more" * (rest > 0)


def by_number(name: str) -> tuple[str, str]:
    """A key that sorts seed9 before seed10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
