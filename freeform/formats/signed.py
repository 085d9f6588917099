"""Lens files that a command writes for a person to finish, and replaces only while unchanged."""

import hashlib
import os
from pathlib import Path

from freeform.errors import InputError
from freeform.formats.lens_yaml import MAX_BYTES
from freeform.formats.output import write_atomically


def write(path: str | os.PathLike[str], text: str, command: str) -> None:
    write_atomically(path, _heading(text.encode(), command) + b"\n" + text.encode())


def check_unchanged(path: Path, command: str) -> None:
    """Refuse a file that may hold someone's work."""
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            heading, _, body = (content := file.read(MAX_BYTES)).partition(b"\n")
    except OSError as error:
        raise InputError(f"{path}: exists, and cannot be read: {error.strerror}") from None
    if content and heading != _heading(body, command):
        cause = f"exists, and is not as freeform {command} left it, so it may hold your own numbers"
        raise InputError(f"{path}: {cause}; change -o, or replace it with --force")


def _heading(body: bytes, command: str) -> bytes:
    promise = f"# Written by freeform {command}. It replaces this file only while it is unchanged"
    return f"{promise}: {hashlib.sha256(body).hexdigest()[:12]}".encode()
