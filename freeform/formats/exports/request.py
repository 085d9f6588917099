"""What is to be exported: a result, the models chosen from it, and the options."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.formats.exports.kinds import Kind
from freeform.joint_ensemble import JointEnsemble
from freeform.schema import CONFIG, Number, Record
from freeform.version import __version__

_Arcsec = Annotated[Number, pydantic.Field(ge=1e-6, le=1e4)]


def _degrees(place: Any) -> Any:
    if place is None:
        return None
    if np.shape(np.array(place, object)) != (2,):
        raise ValueError("must be a right ascension and a declination")
    ra, dec = _angle(place[0], "hourangle"), _angle(place[1], "deg")
    if not (0 <= ra <= 360 and -90 <= dec <= 90):
        raise ValueError(
            f"must be RA from 0 to 360 degrees, then Dec from -90 to 90 (found {ra:g}, {dec:g})"
        )
    return ra, dec


def _angle(value: Any, sexagesimal_unit: str) -> float:
    if isinstance(value, str):
        value = value.replace("\N{MINUS SIGN}", "-")
    try:
        return float(value)
    except TypeError, ValueError:
        from astropy.coordinates import Angle

    try:
        return float(Angle(value, unit=sexagesimal_unit).deg)
    except TypeError, ValueError:
        raise ValueError(
            f"must be in degrees, or as 11:18:16.9 +07:45:58 (found {value!r})"
        ) from None


@pydantic.dataclasses.dataclass(frozen=True, config=CONFIG)
class Options(Record):
    """As `freeform.export` takes them; `centre` is in degrees."""

    model: Any = None
    models: Annotated[int, pydantic.Field(ge=1)] | None = None
    pixel_scale: _Arcsec | None = None
    field: _Arcsec | None = None
    centre: Annotated[tuple[float, float] | None, pydantic.BeforeValidator(_degrees)] = None

    def __post_init__(self) -> None:
        if self.model is not None and self.models is not None:
            raise ValueError("model: give either one model or a number of models, not both")


@dataclass(frozen=True)
class Request:
    """`paths` are the files that the contents will go to."""

    result: Ensemble | JointEnsemble
    kind: Kind
    options: Options
    paths: list[Path]

    @cached_property
    def ensemble(self) -> Ensemble:
        """For the formats that hold one lens."""
        return self.result.lens_named(None)

    def choices(self, default: Choice = "mean") -> list[Choice]:
        """The models that were asked for. A default of None stands for all, one by one."""
        model, models, count = self.options.model, self.options.models, len(self.result)
        if models is not None:
            if models > count:
                raise InputError(f"models: the result has only {count} (found {models})")
            return list(evenly(count, models))
        if model is None:
            return list(range(count)) if default is None else [default]
        if str(model).lower() == "mean":
            return ["mean"]
        if isinstance(model, bool) or not (
            isinstance(model, int | np.integer) and 0 <= model < count
        ):
            raise InputError(f"model: must be mean, or from 0 to {count - 1} (found {model})")
        return [int(model)]

    def provenance(self, *notes: str) -> dict[str, Any]:
        """What every export says of its origin, with the result's notes and then these."""
        summary = self.ensemble.summary()
        cause = "no model describes the image" if self.ensemble.arcs_failed else "the chains failed"
        warning = [] if summary["converged"] else [f"NOT CONVERGED: {cause}; do not trust this."]
        return {
            "origin": f"freeform export to {self.kind.name}",
            "freeform_version": __version__,
            **{key: summary[key] for key in ("name", "prior", "seed", "converged")},
            "notes": [*warning, *summary["notes"], *notes],
        }


def evenly(count: int, wanted: int) -> list[int]:
    """Places spread over all the chains; every one, if there are no more than are wanted."""
    wanted = min(wanted, count)
    return [place * count // wanted for place in range(wanted)]


def as_json(data: dict[str, Any]) -> bytes:
    """A line for each key, so that the short ones can be read above the arrays."""
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False, separators=(',', ':'))}"
        for key, value in data.items()
    )
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()
