"""From a GLASS script to the drafts of its lenses."""

import inspect
import itertools
import sys
from typing import Any

from freeform.errors import InputError
from freeform.formats.classic import Fault, NoEquivalent, Sketch, check_faults
from freeform.formats.draft import Draft
from freeform.formats.glass.commands import Commands
from freeform.formats.glass.interpreter import Command, Interpreter
from freeform.formats.glass.vocabulary import Refusal, Skipped
from freeform.schema import suggestion

_COMMANDS = [name for name in vars(Commands) if not name.startswith("_")]
_SKIPPED = (
    "env", "meta", "setup_log", "Log", "set_status", "setup_status_reporter", "get_status_history",
    "subdiv", "prior_included", "apply_filters", "make_ensemble_average", "overlay_input_points",
)  # fmt: skip
_NO_EQUIVALENT = {
    "post_filter": "filter the result instead, with freeform filter or Ensemble.keep",
    **dict.fromkeys(
        ("leier_grid", "min_kappa_particles", "minkappa_from_model"),
        "remove it, or give the stars' mass as a prior of your own in Python",
    ),
    **dict.fromkeys(("kann", "min_annular_density"), "the nearest setting is enclosed_mass"),
    **dict.fromkeys(
        ("link_sources", "extended_source_size", "central_pixel_maximum", "include_all_priors"),
        "remove it",
    ),
    **dict.fromkeys(("loadstate", "reprocess"), "convert the script that made the state"),
    **dict.fromkeys(("clear", "new_env"), "give each run a file of its own"),
}
_KNOWN_MODULES = {
    *sys.stdlib_module_names,
    *("glass", "numpy", "scipy", "pylab", "matplotlib", "Cocoa", "AppKit"),
}
_MOST_NAMES_SEARCHED = 1000
_MOST_IMPORTS_NOTED = 20


def drafts(text: str, origin: str) -> list[Draft]:
    """Raises InputError, with a line for each command that cannot be carried over."""
    return _Script(origin).drafts(text)


class _Script:
    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._python = Interpreter(self._meaning)
        self._commands = Commands(lambda: self._python.line, self._name_of)
        self._faults: list[tuple[int, str]] = []
        self._modelled_on = 0
        """The line of the call to `model`, once that is past."""

    def drafts(self, text: str) -> list[Draft]:
        try:
            self._python.run(text)
        except Refusal as refusal:
            self._faults.append((self._python.line, str(refusal)))
        check_faults(self._origin, self._faults)
        lenses, shared = self._commands.lenses, self._commands.shared
        if not lenses:
            raise InputError(
                f"{self._origin}: defines no lens; it needs globject, zlens and source"
            )
        shared.notes += [
            f"Line {line}: the import of {name:.40} was skipped, with any command that it gives."
            for name, line in self._python.modules.items()
            if name.partition(".")[0] not in _KNOWN_MODULES
        ][:_MOST_IMPORTS_NOTED]
        for lens in lenses:
            lens.take(shared)
            self._faults += lens.lacks("globject", "zlens", "source")
            try:
                self._commands.priors.apply(lens, len(lenses) > 1)
            except Fault as fault:
                self._faults.append((lens.line, f"globject: {fault}"))
        check_faults(self._origin, self._faults)
        return [lens.draft(self._origin, "GLASS", _usual_tile, is_scaled=True) for lens in lenses]

    def _meaning(self, name: str) -> Any:
        if name in _COMMANDS or name in _NO_EQUIVALENT:
            return Command(lambda *values, **named: self._obey(name, values, named))
        if name == "env" and not self._modelled_on:
            raise Refusal("env: could change the model unseen, so it is skipped only after model()")
        is_output = name.endswith("plot") or name.startswith(("savestate", "samplex_"))
        if is_output or name in _SKIPPED:
            return Skipped(name)
        advice = suggestion(name, _COMMANDS)
        raise Refusal(
            f"{name} is not defined in the script, nor in the part of GLASS and Python that is read"
            + f"; {advice}" * advice.endswith("?")
        )

    def _obey(self, name: str, values: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """A command with no equivalent lets the script go on, so that all such are named."""
        line = self._python.line
        if name in _NO_EQUIVALENT:
            self._faults.append((line, f"{name}: {NoEquivalent(_NO_EQUIVALENT[name])}"))
            return Skipped(name)
        if self._modelled_on and name != "model":
            raise Refusal(
                f"{name}: comes after the models of line {self._modelled_on}; move it above them, "
                "or give each run a file of its own"
            )
        if name == "model":
            self._modelled_on = line
        method = getattr(self._commands, name)
        try:
            inspect.signature(method).bind(*values, **named)
        except TypeError as error:
            raise Refusal(f"{name}: {error}") from None
        try:
            return method(*values, **named)
        except NoEquivalent as fault:
            self._faults.append((line, f"{name}: {fault}"))
            return Skipped(name)
        except Fault as fault:
            raise Refusal(f"{name}: {fault}") from None

    def _name_of(self, value: Any) -> str | None:
        held = itertools.islice(self._python.variables.maps[0].items(), _MOST_NAMES_SEARCHED)
        return next((name for name, one in held if one is value), None)


def _usual_tile(lens: Sketch, rp: int) -> float:
    """One ring lies beyond the outermost image, maxima aside."""
    images = (pair for s in lens.sources for pair in zip(s.points, s.parities, strict=True))
    return max((abs(point) for point, parity in images if parity != "max"), default=0) / (rp - 1)
