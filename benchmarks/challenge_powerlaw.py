"""Fit a power law to one lens of rung 1, here and with lenstronomy, to one effective sample size.

    python benchmarks/challenge_powerlaw.py [--seconds S] [--seed N]

Each has one core. Our time is the whole `powerlaw` method, from the files to H0, after the imports.
Its posterior is a Gaussian, of which it uses 256 draws.

lenstronomy has the usual model for time delays: a power law in a shear, a Sersic galaxy, a Sersic
host with shapelets, and four quasars, sampled by emcee. The comparison is generous to it. It starts
from the truth, and its optimum, its walkers' spread and its compilation are free. It has no swarm,
no burn-in, no iteration of the PSF and no dispersion. It traces one ray a pixel, but for the
galaxy's cusp, on a frame cut to the disc that we fit. Only the chain is timed, and its cost is
scaled to 256 independent samples. A short chain underestimates its own autocorrelation time, so
the ratio is a lower bound: emcee's estimate stays near a tenth of the chain's length until that is
many times the true one. The scatter of the walkers' means gives a second estimate, which is noisier
but falls less short.

A perfect model has a chi^2 of 0.33 a pixel. The shapelets miss the host's smallest clumps, which
raises that; more of them would fit better, and be slower.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import emcee
import numpy as np
from astropy.io import fits
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.Util import kernel_util, param_util
from lenstronomy.Workflow.fitting_sequence import FittingSequence
from scipy import ndimage, optimize
from threadpoolctl import threadpool_limits

from freeform import challenge
from freeform.arrays import Floats
from freeform.challenge.methods import power_law_fit
from freeform.challenge.observation import observe
from freeform.formats import challenge_folder, observer_sheet
from freeform.mass import sheared

type Keywords = dict[str, Any]

SAMPLES = 256
MASS = ["EPL", "SHEAR_GAMMA_PSI"]
"""The solver, which saves six parameters, does not take EPL_NUMBA."""
SCALE, DISC = 0.08, 1.8
"""A pixel in arcsec, and the fitted radius in Einstein radii."""
SHAPELET_ORDER = 10
QUASAR_KERNEL, BLUR_KERNEL = 61, 41
QUASAR_ERROR, CUSP_ERROR, CUSP = 0.05, 0.03, 0.3
"""Shares of the light that join the noise. The galaxy's cusp is CUSP arcsec in radius."""
WALKERS_EACH = 2
"""For each parameter: the fewest that emcee allows, which makes the chain the longest."""


class Timed(NamedTuple):
    seconds: float
    draws: Floats
    """Of the slope and the longest Fermat difference, along the last axis."""


def ours(folder: Path, case: challenge_folder.Case) -> Timed:
    challenge.run(folder, "powerlaw", threads=1)
    start = time.perf_counter()
    challenge.run(folder, "powerlaw", threads=1)
    seconds = time.perf_counter() - start
    observation = observe(case, observer_sheet.read(case.sheet))
    vectors, fermat, _ = power_law_fit.fit(observation).draws()
    return Timed(seconds, np.column_stack([vectors[:, sheared.SLOPE], np.ptp(fermat, axis=1)]))


def band(case: challenge_folder.Case, lens: Keywords) -> tuple[list[Keywords], Floats]:
    """lenstronomy's frame, PSF and numerics; and the mask."""
    radius = DISC * lens["mass"]["theta_E"] / SCALE
    half = int(radius) + 2
    image, noise, psf = (fits.getdata(path).astype(float) for path in case[2:])
    cut = (slice(len(image) // 2 - half, len(image) // 2 + half + 1),) * 2
    image, noise, psf = image[cut], noise[cut], psf / psf.sum()
    y, x = np.indices(image.shape) - half
    quasars = np.zeros_like(image)
    for each in lens["images"]:
        places = np.array([y - each["y"] / SCALE, x - each["x"] / SCALE]) + len(psf) // 2
        quasars += each["flux"] * ndimage.map_coordinates(psf, places)
    cusp = image * (np.hypot(x, y) * SCALE < CUSP)
    data = {
        "image_data": image,
        "noise_map": np.sqrt(noise**2 + (QUASAR_ERROR * quasars) ** 2 + (CUSP_ERROR * cusp) ** 2),
        "ra_at_xy_0": -half * SCALE,
        "dec_at_xy_0": -half * SCALE,
        "transform_pix2angle": SCALE * np.eye(2),
    }
    kernel = {"psf_type": "PIXEL", "kernel_point_source": kernel_util.cut_psf(psf, QUASAR_KERNEL)}
    numerics = {
        "compute_mode": "adaptive",
        "supersampled_indexes": np.hypot(x, y) < 2,
        "supersampling_factor": 8,
        "point_source_supersampling_factor": 3,
        "convolution_type": "fft_static",
        "convolution_kernel_size": BLUR_KERNEL,
    }
    return [data, kernel, numerics], (np.hypot(x, y) <= radius).astype(float)


def parameters(lens: Keywords) -> dict[str, list[list[Keywords]]]:
    """Each part's start, spread, fixed values, and lower and upper bounds."""

    def shaped(part: Keywords) -> Keywords:
        angle = np.radians(part["position_angle"] + 90)
        e1, e2 = param_util.phi_q2_ellipticity(angle, part["axis_ratio"])
        return {"e1": e1, "e2": e2, "center_x": 0.0, "center_y": 0.0}

    def part(starts: list[Keywords], fixed: list[Keywords]) -> list[list[Keywords]]:
        lower, upper = (
            [{key: 0 * own[key] + bounds.get(key, (-3, 3))[end] for key in own} for own in starts]
            for end in (0, 1)
        )
        # The spread is never used, since the walkers are placed for it.
        return [starts, upper, fixed, lower, upper]

    bounds = {"gamma": (1.5, 2.5), "e1": (-0.5, 0.5), "e2": (-0.5, 0.5), "n_sersic": (0.5, 6)}
    bounds |= {"R_sersic": (0.05, 3), "beta": (0.03, 0.5), "gamma_ext": (0, 0.3)}
    mass, light, size = lens["mass"], lens["light"], lens["host"]["r_eff"]
    power_law = {"theta_E": mass["theta_E"], "gamma": mass["slope"] + 1, **shaped(mass)}
    psi, gamma = param_util.shear_cartesian2polar(*lens["shear"])
    # The solver finds the shear's angle, so a walker that varied it would wander to no purpose.
    shear, held = {"gamma_ext": gamma}, {"psi_ext": psi, "ra_0": 0, "dec_0": 0}
    galaxy = {"R_sersic": light["r_eff"], "n_sersic": light["index"], **shaped(light)}
    centre = {"center_x": lens["source"]["x"], "center_y": lens["source"]["y"]}
    host = {"R_sersic": size, "n_sersic": 1.5, "e1": 0.02, "e2": 0.02, **centre}
    x, y = np.transpose([(each["x"], each["y"]) for each in lens["images"]])
    return {
        "lens_model": part([power_law, shear | held], [{}, held]),
        "lens_light_model": part([galaxy], [{}]),
        "source_model": part([host, {"beta": size / 2, **centre}], [{}, {"n_max": SHAPELET_ORDER}]),
        "point_source_model": part([{"ra_image": x, "dec_image": y}], [{}]),
    }


class Peer:
    """lenstronomy's likelihood of one lens."""

    def __init__(self, case: challenge_folder.Case, lens: Keywords) -> None:
        frame, mask = band(case, lens)
        data = {"multi_band_list": [frame], "multi_band_type": "single-band"}
        model = {
            "lens_model_list": MASS,
            "lens_light_model_list": ["SERSIC_ELLIPSE"],
            "source_light_model_list": ["SERSIC_ELLIPSE", "SHAPELETS"],
            "point_source_model_list": ["LENSED_POSITION"],
            "fixed_magnification_list": [False],
        }
        constraints = {
            "joint_source_with_point_source": [[0, 0], [0, 1]],
            "num_point_source_list": [len(lens["images"])],
            "solver_type": "PROFILE_SHEAR",
        }
        options = {"image_likelihood_mask_list": [mask], "check_bounds": True}
        sequence = FittingSequence(data, model, constraints, options, parameters(lens))
        self.likelihood, self.param = sequence.likelihood_class, sequence.param_class
        self.start = np.array(self.param.kwargs2args(**sequence.best_fit(bijective=True)))
        self._data, self._mask, self._mass = frame[0], mask > 0, LensModel(MASS)

    def residuals(self, vector: Floats) -> Floats:
        given = self.param.args2kwargs(vector)
        given.pop("kwargs_tracer_source", None)
        imaging = self.likelihood.image_likelihood
        imaging.reset_point_source_cache(False)
        model = imaging.imSim.image_linear_solve(**given)[0]
        return ((model - self._data["image_data"]) / self._data["noise_map"])[self._mask]

    def walkers(self, rng: np.random.Generator) -> tuple[Floats, float]:
        """Draws from the Gaussian about the optimum, within the bounds; and chi^2 a pixel."""
        lower, upper = map(np.array, self.likelihood.param_limits)

        def slopes(vector: Floats) -> Floats:
            return optimize.approx_fprime(vector, self.residuals, 1e-5)

        found = optimize.least_squares(
            self.residuals, self.start, slopes, (lower, upper), x_scale="jac", max_nfev=40
        )
        # The bounds hold whatever the frame leaves free.
        precision = found.jac.T @ found.jac + np.diag(12 / (upper - lower) ** 2)
        draws = rng.multivariate_normal(found.x, np.linalg.inv(precision), 20_000)
        draws = draws[np.all((lower < draws) & (draws < upper), axis=1)]
        return draws[: WALKERS_EACH * found.x.size], float(np.mean(found.fun**2))

    def measured(self, vector: Floats) -> tuple[float, float]:
        given = self.param.args2kwargs(vector)
        mass, quasars = given["kwargs_lens"], given["kwargs_ps"][0]
        fermat = self._mass.fermat_potential(quasars["ra_image"], quasars["dec_image"], mass)
        return mass[0]["gamma"] - 1, np.ptp(fermat)

    def sample(self, walkers: Floats, seconds: float, seed: int) -> tuple[Timed, float]:
        """The chain, by step and walker; and the share of moves that were accepted."""
        sampler = emcee.EnsembleSampler(*walkers.shape, self.likelihood.logL)
        state = emcee.State(walkers, random_state=np.random.MT19937(seed).state)
        state.log_prob = sampler.compute_log_prob(walkers)[0]
        start = time.perf_counter()
        while (took := time.perf_counter() - start) < seconds:
            state = sampler.run_mcmc(state, 1, skip_initial_state_check=True)
        chain = sampler.get_chain()
        places, where = np.unique(chain.reshape(-1, chain.shape[-1]), axis=0, return_inverse=True)
        draws = np.array([self.measured(vector) for vector in places])[where]
        draws = draws.reshape(*chain.shape[:2], -1)
        return Timed(took, draws), float(sampler.acceptance_fraction.mean())


def row(name: str, seconds: float, draws: Floats) -> str:
    cells = [f"{own.mean():.4f} ± {own.std():.4f}" for own in draws.reshape(-1, 2).T]
    return f"| {name} | {seconds:.2f} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=400, help="of lenstronomy's chain")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rung = challenge.make(1, 1, seed=options.seed, output=folder, threads=1)
        (lens,) = json.loads(Path(rung.truth).read_text())["lenses"]
        (case,) = challenge_folder.find(rung.folder)
        own, peer = ours(Path(rung.folder), case), Peer(case, lens)
    walkers, chi2 = peer.walkers(np.random.default_rng(options.seed))
    chain, accepted = peer.sample(walkers, options.seconds, options.seed)
    steps, count, _ = chain.draws.shape
    # A walker that has not yet moved has no autocorrelation.
    moved = np.ptp(chain.draws[..., 0], axis=0) > 0
    taus = emcee.autocorr.integrated_time(chain.draws[:, moved], tol=0)
    call = chain.seconds / (steps * count)
    needed = SAMPLES * taus.max() * call
    means = chain.draws.mean(axis=0)
    scattered = steps * np.max(means.var(axis=0, ddof=1) / chain.draws.var(axis=(0, 1)))
    longest = np.ptp([each["fermat"] for each in lens["images"]])

    print(f"| Fit | s for {SAMPLES} samples | Slope | Longest Fermat difference, arcsec^2 |")
    print("| --- " * 4 + "|")
    print(f"| The truth | | {lens['mass']['slope']:.4f} | {longest:.4f} |")
    print(row("freeform", *own))
    print(row("lenstronomy, at least", needed, chain.draws))
    print(f"\nfreeform is at least {needed / own.seconds:.0f} times as fast.")
    print(f"lenstronomy: {walkers.shape[1]} parameters, and a best chi^2 of {chi2:.2f} a pixel.")
    print(f"{count} walkers took {steps} steps in {chain.seconds:.0f} s,", end=" ")
    print(f"at {call * 1e3:.1f} ms a call; {accepted:.0%} were accepted.")
    print(f"Autocorrelation times: {taus[0]:.1f} steps (slope) and {taus[1]:.1f} (Fermat).")
    print(f"The chain is {steps / taus.max():.1f} of them long; under 50, they are underestimated.")
    print(f"The scatter of the walkers' means gives {scattered:.0f} steps,", end=" ")
    print(f"and a ratio of {SAMPLES * scattered * call / own.seconds:.0f}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
