"""The models that best fit the pixels."""

from dataclasses import replace

import numpy as np

from freeform.analysis.rays import NO_PIXELS, frame_of, rays_through
from freeform.arrays import Flags, Floats
from freeform.ensemble import Ensemble, Ranking
from freeform.errors import InputError
from freeform.imaging.scoring import MOST_PIXELS, Scorer
from freeform.joint_ensemble import JointEnsemble

KEEP = 300


def keep_best[Result: (Ensemble, JointEnsemble)](result: Result, keep: int = KEEP) -> Result:
    """The `keep` models with the least chi^2 against the frame, in their first order.

    Each has its `image_chi2`, and `ranking` has those of the dropped ones too. A joint result's
    draws are ranked by the sum over the lenses that have imaging. Raises InputError.
    """
    if not isinstance(keep, int | np.integer) or keep < 1:
        raise InputError(f"keep: must be a whole number, 1 or more (found {keep})")
    if isinstance(result, JointEnsemble):
        return _best_draws(result, keep)
    chi2, pixels = image_chi2(result)
    kept = _least(chi2, keep)
    reason = "those that best fit the image" + _warning(_is_fitted(result), result.H0, kept)
    return replace(_scored(result, chi2).keep(kept, reason), ranking=Ranking(chi2, kept, pixels))


def image_chi2(ensemble: Ensemble) -> tuple[Floats, int]:
    """Each model's, and the number of pixels that it is over."""
    sightlines, foreground, _ = frame_of(ensemble.lens, MOST_PIXELS, "keep")
    batches = map(sightlines.scaled, rays_through(ensemble, sightlines.points))
    first = next(batches)
    scorer = Scorer(foreground, sightlines.ring, typical=first.mean(axis=0))
    return np.concatenate([scorer.chi2(first), *map(scorer.chi2, batches)]), scorer.pixels


def _best_draws(joint: JointEnsemble, keep: int) -> JointEnsemble:
    by_lens, pixels, fitted = np.full((len(joint.members), len(joint)), np.nan), 0, False
    for at in range(len(by_lens)):
        ensemble = joint.fetch(at)
        if ensemble.lens.cutout and not ensemble.arcs_failed:
            by_lens[at], own = image_chi2(ensemble)
            pixels, fitted = pixels + own, fitted or _is_fitted(ensemble)
    imaged = ~np.isnan(by_lens[:, 0])
    if not imaged.any():
        raise InputError(
            f"keep: no lens of this result has imaging that a model describes. {NO_PIXELS}"
        )
    chi2 = by_lens[imaged].sum(axis=0)
    kept = _least(chi2, keep)
    scored = replace(
        _scored(joint, chi2),
        members=tuple(
            member._replace(shapes={**member.shapes, "image_chi2": []}) if has else member
            for member, has in zip(joint.members, imaged, strict=True)
        ),
        fetch=lambda at: _scored(joint.fetch(at), by_lens[at]) if imaged[at] else joint.fetch(at),
    )
    reason = f"the joint draws that best fit the images of {imaged.sum()} of {joint.name}"
    reason += _warning(fitted, joint.H0, kept)
    return replace(scored.keep(kept, reason), ranking=Ranking(chi2, kept, pixels, by_lens))


def _scored[Result: (Ensemble, JointEnsemble)](result: Result, chi2: Floats) -> Result:
    draws = next(iter(result.posterior.values())).shape[:2]
    return replace(result, posterior={**result.posterior, "image_chi2": chi2.reshape(draws)})


def _least(chi2: Floats, keep: int) -> Flags:
    return np.isin(np.arange(chi2.size), np.argsort(chi2, kind="stable")[: min(keep, chi2.size)])


def _is_fitted(ensemble: Ensemble) -> bool:
    return ensemble.arcs is not None and not ensemble.arcs_failed


def _warning(is_fitted: bool, H0: Floats | None, kept: Flags) -> str:
    """The end of a filter's reason, if the models have met these pixels before."""
    if not is_fitted:
        return ""
    text = ". The models were already fitted to the arcs, so this counts the image twice and "
    text += "can narrow the errors falsely"
    if H0 is not None and np.ptp(H0) > 0:
        text += f" (H0's is now {H0[kept].std() / H0.std():.0%} of what it was)"
    return text + "; quote the unfiltered result"
