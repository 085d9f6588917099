"""How to train a network."""

from typing import Annotated

from pydantic import Field
from pydantic.dataclasses import dataclass

from freeform.imaging.standard import SIDE
from freeform.neural.designs import DESIGNS
from freeform.schema import CONFIG, RANGE, FieldError, Number, Record, one_of

_MOST_BYTES = 16e9
_Scale = Annotated[Number, Field(ge=0.02, le=1)]
_Seeing = Annotated[Number, Field(ge=0.05, le=2.5)]
_Depth = Annotated[Number, Field(ge=22, le=33)]
_NOT_FOR_BNN = "pixel_scale", "seeing", "radii", "least_theta_E"


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Recipe(Record):
    """With the user's own files, this decides every example. None is the network's default."""

    network: Annotated[str, one_of(*DESIGNS, finder="find", estimator="estimate")]
    seed: int = Field(default=1, ge=0, lt=2**63)
    examples: Annotated[int, Field(ge=100)] | None = None
    epochs: Annotated[int, Field(ge=1, le=1000)] | None = None
    pixel_scale: Annotated[tuple[_Scale, _Scale], *RANGE] | None = None
    seeing: Annotated[tuple[_Seeing, _Seeing], *RANGE] | None = None
    depth: Annotated[tuple[_Depth, _Depth], *RANGE] | None = None
    radii: Annotated[str, one_of("uniform", "natural", "logarithmic", flat="uniform")] | None = None
    least_theta_E: Annotated[Number, Field(ge=0, le=2.5)] | None = None
    images: Annotated[
        str,
        one_of(
            "any",
            "doubles",
            "quads",
            double="doubles",
            quad="quads",
            both="any",
            **{"2": "doubles", "4": "quads"},
        ),
    ] = "any"

    def __post_init__(self) -> None:
        most = int(_MOST_BYTES / (2 * DESIGNS[self.network].bands * SIDE**2))
        if self.examples and self.examples > most:
            raise FieldError("examples", cause=f"must be at most {most:,}, which take 16 GB")
        for key in _NOT_FOR_BNN if self.network == "bnn" else ():
            if getattr(self, key) is not None:
                raise FieldError(
                    key, cause="does not apply to bnn, which has the challenge's camera"
                )
