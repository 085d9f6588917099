"""Tables of images as papers give them: CSV and other text, ECSV and FITS."""

from pathlib import Path

from freeform.formats.catalogue.given import Given
from freeform.formats.draft import Draft

__all__ = ["Given", "drafts"]


def drafts(path: Path, content: bytes, given: Given) -> list[Draft]:
    """One for each lens in the table. Faults raise one InputError, with a line for each."""
    from freeform.formats.catalogue.reader import read

    return read(path, content, given)
