"""`freeform challenge score` and `combine`."""

import argparse
import json
from typing import Any

from .. import options, status


def register(commands: Any) -> None:
    about = "say how well entries match the true H0"
    score = options.add_command(commands, "score", about, _score)
    _add_entries(score)
    about = "the true H0, a truth.json, or a folder that `challenge make` wrote"
    score.add_argument("--truth", required=True, metavar="H0|PATH", help=about)
    about = "how many lenses there were to try (default: those in the truth, or else in the entry)"
    score.add_argument("--total", type=int, metavar="N", help=about)
    about = "also score cross, cusp, fold and double lenses apart"
    score.add_argument("--by-configuration", action="store_true", help=about)
    score.add_argument("-o", "--output", help="a .png, .pdf or .svg figure (default: none)")
    options.add_json(score)

    about = "combine entries into one, lens by lens"
    combine = options.add_command(commands, "combine", about, _combine)
    _add_entries(combine)
    about = "average, bagging, reject-median, reject-mean or reject-width (default: bagging)"
    combine.add_argument("--by", metavar="METHOD", help=about)
    about = "the random seed of the reject methods (default: 1)"
    combine.add_argument("--seed", type=int, help=about)
    about = "their bootstrap draws (default: 2000)"
    combine.add_argument("--draws", type=int, metavar="N", help=about)
    combine.add_argument("-o", "--output", help="the combined entry (default: print it)")
    options.add_json(combine)


def _add_entries(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("entries", nargs="+", metavar="ENTRY", help="lines of: dataID H0 H0_error")


def _score(given: argparse.Namespace) -> int:
    from freeform.challenge.scoring import score
    from freeform.formats.score_table import as_report

    result = score(
        given.entries if len(given.entries) > 1 else given.entries[0],
        given.truth,
        given.total,
        by_configuration=given.by_configuration,
        output=given.output,
    )
    print(json.dumps(result) if given.json else as_report(result), flush=True)
    return status.DONE


def _combine(given: argparse.Namespace) -> int:
    from freeform.challenge.combining import combine_in_detail

    chosen = {key: getattr(given, key) for key in ("by", "seed", "draws", "output")}
    entry, detail = combine_in_detail(
        given.entries, **{key: value for key, value in chosen.items() if value is not None}
    )
    if given.json:
        print(json.dumps(detail), flush=True)
    elif given.output is None:
        print(entry.text(), end="", flush=True)
    else:
        for name, H0, error in entry.overall:
            print(
                f"{name}: " + (f"{H0:.4g} +- {error:.2g} km/s/Mpc" if H0 else "no lens has an H0")
            )
        print(f"Saved {given.output}", flush=True)
    return status.DONE
