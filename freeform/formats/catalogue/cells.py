"""Numbers as papers print them, with their errors."""

import math
import re
from typing import NamedTuple

from freeform.formats.text import shown

_LONGEST = 100
_BLANK = re.compile(r"[-.\u2010-\u2015\u2212\u2026\s?]*|nan|null|none|#?n/?a|\\(nodata|[cl]?dots)")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_ERRORS = re.compile(
    rf"\(?\s*±\s*({_NUMBER})\s*\)?$|\(({_NUMBER})\)$"
    rf"|(?<=[\d\s])\(?\s*[-+]\s*({_NUMBER})\s*[,/]?\s*[-+]\s*({_NUMBER})\s*\)?$"
)
_PLAIN = re.compile(rf"[-+]?{_NUMBER}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_WITH_COMMA = re.compile(r"\d,\d")
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))


class Measure(NamedTuple):
    value: float
    error: float | None = None
    is_uneven: bool = False
    """The error is the mean of an upper and a lower one."""


def is_blank(cell: str) -> bool:
    return not cell or bool(_BLANK.fullmatch(cell.lower()))


def shows_decimal_comma(cell: str) -> bool:
    """0,5 does; 1,165 may be a thousand and more."""
    if "," not in cell or "." in cell or len(cell) > _LONGEST:
        return False
    number = split_error(tidy(cell).replace(",", "."))[0]
    is_number = re.fullmatch(r"[-+]?[\d\s:hdms]*\d\.\d+(e[-+]?\d+|s)?", number)
    return bool(is_number) and not _GROUPED.fullmatch(number.replace(".", ","))


def tidy(cell: str) -> str:
    """Without LaTeX and typography."""
    text = re.sub(r"\\pm|\+/-|\+-", "±", cell.lower().translate(_DASHES))
    text = re.sub(r"\\equiv|\\ph[ns]|\\[,;!]|[${}\u2261]|^=", "", text)
    # Any other ^ leads a footnote's number, which must not join the digits.
    text = re.sub(r"[\^_](?=[-+hms])", "", text)
    text = re.sub(r"(?:\\farcs|\\fs|\.[s\"\u2033]|[s\"\u2033]\.|\.'')(?=\d)", ".", text)
    return re.sub(r"^([-+])\s+", r"\1", " ".join(text.split()))


def with_points(cell: str, decimal_comma: bool) -> str:
    """Tidied, with a decimal point and no thousands marks. Raises ValueError."""
    if len(cell) > _LONGEST:
        raise ValueError(f"is too long for a number ({shown(cell)})")
    text = tidy(cell)
    if not _WITH_COMMA.search(text):
        return text
    if "." in text and _GROUPED.fullmatch(split_error(text)[0]):
        return text.replace(",", "")
    if "." not in text and (decimal_comma or shows_decimal_comma(cell)):
        return re.sub(r"(?<=\d),(?=\d)", ".", text)
    if "." not in text:
        raise ValueError(f"the comma in {shown(cell)} may mark decimals or thousands; use a point")
    return text


def split_error(text: str) -> tuple[str, float | None, bool]:
    """The value's text, its error, and whether that is the mean of two."""
    if not (match := _ERRORS.search(text)):
        return text, None, False
    value = text[: match.start()].strip()
    even, bracketed, upper, lower = match.groups()
    if upper:
        return value, (float(upper) + float(lower)) / 2, True
    if bracketed and bracketed.isdigit():  # 1.234(3) counts in the last digit.
        return value, float(bracketed) * last_digit(value), False
    return value, float(even or bracketed), False


def last_digit(text: str) -> float:
    """What a step in the last printed digit is worth."""
    decimals, exponent = re.search(r"\.(\d*)", text), re.search(r"e([-+]?\d{1,2})$", text)
    return 10.0 ** (int(exponent[1] if exponent else 0) - len(decimals[1] if decimals else ""))


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text))


def measure(cell: str, decimal_comma: bool = False) -> Measure:
    """Raises ValueError."""
    value, error, is_uneven = split_error(with_points(cell, decimal_comma))
    if not is_number(value) or not math.isfinite(float(value) + (error or 0)):
        raise ValueError(f"must be a number, such as 1.23 or 1.23 ± 0.04 (found {shown(cell)})")
    return Measure(float(value), error, is_uneven)
