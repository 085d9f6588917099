"""Users' text: reading a small file, and quoting from it safely."""

import io
import os
import textwrap
from collections.abc import Iterable, Sequence

from freeform.errors import InputError

MOST_FAULTS = 20


def read_text(path: str | os.PathLike[str], most_bytes: int) -> str:
    """With plain line ends and minus signs. Raises InputError."""
    try:
        with open(path, "rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None
    if len(content) > most_bytes:
        raise InputError(f"{path}: is over {most_bytes:,} bytes, which is the limit")
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    if "\0" in text:
        raise InputError(f"{path}: is not plain UTF-8 text; save it as such")
    return text.replace("\u2212", "-").replace("\u2013", "-")


def shown(text: str) -> str:
    """The user's text, fit for one line of a message."""
    text = text if len(text) <= 60 else f"{text[:57]}..."
    return text if text.isprintable() else repr(text)


def comments(texts: Iterable[str]) -> list[str]:
    """No character of a text can end its comment."""
    safe = ("".join(c if c.isprintable() else " " for c in text) for text in texts)
    return ["# " + line for text in safe for line in textwrap.wrap(text, 98)]


def raise_any(faults: Sequence[str], most: int = MOST_FAULTS) -> None:
    """One InputError for them all, so that one run names them all."""
    if faults:
        rest = len(faults) - most
        more = [f"and {rest:,} more faults"] * (rest > 0)
        raise InputError("\n".join([*faults[:most], *more]))
