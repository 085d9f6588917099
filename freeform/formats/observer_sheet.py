"""The observer's sheet of a lens in the Time Delay Lens Modelling Challenge."""

import os
import re
from typing import Annotated, Any

from pydantic import Field
from pydantic.dataclasses import dataclass

from freeform.errors import InputError
from freeform.formats.text import read_text
from freeform.lens import ExternalConvergence
from freeform.schema import CONFIG, FieldError, Number, Record, build

NAME = "lens_info_for_Good_team.txt"
LETTERS = "ABCD"
_MAX_BYTES = 20_000

_Positive = Annotated[Number, Field(gt=0, le=1e6)]
_N = r"[-+]?\.?\d[\w.+-]*?"
_ONE = rf"({_N})"
_LIST = r"(?:array ?\( ?)?\[([^][]*)\] ?\)?"
_ERROR = r"[ ,;]*error level ?: ?"
_LINES = {
    "Pixel size": (rf"pixel size is {_N} ?['\"’”]* and {_ONE} ?['\"’”]* before", "pixel_scale"),  # noqa: RUF001
    "Lens/Source redshift": (rf"redshifts? ?: ?\[ ?{_ONE}[ ,;]+{_ONE} ?\]", "z_lens", "z_source"),
    "External Convergence": (rf"kext ?= ?{_ONE} ?(?:\+/?-|±) ?{_ONE}(?: |$)", "mean", "sigma"),
    "Measured velocity dispersion": (
        rf"dispersion ?: ?{_ONE} ?km/s{_ERROR}{_ONE} ?km/s",
        "dispersion",
        "dispersion_error",
    ),
    "Time delay": (
        rf"of b(?:cd)? ?- ?a ?: ?{_LIST} ?days{_ERROR}{_LIST}",
        "delays",
        "delay_errors",
    ),
}
_OPTIONAL = {
    "External Convergence": "convergence|k(appa)?[ _]?ext",
    "Measured velocity dispersion": "dispersion|km/s",
}
"""These lines may be absent, unless such words show that one was meant."""


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Sheet(Record):
    """`delays` are those of B, or of B, C and D, after A. The letters are in no order."""

    pixel_scale: _Positive = 0.08
    """Of the drizzled frame."""
    z_lens: _Positive
    z_source: _Positive
    kappa_ext: ExternalConvergence | None = None
    dispersion: _Positive | None = None
    dispersion_error: _Positive | None = None
    delays: tuple[Annotated[Number, Field(ge=-1e5, le=1e5)], ...]
    delay_errors: tuple[_Positive, ...]

    def __post_init__(self) -> None:
        if len(self.delays) not in (1, 3):
            cause = f"a double has 1 and a quad 3 (found {len(self.delays)}); use decimal points"
            raise FieldError("delays", cause=cause)
        if len(self.delay_errors) != len(self.delays):
            raise FieldError("delay_errors", cause="there must be one for each delay")
        if self.z_source <= self.z_lens:
            raise FieldError("z_source", cause="must be above z_lens; are the two swapped?")


def read(path: str | os.PathLike[str]) -> Sheet:
    """Raises InputError."""
    lines = [line.partition("#")[0] for line in read_text(path, _MAX_BYTES).lower().splitlines()]
    text = " ".join(" ".join(lines).split())
    data: dict[str, Any] = {}
    for heading, (pattern, *keys) in _LINES.items():
        found = list(re.finditer(pattern, text))
        if len(found) > 1:
            raise InputError(f"{path}: {heading}: is given more than once; keep one")
        if found:
            data |= zip(keys, found[0].groups(), strict=True)
        elif re.search(_OPTIONAL.get(heading, ""), text):
            example = re.search(f"(?m)^{heading}.*(\n\t.*)?", spell(_EXAMPLE))
            form = " ".join(example[0].split()) if example else ""
            raise InputError(f"{path}: {heading}: is missing, or is not in the form: {form}")
    for key in ("delays", "delay_errors"):
        data[key] = re.findall("[^ ,;]+", data[key])
    if "mean" in data:
        data["kappa_ext"] = {key: data.pop(key) for key in ("mean", "sigma")}
    return build(Sheet, data, lambda _: f"{path}: ")


def spell(sheet: Sheet, native_scale: float = 0.13, zeropoint: float = 25.9463) -> str:
    """The file's text, in the challenge's own words."""
    lines = [
        f"Pixel size is {native_scale:g}'' and {sheet.pixel_scale:g}'' before and after drizzle",
        f"Zeropoint of filter (AB system): \t{zeropoint:g}",
        f"Lens/Source redshift:\t[{sheet.z_lens}, {sheet.z_source}]",
    ]
    if sheet.kappa_ext:
        mean, sigma = sheet.kappa_ext.mean, sheet.kappa_ext.sigma
        lines.append(f"External Convergence: Kext= {mean:g} +/- {sigma:g}")
    if sheet.dispersion:
        speeds = f"{sheet.dispersion}km/s, error level: {sheet.dispersion_error}km/s"
        lines.append(f"Measured velocity dispersion: \n\t{speeds}")
    days = f"array({[*sheet.delays]})days, error level: array({[*sheet.delay_errors]})days"
    lines.append(f"Time delay of {LETTERS[1 : len(sheet.delays) + 1]} - A :\n\t{days}")
    return "\n".join(lines) + "\n"


_EXAMPLE = Sheet(
    z_lens=0.5,
    z_source=2.0,
    kappa_ext=ExternalConvergence(0, 0.025),
    dispersion=250,
    dispersion_error=12.5,
    delays=(-10.5, -14.5, 2.5),
    delay_errors=(0.25, 0.25, 0.25),
)
