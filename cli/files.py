"""The files that commands read and write."""

import os
import re
from collections.abc import Collection

from freeform.errors import InputError
from freeform.formats.output import check_writable


def output_path(given: str | None, read: str, ending: str, suffixes: Collection[str]) -> str:
    """`given`, or else a name beside the input. Only a file with such a suffix is replaced."""
    output = re.sub(r"(?i)\.(ya?ml|nc)$", "", read) + ending if given is None else given
    if output == "-":
        raise InputError("-o: the output must be a file; --json prints the numbers")
    if os.path.isfile(output):
        if os.path.samefile(output, read):
            raise InputError(f"{output}: the output would replace the input; change -o")
        if os.path.getsize(output) and not output.lower().endswith(tuple(suffixes)):
            kinds = " or ".join(suffixes)
            raise InputError(f"{output}: exists, and only a {kinds} output is replaced; change -o")
    check_writable(output)
    return output
