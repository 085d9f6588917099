"""`freeform challenge`, and its own commands."""

from typing import Any

from . import making, running, scoring


def register(commands: Any) -> None:
    about = "the Time Delay Lens Modelling Challenge: simulate, run methods, score and combine"
    parser = commands.add_parser("challenge", help=about, description=about)
    own = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (making, running, scoring):
        module.register(own)
