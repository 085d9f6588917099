"""`freeform model`."""

import argparse
import json
import os
import re
import sys
from typing import Any

import freeform
from freeform.formats.output import check_writable

from . import settings, status


def register(commands: Any) -> None:
    about = "draw an ensemble of tile models for one lens, and measure H0"
    parser = commands.add_parser("model", help=about, description=about, allow_abbrev=False)
    parser.add_argument("lens", help="a lens file, or a result (.nc) whose run is to be repeated")
    parser.add_argument(
        "-o", "--output", help="the result file (default: LENS with the suffix .nc)"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )
    parser.add_argument("--threads", type=int, help="how many cores to use (default: all)")
    settings.add_options(parser)
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> int:
    is_result = options.lens.lower().endswith(".nc")
    lens = freeform.load(options.lens) if is_result else freeform.read(options.lens)
    output = _output(options)
    try:
        changes = settings.given(options)
        ensemble = freeform.model(lens, threads=options.threads, progress=True, **changes)
    except freeform.FreeformError as error:
        return status.report(error, about=options.lens)
    ensemble.save(output)
    summary = ensemble.summary() | {"output": output}
    print(json.dumps(summary) if options.json else _readable(summary, ensemble), flush=True)
    if ensemble.converged:
        return status.DONE
    print(
        f"{options.lens}: the chains did not converge, so do not trust these numbers. {output} is "
        "marked as such. Look for a limit or a delay that leaves the models almost no room.",
        file=sys.stderr,
    )
    return status.NOT_CONVERGED


def _output(options: argparse.Namespace) -> str:
    output = options.output
    if output is None:
        output = re.sub(r"(?i)\.(ya?ml|nc)$", "", options.lens) + ".nc"
    if output == "-":
        raise freeform.InputError("-o: the output must be a file; --json prints the numbers")
    if os.path.isfile(output):
        if os.path.samefile(output, options.lens):
            raise freeform.InputError(f"{output}: the output would replace the input; change -o")
        if os.path.getsize(output) and not output.lower().endswith(".nc"):
            raise freeform.InputError(
                f"{output}: exists, and only a .nc output is replaced; change -o"
            )
    check_writable(output)
    return str(output)


def _readable(summary: dict[str, Any], ensemble: "freeform.Ensemble") -> str:
    def spread(interval: dict[str, float], digits: int) -> str:
        median, low, high = interval["median"], interval["low"], interval["high"]
        return f"{median:.{digits}f} +{high - median:.{digits}f} -{median - low:.{digits}f}"

    used, notes = ensemble.lens.model, summary["notes"]
    if summary["H0_measured"]:
        H0 = f"{spread(summary['H0'], 1)} km/s/Mpc (median and 68% interval)"
        notes = [*notes, "Under the uniform prior, H0 also depends on rp and the map's radius."]
    elif summary["H0"]:
        H0 = f"fixed at {used.H0[0]:g} km/s/Mpc"
    else:
        H0 = "not measured: the lens has no delays"
    state = "converged" if ensemble.converged else "NOT CONVERGED"
    lines = {
        "H0": H0,
        "Shear": ", ".join(spread(part, 3) for part in summary["shear"]) if used.shear else "none",
        "Perturbers": ", ".join(
            f"theta_E {spread(body, 2)}" for body in summary["perturber_theta_E"]
        ),
        "Grid": f"{summary['tiles']} tiles (rp {used.rp}, sp {used.sp}) out to "
        f"{ensemble.grid.radius:.3g} arcsec{', point-symmetric' if used.symmetric else ''}",
        "Chains": f"{state}: worst ESS {ensemble.ess_min:.0f}, worst R-hat {ensemble.rhat_max:.3f}",
        "Saved": summary["output"],
    }
    title = f"{summary['name']}: {summary['models']} models, {used.prior} prior, seed {used.seed}"
    body = [f"  {label:<12}{text}" for label, text in lines.items() if text]
    return "\n".join([title, *body, *(f"Note: {note}" for note in notes)])
