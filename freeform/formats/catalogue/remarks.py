"""What a table's comments say of units and directions. Prose is never obeyed, only queried."""

import re

from freeform.formats.catalogue.table import Column, Table

_LONGEST = 200_000
_ERRORS = r"errors?|uncertaint\w+"
_SMALL = r"mas|milli-?arcsec\w*|arc ?min\w*|pix(?:els?)?|px|kpc"
# What a remark calls the columns, the unit that is assumed, and those that would be misread.
_UNITS = {
    "offset": (r"positions?|offsets?|coord\w*|astrometry|units?|d?[xy]|d?ra", "arc ?sec", _SMALL),
    "sky": (r"positions?|coord\w*|units?|ra", "deg", "hours|radians"),
    "error": (_ERRORS, "arc ?sec", _SMALL),
    "delay": (r"delays?|dt|lags?", "days", "hours|years|months|weeks|minutes|seconds"),
}


def check_unit(table: Table, column: Column, kind: str, advice: str = "") -> None:
    """For a column with no unit of its own."""
    subject, usual, others = _UNITS[kind]
    statement = (
        rf"(?i)\b({_ERRORS}|{subject})\b(?:(?!{_ERRORS}|angle|accura|precis|scale)[^.;\n]){{0,40}}?"
        rf"(?:\bin |[(\[:] ?)(?:units of |decimal |[\d.]+ ?arcsec |(?-i:[A-Z]{{3}}\w*) )?"
        rf"(?:{usual}|({others})\b(?! \d| scale| size))"
    )
    found = re.findall(statement, table.sheet.remarks[:_LONGEST])
    units = [unit for word, unit in found if re.fullmatch(subject, word.lower())]
    if units and all(units):
        advice = advice or f"put the unit in brackets after '{column.title}'"
        cause = f"has no unit, and the table's remarks speak of {units[0]}; {advice}"
        raise table.fault(None, column, cause)


def says_positive(table: Table, way: str, opposite: str) -> bool:
    """Whether an axis is said to point this way; where some object lies does not count."""
    word, other = (rf"\b(?:{w}(?:wards?)?|(?-i:{w[0].upper()}))\b" for w in (way, opposite))
    gap = rf"(?:(?!negative|{other})[^.;\n\d]){{0,40}}"
    forms = (
        rf"(positive(?! parity)|increas|\bgrow|\+(x|y|ve)\b){gap}{word}",
        rf"\b(d?[xy]|d?ra|d?dec|axis|(?<!is )offsets?)\b{gap}(?<![-/])\b{way}(wards?)?\b(?![-/])",
        rf"{word}( and \w+)?( is| are| being|[ =:]*) ?positive|\b{way} and (north|east) of",
        rf"negative (to(wards?)? )?(the )?{other}|{other} (is )?negative",
    )
    return bool(re.search("|".join(forms), table.sheet.remarks[:_LONGEST], re.I))
