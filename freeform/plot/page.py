"""The report: one self-contained page."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from freeform import plot
from freeform.analysis.summary import summarize
from freeform.ensemble import Ensemble
from freeform.formats import html, joint_tables, tables
from freeform.formats.output import check_suffix, check_writable, write_atomically
from freeform.joint_ensemble import JointEnsemble
from freeform.plot.files import render
from freeform.sampling.sampler import ESS_SHARE, MAX_RHAT
from freeform.version import __version__

_DPI = 150
_MOST_SOURCES_DRAWN = 4
_MOST_LENSES_DRAWN = 9
_JOINT_CAPTION = (
    "H0",
    "Each lens alone, and all together. A pull is a lens's distance from the others, in errors.",
)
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
    "synthetic": (
        "The frame and its model",
        "The host, the lens galaxy's light, the quasars and a correction to the PSF are fitted "
        "for this one mass model. Residuals along the arcs mean that its mass is not right.",
    ),
    "source": ("The source", "The quasar's host as that model has it, without lensing or blur."),
}


class _Picture(NamedTuple):
    title: str
    caption: str
    png: bytes
    is_wide: bool = False


def report(
    ensemble: Ensemble | JointEnsemble, path: str | os.PathLike[str], lens: str | None = None
) -> None:
    """Write an HTML page with the input, the numbers, the figures and the convergence checks.

    For a joint result, the page is about the whole sample, or else about the `lens` that is named.
    """
    check_suffix(path, plot.PAGE_SUFFIXES)
    check_writable(path)
    if isinstance(ensemble, JointEnsemble) and lens is None:
        parts = _joint_parts(ensemble)
    else:
        parts = _lens_parts(ensemble.lens_named(lens), ensemble)
    write_atomically(path, html.fill("report.html", version=__version__, **parts).encode())


def _lens_parts(ensemble: Ensemble, whole: Ensemble | JointEnsemble) -> dict[str, Any]:
    summary = summarize(ensemble)
    lens, *numbers = tables.summary_tables(summary)
    notes = tables.notes_on(summary)
    if len(ensemble.lens.sources) > _MOST_SOURCES_DRAWN:
        notes.append(f"Arrival times are drawn for the first {_MOST_SOURCES_DRAWN} sources only.")
    return {
        "name": ensemble.lens.name,
        "converged": ensemble.converged,
        "arcs_failed": ensemble.arcs_failed,
        "headline": [tables.overview(ensemble, summary), lens],
        "notes": notes,
        "pictures": list(_pictures(ensemble, summary, whole)),
        "numbers": numbers,
        "checks": [_checks(ensemble)],
        "traces": [_picture(ensemble, "chains")],
        "given": tables.input_tables(ensemble),
    }


def _joint_parts(joint: JointEnsemble) -> dict[str, Any]:
    summary = joint.summary()
    overview, each = joint_tables.headline(joint, summary)
    notes, pictures = tables.notes_on(summary), [_picture(joint, "h0")]
    by_pull = sorted(range(len(joint.members)), key=lambda at: -abs(joint.members[at].pull or 0))
    for at in sorted(by_pull[:_MOST_LENSES_DRAWN]):
        ensemble, name = joint.fetch(at), joint.names[at]
        png = render(ensemble, "arrival", "png", _DPI)
        pictures.append(_Picture(name, "The mean model's arrival time.", png))
        pictures += [one._replace(title=name) for one in _pixel_pictures(ensemble)]
    drawn = f"Figures are drawn for the {_MOST_LENSES_DRAWN} lenses that pull most. "
    notes.append(
        drawn * (len(by_pull) > _MOST_LENSES_DRAWN) + "For all of one lens, add --lens NAME."
    )
    return {
        "name": f"Joint H0 of {joint.name}",
        "converged": joint.converged,
        "arcs_failed": joint.arcs_failed,
        "headline": [overview],
        "notes": notes,
        "pictures": pictures,
        "numbers": [each],
        "checks": [_checks(joint)],
        "traces": [],
        "given": [joint_tables.settings(joint)],
    }


def _pictures(
    ensemble: Ensemble, summary: dict[str, Any], whole: Ensemble | JointEnsemble
) -> Iterator[_Picture]:
    for source in summary["sources"][:_MOST_SOURCES_DRAWN]:
        yield _picture(ensemble, "arrival", source=source["number"])
    applies = {
        "h0": summary["H0_measured"],
        "shear": ensemble.lens.model.shear > 0,
        "spread": len(ensemble) > 1,
    }
    for kind in _CAPTIONS:
        if kind not in ("arrival", "chains", *plot.PIXEL_KINDS) and applies.get(kind, True):
            yield _picture(whole if kind == "h0" else ensemble, kind)
    yield from _pixel_pictures(ensemble)


def _pixel_pictures(ensemble: Ensemble) -> Iterator[_Picture]:
    if ensemble.lens.cutout:
        # Other lenses need not wait for these imports.
        from freeform.analysis.reconstruction import Reconstruction

        fitted = Reconstruction.of(ensemble, None, "report")
        yield _picture(ensemble, "source", reconstruction=fitted)
        yield _picture(ensemble, "synthetic", reconstruction=fitted)._replace(is_wide=True)


def _picture(ensemble: Ensemble | JointEnsemble, kind: str, **choices: Any) -> _Picture:
    caption = _JOINT_CAPTION if isinstance(ensemble, JointEnsemble) else _CAPTIONS[kind]
    return _Picture(*caption, render(ensemble, kind, "png", _DPI, **choices))


def _checks(ensemble: Ensemble | JointEnsemble) -> tables.Table:
    chains, draws = next(iter(ensemble.posterior.values())).shape[:2]
    rows = [
        ("Verdict", "converged" if ensemble.converged else "NOT CONVERGED"),
        ("Chains", f"{chains}, with {draws} draws each"),
        ("Worst ESS", f"{ensemble.ess_min:.0f}; at least {ESS_SHARE:.0%} of the draws is needed"),
        ("Worst R-hat", f"{ensemble.rhat_max:.3f}; at most {MAX_RHAT:g} is allowed"),
    ]
    return tables.Table("Over every tile and every other unknown", rows)
