"""`freeform challenge run` and `table`."""

import argparse
import json
import sys
from typing import Any

from freeform import challenge
from freeform.challenge.methods import METHODS

from .. import options, status

_CHOICES = {
    "cutoff": "a larger error, in km/s/Mpc, counts as a failure (default: 20 for sie, else none)",
    "seed": "free-form methods: the random seed (default: 1)",
    "rp": "free-form methods: the grid's radius in tiles (default: 8; 12 for freeform-fine)",
    "sp": "free-form methods: split the central tile X by X (default: 1, or 3 in a variant, or 5)",
    "summary": "free-form variants and fermat: mean (a Gaussian fit; the default), or median",
    "average": "fermat: join a pair's fits by plain (the default), weighted or scatter",
    "position_error": "sie: the error of each image, in arcsec (default: 0.02)",
    "weights": "bnn: a network from `freeform train bnn` (default: the one that is shipped)",
}


def register(commands: Any) -> None:
    about = "measure H0 for each lens from the observer's files, and write an entry"
    run = options.add_command(commands, "run", about, _run)
    run.add_argument("folder", nargs="?", help="holds one or more rungs, or one lens")
    about = f"{', '.join(METHODS)} (default: freeform)"
    run.add_argument("--method", default="freeform", metavar="M", help=about)
    run.add_argument("-o", "--output", metavar="ENTRY", help="the entry (default: print it)")
    for key, text in _CHOICES.items():
        run.add_argument(f"--{key.replace('_', '-')}", metavar="X", help=text)
    about = "fermat: take the Fermat differences from this table, and fit no frame"
    run.add_argument("--table", metavar="FILE", help=about)
    run.add_argument("--save-table", metavar="CSV", help="fermat: also write its differences")
    options.add_threads(run)
    options.add_json(run)

    about = "make every rung, run every method on it, and tabulate their scores"
    table = options.add_command(commands, "table", about, _table)
    about = "for the rungs and the results; rungs that it has are used (default: challenge)"
    table.add_argument("folder", nargs="?", default="challenge", help=about)
    table.add_argument("--rungs", nargs="+", metavar="N", help="which rungs (default: 0 to 3)")
    table.add_argument("--methods", nargs="+", metavar="M", help="which methods (default: all)")
    table.add_argument("--count", metavar="N", help="lenses in each new rung (default: 16)")
    table.add_argument("--seed", metavar="S", help="of the new rungs (default: new ones)")
    options.add_threads(table)
    options.add_json(table)


def _run(given: argparse.Namespace) -> int:
    keys = "table", "save_table", "threads", *_CHOICES
    chosen = {key: getattr(given, key) for key in keys}
    entry = challenge.run(given.folder, given.method, given.output, progress=True, **chosen)
    found = [one for one in entry.lenses if one.H0 is not None]
    if given.json:
        lists = {
            key: [one._asdict() for one in getattr(entry, key)] for key in ("lenses", "overall")
        }
        print(json.dumps(lists | {"comments": entry.comments, "output": given.output}), flush=True)
    elif given.output is None:
        print(entry.text(), end="", flush=True)
    else:
        lines = [*entry.comments, f"{len(found)} of {len(entry.lenses)} lenses have an H0"]
        lines += [
            f"{name}: {H0:.4g} +- {error:.2g} km/s/Mpc" for name, H0, error in entry.overall if H0
        ]
        print(*lines, f"Saved {given.output}", sep="\n", flush=True)
    if not found:
        print("No lens has an H0; the entry's comments say why.", file=sys.stderr)
    return status.DONE if found else status.NO_MODEL


def _table(given: argparse.Namespace) -> int:
    from freeform.formats.method_table import as_markdown

    chosen = {key: getattr(given, key) for key in ("rungs", "methods", "count", "seed", "threads")}
    chosen = {key: value for key, value in chosen.items() if value is not None}
    for key in chosen.keys() & {"rungs", "methods"}:
        chosen[key] = ",".join(chosen[key]).replace(",", " ").split()
    result = challenge.table(given.folder, progress=True, **chosen)
    text = f"{as_markdown(result['entries'])}\nSaved {result['table']} and {result['figure']}"
    print(json.dumps(result) if given.json else text, flush=True)
    return status.DONE
