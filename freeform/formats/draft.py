"""A lens as some file gave it, and the one way from there to a Lens."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.lens import Lens
from freeform.schema import FieldError, Location, build


class Draft(NamedTuple):
    data: Any
    """With the keys of a lens file. Any image may lack its parity."""
    place: Callable[[Location], str]
    """Leads a message about a field of `data`, as in "lens.gls, line 7: "."""
    notes: tuple[str, ...] = ()
    """Sentences on what the reader chose, or could not carry over exactly."""
    is_ordered: bool = True
    """False if the order of the images means nothing, even where each has a parity."""


class Reading(NamedTuple):
    """A lens from a file, with a sentence for each thing that was chosen on the user's behalf."""

    lens: Lens
    notes: tuple[str, ...]


def place_in(origin: str, lines: Mapping[Location, int], location: Location) -> str:
    """The file and the line of a field, or of the nearest block around it that has a line."""
    while location and location not in lines:
        location = location[:-1]
    return f"{origin}, line {lines[location]}: " if location in lines else f"{origin}: "


def finish(draft: Draft) -> Reading:
    """Validate the draft, and infer the order and the parities that it leaves open."""
    blanks = [[_fill_parity(image) for image in images] for images in _image_lists(draft.data)]
    lens = build(Lens, draft.data, draft.place)
    notes = draft.notes
    for index, is_blank in enumerate(blanks):
        if any(is_blank) or not draft.is_ordered:
            from freeform.ordering import ordered

            try:
                lens, chosen = ordered(lens, index, is_blank)
            except FieldError as error:
                at = ("more_sources", index - 1) * bool(index) + error.location
                raise InputError(f"{draft.place(at)}{FieldError(*at, cause=error.cause)}") from None
            notes += chosen
    return Reading(lens, notes)


def _image_lists(data: Any) -> list[list[Any]]:
    """Of each source. Whatever is malformed is left for the schema to name."""
    sources = [data, *_listed(_entry(data, "more_sources"))]
    return [_listed(_entry(source, "images")) for source in sources]


def _fill_parity(image: Any) -> bool:
    """True if it had none. The stand-in is the one parity that any position may have."""
    is_blank = isinstance(image, dict) and not _entry(image, "parity")
    if is_blank:
        image[next((key for key in image if key.lower() == "parity"), "parity")] = "max"
    return is_blank


def _entry(data: Any, name: str) -> Any:
    pairs = data.items() if isinstance(data, dict) else ()
    return next((value for key, value in pairs if key.lower() == name), None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
