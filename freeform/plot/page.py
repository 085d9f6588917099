"""The report: one self-contained page."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from freeform import plot
from freeform.analysis.summary import summarize
from freeform.ensemble import Ensemble
from freeform.formats import html, tables
from freeform.formats.output import check_suffix, check_writable, write_atomically
from freeform.plot.files import render
from freeform.sampling.sampler import ESS_SHARE, MAX_RHAT
from freeform.version import __version__

_DPI = 150
_MOST_SOURCES_DRAWN = 4
_CAPTIONS = {
    "arrival": (
        "Arrival time",
        "Images lie at the minima, saddles and maxima. An open marker away from the centre is an "
        "image that nobody saw.",
    ),
    "mass": ("Mass", "The tiles' surface density over the critical one, without any perturbers."),
    "caustics": (
        "Critical curves and caustics",
        "The curvature is averaged over one tile. Small islands come from lumps in the tiles.",
    ),
    "h0": ("H0", "The limits are those of the prior."),
    "delays": ("Time delays", "The models' values for pairs of images, measured or not."),
    "profile": ("Radial profile", "Perturbers are included, and the lines are medians."),
    "spread": ("Scatter of the mass", "Each tile's standard deviation across the models."),
    "potential": ("Lensing potential", "For the first source, with the shear and any perturbers."),
    "shear": ("External shear", "Models that crowd at the limit are shaped by it."),
    "arrival3d": ("Arrival time in relief", "Seen from above and from the south."),
    "chains": ("Chains", "Chains that have converged scatter evenly about one level."),
}


class _Picture(NamedTuple):
    title: str
    caption: str
    png: bytes


def report(ensemble: Ensemble, path: str | os.PathLike[str]) -> None:
    """Write an HTML page with the input, the numbers, the figures and the convergence checks."""
    check_suffix(path, plot.PAGE_SUFFIXES)
    check_writable(path)
    summary = summarize(ensemble)
    lens, *numbers = tables.summary_tables(summary)
    notes = tables.notes_on(summary)
    if len(ensemble.lens.sources) > _MOST_SOURCES_DRAWN:
        notes.append(f"Arrival times are drawn for the first {_MOST_SOURCES_DRAWN} sources only.")
    page = html.fill(
        "report.html",
        name=ensemble.lens.name,
        converged=ensemble.converged,
        headline=[tables.overview(ensemble, summary), lens],
        notes=notes,
        pictures=list(_pictures(ensemble, summary)),
        numbers=numbers,
        checks=[_checks(ensemble)],
        traces=[_picture(ensemble, "chains")],
        given=tables.input_tables(ensemble),
        version=__version__,
    )
    write_atomically(path, page.encode())


def _pictures(ensemble: Ensemble, summary: dict[str, Any]) -> Iterator[_Picture]:
    for source in summary["sources"][:_MOST_SOURCES_DRAWN]:
        yield _picture(ensemble, "arrival", source=source["number"])
    applies = {
        "h0": summary["H0_measured"],
        "shear": ensemble.lens.model.shear > 0,
        "spread": len(ensemble) > 1,
    }
    for kind in _CAPTIONS:
        if kind not in ("arrival", "chains") and applies.get(kind, True):
            yield _picture(ensemble, kind)


def _picture(ensemble: Ensemble, kind: str, **choices: Any) -> _Picture:
    return _Picture(*_CAPTIONS[kind], render(ensemble, kind, "png", _DPI, **choices))


def _checks(ensemble: Ensemble) -> tables.Table:
    chains, draws = ensemble.posterior["kappa"].shape[:2]
    rows = [
        ("Verdict", "converged" if ensemble.converged else "NOT CONVERGED"),
        ("Chains", f"{chains}, with {draws} draws each"),
        ("Worst ESS", f"{ensemble.ess_min:.0f}; at least {ESS_SHARE:.0%} of the draws is needed"),
        ("Worst R-hat", f"{ensemble.rhat_max:.3f}; at most {MAX_RHAT:g} is allowed"),
    ]
    return tables.Table("Over every tile and every other unknown", rows)
