"""Write a file whole, or not at all."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from freeform.errors import InputError


def check_suffix(path: str | os.PathLike[str], allowed: Collection[str]) -> str:
    """The suffix, in lower case."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise InputError(f"output: {path} must end in one of {', '.join(allowed)}")
    return suffix


def without_suffix(path: str | os.PathLike[str]) -> str:
    """Of an input. Only a known suffix goes, since a lens's name may have a point in it."""
    return re.sub(r"(?i)\.(ya?ml|nc|gls|e?csv|tsv|fits?|fts|txt|dat|in)$", "", os.fspath(path))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the InputError that `write_atomically` would raise after the work is done."""
    with _draft(path) as (draft, _):
        draft.write_bytes(b"\0")


def write_atomically(path: str | os.PathLike[str], content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    with _draft(path) as (draft, target):
        with draft.open("w+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextlib.contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """A new file beside the target, removed at the end unless it has been moved."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".freeform-{secrets.token_hex(8)}.part"
    try:
        if os.fspath(path).endswith(os.sep) or (target.exists() and not target.is_file()):
            raise OSError(0, "it is a folder or a device; give a file's name")
        if not target.parent.is_dir():
            raise OSError(0, f"the folder {Path(path).parent} does not exist; create it")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(0, "the file is read-only")
        draft.touch(exist_ok=False)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write the output: {error.strerror}") from None
