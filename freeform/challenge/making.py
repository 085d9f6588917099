"""Simulate a rung of the challenge."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from freeform.arrays import Floats
from freeform.errors import FreeformError, InputError
from freeform.formats import rung_folder, rung_inputs
from freeform.formats.challenge_folder import MAX_LENSES, name_of
from freeform.sampling.sampler import one_blas_thread
from freeform.simulate.rungs import camera, optics
from freeform.simulate.rungs.mass_map import MassMap
from freeform.simulate.rungs.monitoring import measure
from freeform.simulate.rungs.plan import OM, Plan
from freeform.simulate.rungs.rendering import render
from freeform.simulate.rungs.stamps import Stamp
from freeform.simulate.rungs.system import draw_system
from freeform.version import __version__
from freeform.workers import Workers

type _Path = str | os.PathLike[str]


class Rung(NamedTuple):
    """What was written. It holds nothing that gives H0 away."""

    folder: Path
    truth: Path
    lenses: list[str]
    bright_central_images: list[str]
    """The lenses whose core makes one."""


def make(
    rung: int,
    count: int = 16,
    *,
    seed: int | None = None,
    output: _Path = "challenge",
    stamps: _Path | Sequence[_Path] | None = None,
    kappa_maps: _Path | Sequence[_Path] | None = None,
    kappa_scale: float | None = None,
    psf: _Path | None = None,
    profile: str | None = None,
    H0: float | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Rung:
    """Write `count` lenses to `output`/rungN, and their truth to `output`/rungN_open_box.

    `stamps` are FITS pictures of galaxies, for the hosts on rungs 1 to 3. `kappa_maps` are the
    masses on rung 3, with pixels of `kappa_scale` arcsec if their headers do not say. `psf` is
    sampled at 0.0325 arcsec. `profile="isothermal"` fixes the slope. Raises InputError.
    """
    plan = Plan.of(rung=rung, count=count, seed=seed, profile=profile, H0=H0)
    folder, stamps, kappa_maps = Path(output), _listed(stamps), _listed(kappa_maps)
    _check_choices(plan, stamps, kappa_maps, kappa_scale)
    rung_folder.check_free(folder, plan.rung)
    workers = Workers(threads, progress=progress)
    hosts = rung_inputs.read_stamps(stamps, plan.count)
    masses = rung_inputs.read_kappa_maps(kappa_maps, plan.count, kappa_scale)
    own_psf = None if psf is None else rung_inputs.read_psf(psf)

    lenses: list[dict[str, Any]] = [{}] * plan.count
    # The workers stop before the draft is removed.
    with rung_folder.drafting(folder, plan.rung) as draft, workers, one_blas_thread():
        tasks = [
            (draft.absolute(), plan, at + 1, _in_turn(hosts, at), _in_turn(masses, at), own_psf)
            for at in range(plan.count)
        ]
        for at, outcome in workers.each(_make_lens, tasks, "simulating"):
            if isinstance(outcome, FreeformError):
                raise outcome
            lenses[at] = outcome
        truth: dict[str, Any] = {"H0": plan.true_H0, "Om": OM, "rung": plan.rung, "seed": plan.seed}
        truth |= {"version": __version__, "lenses": lenses}
        rung_folder.write_truth(rung_folder.truth_file(draft, plan.rung), truth)
    return Rung(
        rung_folder.data_folder(folder, plan.rung),
        rung_folder.truth_file(folder, plan.rung),
        [lens["name"] for lens in lenses],
        [lens["name"] for lens in lenses if lens["bright_central_image"]],
    )


def _make_lens(
    draft: Path,
    plan: Plan,
    number: int,
    stamp: Stamp | None,
    mass_map: MassMap | None,
    own_psf: Floats | None,
    _threads: int,
) -> dict[str, Any]:
    of_lens, of_psf, of_numbers, of_pixels = plan.stream(number).spawn(4)
    system = draw_system(of_lens, plan, number, stamp, mass_map)
    psf, star = optics.psfs(of_psf, own_psf, is_known=plan.rung < 2)
    measured = measure(of_numbers, system)
    frames = camera.photograph(of_pixels, render(system.sky, psf), star)
    folder = rung_folder.lens_folder(draft, plan.rung, number)
    rung_folder.write_lens(folder, rung_folder.sheet_of(system, measured, plan.rung), frames)
    return rung_folder.truth_of(name_of(folder), system, measured)


def _check_choices(
    plan: Plan, stamps: Sequence[_Path], kappa_maps: Sequence[_Path], kappa_scale: float | None
) -> None:
    if plan.count > MAX_LENSES:
        raise InputError(f"count: must be at most {MAX_LENSES:,} (found {plan.count:,})")
    if stamps and plan.rung == 0:
        raise InputError("stamps: are for rungs 1 to 3; rung 0 has Sersic sources")
    if kappa_maps and plan.rung < 3:
        raise InputError(f"kappa_maps: are for rung 3; rung {plan.rung} has power laws")
    if kappa_scale is not None and not kappa_maps:
        raise InputError("kappa_scale: is the pixel scale of kappa maps, but there are none")


def _listed(paths: _Path | Sequence[_Path] | None) -> list[_Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())


def _in_turn[Item](items: Sequence[Item], at: int) -> Item | None:
    return items[at % len(items)] if items else None
