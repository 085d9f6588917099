"""The files that commands read and write."""

import os
from collections.abc import Collection

import freeform
from freeform.errors import InputError
from freeform.formats.output import check_writable, without_suffix
from freeform.names import for_a_file

from . import status


def one_lens(path: str, name: str | None) -> freeform.Ensemble:
    """The models in a result file: of its only lens, or of the one that is named."""
    result = freeform.load(path)
    with status.about(path):
        return result.lens_named(name)


def one_or_all(path: str, name: str | None) -> freeform.Ensemble | freeform.JointEnsemble:
    return freeform.load(path) if name is None else one_lens(path, name)


def ending_for(name: str | None, ending: str) -> str:
    """Keeps the outputs for different lenses of one result apart."""
    return ending if name is None else "-" + for_a_file(name) + ending


def output_path(given: str | None, read: str, ending: str, suffixes: Collection[str]) -> str:
    """`given`, or else a name beside the input. Only a file with such a suffix is replaced."""
    output = without_suffix(read) + ending if given is None else given
    return checked_output(output, [read], suffixes)


def checked_output(output: str, inputs: Collection[str], suffixes: Collection[str]) -> str:
    if output == "-":
        raise InputError("-o: the output must be a file")
    if os.path.isfile(output):
        if any(os.path.exists(read) and os.path.samefile(output, read) for read in inputs):
            raise InputError(f"{output}: the output would replace the input; change -o")
        if os.path.getsize(output) and not output.lower().endswith(tuple(suffixes)):
            kinds = " or ".join(suffixes)
            raise InputError(f"{output}: exists, and only a {kinds} output is replaced; change -o")
    check_writable(output)
    return output
