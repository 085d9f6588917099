"""Read a small text file."""

import io
import os

from freeform.errors import InputError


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
