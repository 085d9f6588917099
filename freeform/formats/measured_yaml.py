"""The lens file that `freeform measure` writes, for a person to finish."""

import hashlib
import os
import textwrap
from pathlib import Path
from typing import Any

import yaml

from freeform.errors import InputError
from freeform.formats.lens_yaml import MAX_BYTES
from freeform.formats.output import write_atomically
from freeform.imaging.measurement import Measurement
from freeform.imaging_block import ImagingBlock
from freeform.schema import plain

_HEADING = "# Written by freeform measure. It replaces this file only while it is unchanged: "


def write(
    measurement: Measurement,
    block: ImagingBlock,
    given: dict[str, Any],
    path: str | os.PathLike[str],
) -> None:
    """`given` has the name, z_lens and z_source; each that is None is left as a comment."""
    images = measurement.images
    lines = [*_comments(measurement.lines())]
    for key, value in given.items():
        lines.append(f"# {key}:" if value is None else _entry(key, value))
    lines += [*_comments(measurement.warnings), "images:  # in their likely order of arrival"]
    lines += [
        f"  - {{name: {image.name}, x: {image.x:7.4f}, y: {image.y:7.4f}, parity: {image.parity}}}"
        for image in images
    ]
    lines.append("# delays:  # t(to) - t(from)")
    lines += [f"#   - {{from: A, to: {image.name}, days: , sigma: }}" for image in images[1:]]
    lines += [_entry(key, getattr(measurement, key)) for key in ("position_sigma", "centre_sigma")]
    lines.append("imaging:")
    entries = plain(block).items()
    lines += ["  " + _entry(key, value) for key, value in entries if value is not None]
    body = "".join(line + "\n" for line in lines).encode()
    write_atomically(path, _heading(body) + b"\n" + body)


def check_unchanged(path: Path) -> None:
    """Refuse a file that may hold someone's work."""
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            heading, _, body = (content := file.read(MAX_BYTES)).partition(b"\n")
    except OSError as error:
        raise InputError(f"{path}: exists, and cannot be read: {error.strerror}") from None
    if content and heading != _heading(body):
        cause = "exists, and is not as freeform measure left it, so it may hold your own numbers"
        raise InputError(f"{path}: {cause}; change -o, or replace it with --force")


def _heading(body: bytes) -> bytes:
    return (_HEADING + hashlib.sha256(body).hexdigest()[:12]).encode()


def _comments(texts: Any) -> list[str]:
    return ["# " + line for text in texts for line in textwrap.wrap(text, 98)]


def _entry(key: str, value: Any) -> str:
    """Text is quoted and escaped, so that nothing in it is read as YAML."""
    style = '"' if isinstance(value, str) else None
    listed = yaml.safe_dump(
        [value], default_style=style, default_flow_style=True, allow_unicode=True, width=2**30
    )
    return f"{key}: {listed.strip()[1:-1]}"
