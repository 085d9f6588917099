"""The `imaging` block of a lens file: where the pixels are, and how to read them."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field
from pydantic.dataclasses import dataclass

from freeform.schema import CONFIG, FilePath, Number, Record


def _column_and_row(value: Any) -> Any:
    if value is not None and np.shape(np.array(value, object)) != (2,):
        raise ValueError("must be two numbers, as [column, row]")
    return value


_Scale = Annotated[Number, Field(gt=0)]


@dataclass(frozen=True, config=CONFIG)
class ImagingBlock(Record):
    """Each path may end in an HDU's name or number, as in file.fits[SCI]."""

    key_advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("weight", "variance"), "is not read; give noise, a map of each pixel's standard deviation"
    )

    image: FilePath
    noise: FilePath
    psf: FilePath
    mask: FilePath | None = None
    pixel_scale: _Scale | None = None
    psf_pixel_scale: _Scale | None = None
    centre: Annotated[tuple[Number, Number] | None, BeforeValidator(_column_and_row)] = None

    @property
    def paths(self) -> dict[str, str]:
        given = {"image": self.image, "noise": self.noise, "psf": self.psf, "mask": self.mask}
        return {key: path for key, path in given.items() if path}
