"""The entries that a call was given, as files or as objects."""

import os
from collections.abc import Iterable

from freeform.errors import InputError
from freeform.formats import entry as entry_format
from freeform.formats.entry import Entry

type Source = Entry | str | os.PathLike[str]

MAX_ENTRIES = 200


def listed(given: Source | Iterable[Source]) -> list[Source]:
    sources = [given] if isinstance(given, Entry | str | os.PathLike) else list(given)
    if not 1 <= len(sources) <= MAX_ENTRIES:
        raise InputError(f"entries: from 1 to {MAX_ENTRIES} are needed (found {len(sources)})")
    return sources


def paths(sources: Iterable[Source]) -> list[str]:
    return [os.fspath(source) for source in sources if not isinstance(source, Entry)]


def opened(source: Source) -> Entry:
    return source if isinstance(source, Entry) else entry_format.read(source)
