"""The lens files that `measure` and `estimate` write, for a person to finish."""

import os
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import yaml

from freeform.formats import signed
from freeform.formats.text import comments
from freeform.imaging_block import ImagingBlock
from freeform.schema import plain

if TYPE_CHECKING:
    from freeform.analysis.images import Images
    from freeform.imaging.measurement import Measurement

type _Path = str | os.PathLike[str]


def write_measured(
    measurement: Measurement, block: ImagingBlock, given: dict[str, Any], path: _Path
) -> None:
    """`given` has the name, z_lens and z_source; each that is None is left as a comment."""
    images = [(own.name, complex(own.x, own.y), own.parity, "") for own in measurement.images]
    lines = [*comments(measurement.lines()), *_given(given), *comments(measurement.warnings)]
    lines += _images(images, (measurement.position_sigma, measurement.centre_sigma))
    lines.append("imaging:")
    entries = plain(block).items()
    lines += ["  " + _entry(key, value) for key, value in entries if value is not None]
    signed.write(path, "".join(line + "\n" for line in lines), "measure")


def write_estimated(
    images: Images,
    given: dict[str, Any],
    errors: tuple[float, float],
    origin: str,
    H0: float | None,
    path: _Path,
) -> None:
    """`errors` are of the images and of the centre. With an `H0`, the delays are in days."""
    about = f"A network's lens for {origin} puts the images here. Replace them with measured ones."
    if H0:
        about += f" Its delays, for H0 = {H0:g}, are no data: to enter them would return that H0."
    remarks = [f"  # predicted: {days:.1f}" * bool(H0) for days in images.delay]
    listed = list(
        zip(string.ascii_uppercase, images.position, images.parity, remarks, strict=False)
    )
    position, centre = (round(error, 3) for error in errors)
    lines = [*comments([about]), *_given(given), *_images(listed, (position, centre))]
    signed.write(path, "".join(line + "\n" for line in lines), "estimate")


def _given(given: dict[str, Any]) -> list[str]:
    return [f"# {key}:" if value is None else _entry(key, value) for key, value in given.items()]


def _images(
    images: Sequence[tuple[str, complex, str, str]], errors: tuple[float, float]
) -> list[str]:
    """Each has a name, a place, a parity, and a remark on its delay."""
    return [
        "images:  # in their likely order of arrival",
        *(
            f"  - {{name: {name}, x: {at.real:7.4f}, y: {at.imag:7.4f}, parity: {parity}}}"
            for name, at, parity, _ in images
        ),
        "# delays:  # t(to) - t(from)",
        *(
            f"#   - {{from: A, to: {name}, days: , sigma: }}{remark}"
            for name, *_, remark in images[1:]
        ),
        *map(_entry, ("position_sigma", "centre_sigma"), errors, strict=True),
    ]


def _entry(key: str, value: Any) -> str:
    """Text is quoted and escaped, so that nothing in it is read as YAML."""
    style = '"' if isinstance(value, str) else None
    listed = yaml.safe_dump(
        [value], default_style=style, default_flow_style=True, allow_unicode=True, width=2**30
    )
    return f"{key}: {listed.strip()[1:-1]}"
