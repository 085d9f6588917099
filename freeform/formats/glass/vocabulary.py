"""All that a script can reach, GLASS's commands aside: operators, functions and modules."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_ITEMS = 20_000
_ARRAY_COST = 20
"""Two arrays broadcast to the product of their sizes, so they are kept smaller than lists."""
_MAX_INTEGER = 2**63


class Refusal(Exception):
    """Why a script cannot be read past some point."""


@dataclass(frozen=True)
class Skipped:
    """What a path, a plot or a log gives. Whatever is made from it is skipped too."""

    origin: str

    def __bool__(self) -> bool:
        raise self.refusal()

    def refusal(self) -> Refusal:
        return Refusal(f"depends on {self.origin}, which is not evaluated; write the value itself")


@dataclass(frozen=True)
class Module:
    """Has no more than the listed members, whatever the real one has."""

    name: str
    members: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)


def size(value: Any) -> int:
    """Its items and characters at every depth. Shared parts count as often as they appear."""
    count, pending = 0, [value]
    while pending:
        one = pending.pop()
        parts = [*one, *one.values()] if isinstance(one, dict) else one
        if isinstance(parts, list | tuple):
            pending += parts
        count += len(parts) if isinstance(parts, list | tuple | str) else 0
        count += _ARRAY_COST * one.size if isinstance(one, np.ndarray) else 0
        _check_size(count)
    return count


def plain(value: Any) -> Any:
    """A result as a script may hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int) and abs(value) > _MAX_INTEGER:
        raise Refusal("makes a whole number that is too large")
    return value


def _check_size(count: float) -> None:
    if count > MAX_ITEMS:
        raise Refusal(f"makes a list or a text of over {MAX_ITEMS:,} items, which is the limit")


def _times(left: Any, right: Any) -> Any:
    for repeated, count in ((left, right), (right, left)):
        if isinstance(repeated, list | tuple | str) and not isinstance(count, Skipped):
            _check_size(len(repeated) * np.max(count))
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    is_huge = isinstance(exponent, int) and abs(exponent) > 64
    return base ** (float(exponent) if is_huge else exponent)


def _checked_template(text: str, value: Any, field: str) -> str:
    """No field may be wide, or lead to an attribute."""
    fields = re.findall(field, text)
    if any(re.search(r"\d{3}|[*{\[]|^[^:]*\.\D", spec) for spec in fields):
        raise Refusal("has a format that is not read; use plain fields such as %s or {:.2f}")
    _check_size(len(fields) * size(value))
    return text


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        return _checked_template(left, right, r"%(?:\([^)]*\))?([^a-zA-Z%]*)") % right
    return left % right


def _format(text: str, *values: Any, **named: Any) -> str:
    return _checked_template(text, (values, named), r"\{([^}]*)").format(*values, **named)


def _join(text: str, parts: Any) -> str:
    _check_size(len(text) * len(parts))
    return text.join(parts)


def _replace(text: str, old: str, new: str) -> str:
    _check_size(text.count(old) * len(new))
    return text.replace(old, new)


def _range(*limits: int) -> list[int]:
    _check_size(len(range(*limits)))
    return list(range(*limits))


def _round(number: float, digits: int = 0) -> float:
    """As in Python 2, halves go away from zero."""
    scale = 10.0**digits
    return math.copysign(math.floor(abs(number) * scale + 0.5) / scale, number)


def _array(values: Any) -> Any:
    """Of floats, so that nothing overflows unseen."""
    if np.asarray(values).dtype.kind not in "biuf":
        raise Refusal("makes an array of what are not all numbers; use a list")
    return np.array(values, float)


def _is_instance(value: Any, kinds: Any) -> bool:
    listed = kinds if isinstance(kinds, tuple) else (kinds,)
    return isinstance(value, tuple(np.ndarray if kind is _ARRAY else kind for kind in listed))


def _listing(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *values, **named: list(function(*values, **named))


def _of_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(_array, values[: getattr(function, "nin", None)]))


def _skipped(prefix: str, names: str) -> dict[str, Skipped]:
    return {name: Skipped(prefix + name) for name in names.split()}


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _times,
    # GLASS runs its input with true division, though under Python 2.
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.RShift: lambda stream, text: Skipped("print"),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}

BUILTINS: dict[str, Any] = {
    **{f.__name__: f for f in (abs, all, any, bool, dict, float, int, len, list, str, tuple)},
    **{f.__name__: _listing(f) for f in (enumerate, reversed, zip)},
    "isinstance": _is_instance,
    "max": lambda *values: max(*values),
    "min": lambda *values: min(*values),
    "sorted": lambda values, reverse=False: sorted(values, reverse=reverse),
    "sum": lambda values: sum(values),
    "range": _range,
    "xrange": _range,
    "round": _round,
    "__name__": "__main__",
    **_skipped("", "print __file__"),
}

METHODS: dict[type, dict[str, Any]] = {
    list: {"append": list.append, "extend": list.extend, "index": list.index},
    tuple: {"index": tuple.index},
    dict: {
        "get": dict.get,
        **{
            prefix + name: _listing(getattr(dict, name))
            for name in ("keys", "values", "items")
            for prefix in ("", "iter")
        },
    },
    str: {
        "format": _format,
        "join": _join,
        "replace": _replace,
        **{
            name: getattr(str, name)
            for name in ("lower", "upper", "strip", "split", "startswith", "endswith")
        },
    },
    np.ndarray: {"tolist": np.ndarray.tolist},
}

_COMMON = ("sqrt", "sin", "cos", "tan", "exp", "log", "log10", "hypot", "radians", "degrees")
_INVERSES = ("asin", "acos", "atan", "atan2")
_ARRAY = Module("numpy.ndarray")
"""The type itself could be called, to allocate any amount."""
_NUMPY = {
    **{
        name: _of_arrays(getattr(np, name))
        for name in (*_COMMON, "abs", "deg2rad", "rad2deg", "mean", "dot")
    },
    **{f"arc{name[1:]}": _of_arrays(getattr(np, name)) for name in _INVERSES},
    "array": _array,
    "asarray": _array,
    "ndarray": _ARRAY,
    "pi": math.pi,
    **_skipped("numpy.", "save savez savetxt median percentile std"),
}
_PLOTTING = "figure subplot plot hist imshow title xlabel ylabel legend savefig show close gca"
_PATH = Module(
    "os.path",
    _skipped(
        "os.path.",
        "join basename dirname split splitext abspath realpath normpath expanduser exists isdir "
        "isfile",
    ),
)
_MODULES = {
    module.name: module
    for module in (
        Module(
            "math",
            {name: getattr(math, name) for name in (*_COMMON, *_INVERSES, "fabs", "pi", "e")},
        ),
        Module("numpy", _NUMPY),
        Module("os", {"path": _PATH, **_skipped("os.", "getcwd makedirs mkdir sep")}),
        _PATH,
        Module("sys", _skipped("sys.", "argv path stdout stderr")),
    )
}
_SKIPPED_MODULES = ("pylab", "matplotlib", "logging", "time", "datetime", "Cocoa", "AppKit")


def module_named(name: str) -> Module | Skipped:
    if name.partition(".")[0] in _SKIPPED_MODULES:
        return Skipped(name)
    return _MODULES.get(name, Module(name))


def everything_in(name: str) -> dict[str, Any]:
    """What `from name import *` gives."""
    if name in ("pylab", "matplotlib.pyplot"):
        return _NUMPY | _skipped(f"{name}.", _PLOTTING)
    return _MODULES.get(name, Module(name)).members
