"""How records validate themselves, and how their faults are put into words."""

import dataclasses
import difflib
import functools
import numbers
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import ErrorDetails

from freeform.errors import InputError

type Location = tuple[str | int, ...]

CONFIG = pydantic.ConfigDict(
    extra="forbid",
    allow_inf_nan=False,
    populate_by_name=True,
    coerce_numbers_to_str=True,
    str_strip_whitespace=True,
    defer_build=True,
)
_MOST_FAULTS_SHOWN = 20
_adapter: Callable[[type], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)
"""Making one takes far longer than using it."""


class FieldError(ValueError):
    """A fault that a record finds in one of its fields, or deeper."""

    def __init__(self, *location: str | int, cause: str) -> None:
        super().__init__(f"{spell(location)}: {cause}")
        self.location, self.cause = location, cause


class Record:
    """Base of the input dataclasses: keys match in any letter case, and unknown ones are named."""

    key_advice: ClassVar[Mapping[str, str]] = {}
    """What to say about particular keys that are not fields."""

    @classmethod
    def of(cls, **choices: Any) -> Self:
        """A choice of None takes the default. A fault raises InputError."""
        return build(cls, {key: value for key, value in choices.items() if value is not None})

    @pydantic.model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = {key.lower(): key for key in field_keys(cls)}
        for key in map(str, data):
            if key.lower() not in keys:
                advice = cls.key_advice.get(key.lower()) or _unknown_key(key, keys.values())
                raise FieldError(key, cause=advice)
        return {keys[key.lower()]: value for key, value in data.items()}


def field_keys(record: Any) -> list[str]:
    return [field.name.rstrip("_") for field in dataclasses.fields(record)]


def suggestion(word: str, choices: Iterable[str]) -> str:
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    listed = ", ".join(spellings.values())
    return f"did you mean {spellings[close[0]]}?" if close else f"choose from {listed}"


def _unknown_key(key: str, keys: Iterable[str]) -> str:
    if key.isdigit():
        return "unknown key; if these are a number's decimals, write a point, not a comma"
    if ":" in key or "=" in key:
        return "unknown key; write key: value, with a space after the colon"
    return f"unknown key; {suggestion(key, keys)}"


def one_of(*words: str, **synonyms: str) -> BeforeValidator:
    def choose(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in words and word not in synonyms:
            raise ValueError(f"{reprlib.repr(value)} is not known; {suggestion(word, words)}")
        return synonyms.get(word, word)

    return BeforeValidator(choose)


def _plain_minus(value: Any) -> Any:
    """Numbers pasted from a paper carry a typographic minus."""
    return re.sub("[\u2212\u2013]", "-", value) if isinstance(value, str) else value


def _printable(text: str) -> str:
    if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise ValueError("must be one line, without control characters")
    return text


def _pair(value: Any) -> Any:
    if isinstance(value, str | numbers.Real) and not isinstance(value, bool):
        return value, value
    if not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError("must be one number, or two as [low, high]")
    return value


def _ascending(pair: tuple[float | None, float | None]) -> Any:
    low, high = pair
    if low is not None and high is not None and low > high:
        raise ValueError(f"the lower limit comes first: write [{high:g}, {low:g}]")
    return pair


def _with_room(pair: tuple[float | None, float | None]) -> Any:
    if pair[0] == pair[1]:
        raise ValueError("needs two different limits, [low, high]; write null for an open end")
    return pair


Number = Annotated[float, BeforeValidator(_plain_minus)]
Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]
FilePath = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_printable)]
MAY_BE_BLANK = BeforeValidator(
    lambda value: () if isinstance(value, str | None) and not value else value
)
RANGE = BeforeValidator(_pair), AfterValidator(_ascending)
"""Makes a field [low, high], where one number stands for both."""
_Limit = Annotated[Number, Field(ge=-1e20, le=1e20)] | None
Limits = Annotated[tuple[_Limit, _Limit], *RANGE, AfterValidator(_with_room)]


def build[Built: Record](
    record: type[Built],
    data: Any,
    place: Callable[[Location], str] = lambda _: "",
    within: Location = (),
) -> Built:
    """Validate plain data. Each fault becomes one line of an InputError, led by its `place`."""
    try:
        return _adapter(record).validate_python(data)
    except pydantic.ValidationError as error:
        faults = [(within + at, cause) for at, cause in map(_describe, error.errors())]
    lines = [place(at) + (f"{spell(at)}: " if at else "") + cause for at, cause in faults]
    raise InputError("\n".join(list(dict.fromkeys(lines))[:_MOST_FAULTS_SHOWN]))


def plain(record: Record) -> dict[str, Any]:
    """The inverse of `build`."""
    return dict(_adapter(type(record)).dump_python(record, mode="json", by_alias=True))


def spell(location: Location) -> str:
    """For example images#2.x, the x of the second image."""
    steps = (f"#{step + 1}" if isinstance(step, int) else f".{step:.60}" for step in location)
    text = "".join(steps).lstrip(".")
    return text if text.isprintable() else repr(text)


def _describe(fault: ErrorDetails) -> tuple[Location, str]:
    location, kind, value = fault["loc"], fault["type"], fault["input"]
    context = fault.get("ctx", {})
    if isinstance(error := context.get("error"), FieldError):
        return location + error.location, error.cause
    if error is not None:
        return location, str(error)
    if kind == "missing":
        return location, "is missing; add it"
    if value is None or (isinstance(value, str) and not value):
        return location, "has no value; give one, or remove it"
    if kind == "too_long":
        return location, f"has more than {context['max_length']} entries, which is the limit"
    demands = {
        "dataclass_type": "must be a set of key: value pairs",
        "tuple_type": "must be a list, in [ ] or with each entry after '- '",
        "float_parsing": "must be a plain number, with a decimal point and no unit",
        "int_parsing": "must be a whole number",
        "string_type": "must be text; put it in quotes",
    }
    demand = demands.get(kind) or re.sub(r"^\w+ should", "must", fault["msg"])
    return location, f"{demand} (found {reprlib.repr(value)})"
