"""The optional packages."""

from importlib.util import find_spec

from freeform.errors import InputError

_MODULES = {"neural": ("onnxruntime",), "train": ("torch", "onnx", "onnxscript", "onnxruntime")}


def lacking(extra: str) -> str:
    """What to do about it, in one line; empty if it is installed."""
    absent = [module for module in _MODULES[extra] if not find_spec(module)]
    return (
        f"{absent[0]} is not installed; run pip install 'freeform-lens[{extra}]'" if absent else ""
    )


def require(extra: str) -> None:
    if advice := lacking(extra):
        raise InputError(advice)
