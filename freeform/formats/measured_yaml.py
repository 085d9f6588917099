"""The lens file that `freeform measure` writes, for a person to finish."""

import os
from typing import Any

import yaml

from freeform.formats import signed
from freeform.formats.text import comments
from freeform.imaging.measurement import Measurement
from freeform.imaging_block import ImagingBlock
from freeform.schema import plain


def write(
    measurement: Measurement,
    block: ImagingBlock,
    given: dict[str, Any],
    path: str | os.PathLike[str],
) -> None:
    """`given` has the name, z_lens and z_source; each that is None is left as a comment."""
    images = measurement.images
    lines = [*comments(measurement.lines())]
    for key, value in given.items():
        lines.append(f"# {key}:" if value is None else _entry(key, value))
    lines += [*comments(measurement.warnings), "images:  # in their likely order of arrival"]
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
    signed.write(path, "".join(line + "\n" for line in lines), "measure")


def _entry(key: str, value: Any) -> str:
    """Text is quoted and escaped, so that nothing in it is read as YAML."""
    style = '"' if isinstance(value, str) else None
    listed = yaml.safe_dump(
        [value], default_style=style, default_flow_style=True, allow_unicode=True, width=2**30
    )
    return f"{key}: {listed.strip()[1:-1]}"
