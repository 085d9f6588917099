"""What a table of images may lack, and the user adds."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from freeform.lens import MAX_REDSHIFT
from freeform.schema import CONFIG, FilePath, Name, Number, Record, one_of

_Redshift = Annotated[Number, Field(gt=0, le=MAX_REDSHIFT)]
_Direction = Annotated[Literal["east", "west"], one_of("east", "west", e="east", w="west")]
_Arrival = Annotated[Literal["later", "earlier"], one_of("later", "earlier")]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Given(Record):
    """None means not given. Each field is also a keyword that the table itself may hold."""

    name: Name | None = Field(default=None, description="the lens's name")
    z_lens: _Redshift | None = Field(default=None, description="the lens's redshift")
    z_source: _Redshift | None = Field(default=None, description="the source's redshift")
    centre: tuple[Name, Name] | None = Field(
        default=None,
        description="the lens centre, written as the table's positions are: RA and Dec, or offsets",
    )
    galaxy: Name | None = Field(
        default=None, description="the row that is the lens galaxy, or none if G is an image"
    )
    x_points: _Direction | None = Field(
        default=None, description="east or west: where a positive x or RA offset lies"
    )
    unit: Name | None = Field(
        default=None, description="of the positions: arcsec, mas, arcmin, deg, or hours for RA"
    )
    delays: FilePath | None = Field(
        default=None, description="a table of delays, with columns from, to, days and sigma"
    )
    delay_from: Name | None = Field(
        default=None, description="the image from which a column of delays is counted"
    )
    positive_delay: _Arrival | None = Field(
        default=None,
        description="later or earlier: when an image, or the second of a pair, arrives if its "
        "delay is positive",
    )
    delay_sigma: Annotated[Number, Field(ge=1e-6, le=1e6)] | None = Field(
        default=None, description="the error in days of each delay that has none"
    )
