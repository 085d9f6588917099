"""Which of GLASS's priors a script turns on, and so which of its settings count."""

from freeform.formats.classic import Fault, NoEquivalent, Sketch
from freeform.names import listed

_USUAL = {
    "lens_eq": "images",
    "time_delay": "delays",
    "hubble_constant": "H0",
    "profile_steepness": "monotonic",
    "J3gradient": "gradient",
    "PLsmoothness3": "neighbour",
    "magnification": "elongation",
    "min_kappa": "positivity",
    "shared_h": "shared H0",
}
"""The part of a lens that each brings."""
_NEAR = {
    **dict.fromkeys(("gradient", "Pgradient", "J2gradient"), "gradient"),
    **dict.fromkeys(("smoothness", "PLsmoothness"), "neighbour"),
    "PLprofile_steepness": "monotonic",
}
"""The same priors, from other differences between tiles."""
_IDLE = {
    "external_shear",
    "external_mass",
    "J1parity",
    "source_position",
    "link_sources",
    "annular_density",
    "min_annular_density",
    "min_kappa_leier_grid",
}
"""These add nothing to the commands that they enable, or to the parities."""
_KNOWN = {*_USUAL, *_NEAR, *_IDLE}
_BY_DEFAULT = ("lens_eq", "time_delay", "hubble_constant", "profile_steepness", "shared_h")


class Priors:
    def __init__(self) -> None:
        self._names = set(_BY_DEFAULT)
        self._excluded: set[str] = set()
        self._line = 0
        """Where the list was last set; 0 if it never was."""
        self._notes: dict[str, str] = {}

    def include(self, names: list[str], line: int) -> None:
        self._names |= set(names)
        self._line = line
        for name in filter(_NEAR.get, names):
            cause = f"{name} is taken as our {_NEAR[name]} prior, whose rows differ a little"
            self._notes[name] = f"Line {line}: {cause}."
        if unknown := [name for name in names if name not in _KNOWN]:
            raise NoEquivalent("remove it", what=listed([*map(repr, unknown)]))

    def exclude(self, names: list[str]) -> None:
        if unknown := [name for name in names if name not in {*_KNOWN, *self._names}]:
            raise Fault(f"{unknown[0]!r:.40} is not among the priors that are on; remove it")
        self._names -= set(names)
        self._excluded |= set(names)

    def exclude_all(self, line: int) -> None:
        self._names, self._line = set(), line

    def apply(self, lens: Sketch, has_company: bool) -> None:
        """Turn off what the list leaves out, as GLASS does whatever the other commands say."""
        names = self._names if self._line else _USUAL.keys() - self._excluded
        parts = {(_USUAL | _NEAR).get(name) for name in names}
        lens.notes += self._notes.values()
        if not self._line:
            lens.notes.append("The script lists no priors, so it gets the classic ones.")
        elif "monotonic" not in lens.model:
            parts.discard("monotonic")
        if "images" not in parts:
            raise Fault("models without the prior lens_eq have no equivalent; include it")
        self._drop_unused(lens, parts)
        if "neighbour" in parts and "neighbour" not in lens.model and self._line:
            lens.notes.append(
                f"Line {self._line}: GLASS smooths the central tile too; here that tile is free."
            )
        if "steepness" in lens.model and lens.model["steepness"][0]:
            lens.notes.append(
                f"Line {lens.lines['model', 'steepness']}: the least steepness is imposed, though "
                "some versions of GLASS ignore it."
            )
        if has_company and "shared H0" not in parts and "H0" not in lens.model:
            lens.notes.append(
                f"Line {self._line}: without shared_h each lens has its own H0, as under freeform "
                "model; freeform joint gives them one."
            )

    def _drop_unused(self, lens: Sketch, parts: set[str | None]) -> None:
        unused = []
        for prior, part in _USUAL.items():
            if part in parts:
                continue
            if line := lens.lines.get(("model", part)):
                unused.append((line, prior))
            if part in ("monotonic", "gradient", "neighbour", "elongation"):
                lens.model[part] = False
        if "monotonic" not in parts:
            lens.model.pop("steepness", None)
        if "H0" not in parts:
            lens.model.pop("H0", None)
        if "positivity" not in parts:
            lens.floor = 0
        if "delays" not in parts:
            lens.model["arrival_order"] = False
            for source in lens.sources:
                unused += [(limits.line, "time_delay") for limits in source.delays.values()]
                source.delays.clear()
        lens.notes += [
            f"Line {line}: has no effect, here or in GLASS, as the prior {prior} is not included."
            for line, prior in unused
        ]
