"""Mock HST-like frames of lensed quasars. They use lenstronomy and nothing of freeform.

Angles are arcsec from the lens centre, and pixels are zero-based (column, row), with +x along
the columns and +y along the rows. Frames are in counts/s. A quasar's central image is left out.
"""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import yaml
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from lenstronomy.Cosmo.lens_cosmo import LensCosmo
from lenstronomy.GalKin.galkin_model import GalkinModel
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel
from lenstronomy.Util.param_util import phi_q2_ellipticity
from scipy.ndimage import laplace
from scipy.signal import fftconvolve
from scipy.special import ndtr

KINDS = ("power-law", "stars-halo")
OM = 0.27
ZEROPOINT = 25.95
APERTURE, SEEING = (1.0, 1.0), 0.6
PSF_RADIUS = 1.6
"""The PSF tapers to zero here, so its stamp holds all of it."""

_R_EFF = 1.8153  # of a Hernquist profile, in scale radii
_FWHM = 2.3548  # of a Gaussian, in standard deviations


@dataclass
class Frame:
    """`lens` is the lens file less its kinematics. `models` and `kwargs` are lenstronomy's."""

    image: np.ndarray
    noise: np.ndarray
    psf: np.ndarray
    true_psf: np.ndarray
    arcs: np.ndarray
    lens_light: np.ndarray
    quasars: np.ndarray
    lens: dict
    models: dict
    kwargs: dict
    truth: dict
    dispersion_error: float

    @property
    def noiseless(self):
        return self.arcs + self.lens_light + self.quasars

    @cached_property
    def dispersion(self):
        """The true value, in km/s."""
        rest = (self.truth[key] for key in ("r_eff", "z_lens", "z_source", "r_ani"))
        return dispersion(self.models["sphere"], self.kwargs["sphere"], *rest)

    @property
    def kinematics(self):
        """The lens file's block, with its noise."""
        return {
            "dispersion": round(self.dispersion * (1 + self.dispersion_error), 2),
            "sigma": round(0.05 * self.dispersion, 2),
            "aperture": list(APERTURE),
            "seeing": SEEING,
            "r_eff": round(self.truth["r_eff"], 4),
        }

    def write(self, folder, kinematics=True):
        """Write the three FITS files, truth.json and lens.yaml, whose path is returned."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("image", "noise", "psf"):
            fits.writeto(folder / f"{name}.fits", getattr(self, name), overwrite=True)
        lens, truth = dict(self.lens), {**self.truth, "models": self.models, "kwargs": self.kwargs}
        if kinematics:
            lens["kinematics"], truth["dispersion"] = self.kinematics, self.dispersion
        (folder / "truth.json").write_text(json.dumps(truth, indent=1))
        path = folder / "lens.yaml"
        path.write_text(yaml.safe_dump(lens, sort_keys=False, default_flow_style=None))
        return path


def render(
    kind, seed, *, images=4, pixel_scale=0.08, size=99, psf_error=0.0, H0=70, supersampling=5
):
    """One frame. The kind, the seed and the number of images alone fix the lens and its light."""
    if kind not in KINDS or images not in (2, 4):
        raise ValueError(f"kind must be one of {KINDS}, and images 2 or 4")
    rng, errors, pixels = np.random.default_rng([seed, KINDS.index(kind), images]).spawn(3)
    placed = None
    while placed is None:
        models, kwargs, truth = _galaxy(rng, kind)
        mass = LensModel(models["mass"])
        placed = _place_source(rng, mass, kwargs["mass"], truth["theta_E"], images)
    source, z, mu, fermat = placed
    models["source"], kwargs["source"] = _host(rng, source)
    z_lens, z_source = rng.uniform(0.3, 0.8), rng.uniform(1.5, 2.8)
    days = _cosmology(z_lens, z_source, H0).time_delay_units(fermat - fermat[0])
    flux = rng.uniform(10, 45) * np.abs(mu) * rng.normal(1, 0.1, images)
    centre = (size - 1) / 2 * (1 + 1j) + complex(*rng.uniform(-0.5, 0.5, 2))

    shape = {"flattening": rng.uniform(0.02, 0.06), "angle": rng.uniform(0, np.pi)}
    psf = _psf(**shape)
    # Each is off by between a half and one and a half times psf_error, in either direction.
    off = psf_error * errors.choice([-1, 1], 3) * errors.uniform(0.5, 1.5, 3)
    wrong = _psf(shape["flattening"] + off[0], shape["angle"], 1 + off[1], 1 + off[2])
    half = int(np.ceil(PSF_RADIUS / pixel_scale - 1e-9))
    stamp = _grid(np.arange(-half, half + 1)) * pixel_scale
    true_psf, given_psf = (_integrate(f, stamp, pixel_scale) for f in (psf, wrong))
    sky = (_grid(np.arange(size)) - centre) * pixel_scale
    quasars = sum(f * _integrate(psf, sky - at, pixel_scale) for f, at in zip(flux, z, strict=True))
    quasars /= true_psf.sum()

    def light(part, at):
        return LightModel(models[part]).surface_brightness(at.real, at.imag, kwargs[part])

    blur = partial(_blur, psf, size, centre, pixel_scale, half, supersampling)
    arcs = blur(lambda at: light("source", _trace(mass, kwargs["mass"], at)))
    lens_light = blur(partial(light, "lens_light"))
    noiseless = arcs + lens_light + quasars
    noise = np.sqrt((0.003 * pixel_scale / 0.08) ** 2 + noiseless / 9600)

    shift = complex(*errors.normal(0, 0.003, 2))
    seen = z - shift + errors.normal(0, 0.002, (images, 2)) @ [1, 1j]
    sigma = np.maximum(0.01 * days, 0.25)
    names, measured = "ABCD"[:images], errors.normal(days, sigma)
    lens = {
        "name": f"{kind}-{seed}",
        "z_lens": z_lens,
        "z_source": z_source,
        "images": [
            {"name": name, "x": x, "y": y, "parity": "min" if m > 0 else "saddle"}
            for name, (x, y), m in zip(names, _xy(seen.round(5)), mu, strict=True)
        ],
        "delays": [
            {"from": "A", "to": name, "days": round(float(t), 3), "sigma": round(float(s), 3)}
            for name, t, s in zip(names[1:], measured[1:], sigma[1:], strict=True)
        ],
        "imaging": {name: f"{name}.fits" for name in ("image", "noise", "psf")}
        | {"pixel_scale": pixel_scale, "centre": _xy(np.round(centre + shift / pixel_scale, 4))},
    }
    truth |= {"kind": kind, "seed": seed, "H0": H0, "Om": OM, "kappa_ext": 0.0}
    truth |= {"z_lens": z_lens, "z_source": z_source, "psf_error": psf_error}
    truth |= {"source": _xy(source), "positions": _xy(z), "delays": days.tolist()}
    truth |= {"centre": _xy(centre), "pixels": _xy(centre + z / pixel_scale)}
    truth |= {"magnifications": mu.tolist(), "fluxes": flux.tolist()}
    truth["r_ani"] = truth["r_eff"] * 0.5 * 10 ** rng.random()
    psfs = given_psf / given_psf.sum(), true_psf / true_psf.sum()
    arrays = pixels.normal(noiseless, noise), noise, *psfs, arcs, lens_light, quasars
    return Frame(*arrays, lens, models, kwargs, truth, errors.normal(0, 0.05))


def dispersion(models, kwargs, r_eff, z_lens, z_source, r_ani, aperture=APERTURE, seeing=SEEING):
    """Of Hernquist light with Osipkov-Merritt orbits in a spherical mass, in km/s.

    Galkin solves the Jeans equation. Its random draws over the aperture give way to a quadrature.
    """
    cosmo = _cosmology(z_lens, z_source, 70)  # H0 cancels
    galkin = GalkinModel(
        {
            "mass_profile_list": models,
            "light_profile_list": ["HERNQUIST"],
            "anisotropy_model": "OM",
        },
        {"d_d": cosmo.dd, "d_s": cosmo.ds, "d_ds": cosmo.dds},
        {"interpol_grid_num": 500, "min_integrate": 1e-4, "max_integrate": 100},
    )
    radius = np.geomspace(2e-4, max(aperture) + 3 * seeing, 300)
    stars = [{"amp": 1.0, "Rs": r_eff / _R_EFF}]
    moment, light = galkin.numerics.I_R_sigma2_and_IR(radius, kwargs, stars, {"r_ani": r_ani})
    at = np.outer(radius, np.exp(0.5j * np.pi * (np.arange(16) + 0.5) / 16))
    x, y = (
        ndtr((side / 2 - u) * _FWHM / seeing) - ndtr((-side / 2 - u) * _FWHM / seeing)
        for side, u in zip(aperture, (at.real, at.imag), strict=True)
    )
    weight = radius**2 * (x * y).mean(axis=1)
    return float(np.sqrt(weight @ moment / (weight @ light)) / 1000)


def power_law_dispersion(theta_E, gamma, r_eff, z_lens, z_source, r_ani, **observing):
    """`dispersion` for a density that falls as r^-gamma. `r_ani` is in arcsec."""
    sphere = [{"theta_E": theta_E, "gamma": gamma}]
    return dispersion(["SPP"], sphere, r_eff, z_lens, z_source, r_ani, **observing)


def _galaxy(rng, kind):
    """Model lists, their kwargs and the truth. Radii are geometric means of the two axes."""
    theta_E, q, angle = rng.uniform(0.9, 1.6), _cut(rng, 0.77, 0.12, 0.5, 1), rng.uniform(0, np.pi)
    r_eff, shape = theta_E * rng.uniform(0.5, 1.5), _shape(angle, q)
    shear = dict(zip(("gamma1", "gamma2"), rng.normal(0, 0.04, 2).tolist(), strict=True))
    truth = {"theta_E": theta_E, "axis_ratio": q, "r_eff": r_eff}
    if kind == "power-law":
        names = ["EPL", "SHEAR"], ["SPP"], ["SERSIC_ELLIPSE"]
        sphere = [{"theta_E": theta_E, "gamma": 1 + _cut(rng, 1, 0.13, 0.5, 1.5)}]
        mass = [sphere[0] | shape]
        shape = _shape(rng.normal(angle, np.radians(10)), _cut(rng, q, 0.05, 0.45, 1))
        light = {"R_sersic": r_eff, "n_sersic": rng.uniform(3, 4.5), **shape}
    else:
        names = ["HERNQUIST_ELLIPSE_CSE", "NFW_ELLIPSE_CSE", "SHEAR"], ["HERNQUIST", "NFW"]
        names += (["HERNQUIST_ELLIPSE"],)
        a, r_s = r_eff / _R_EFF, r_eff * rng.uniform(5, 15)
        sphere = [{"sigma0": 1.0, "Rs": a}, {"alpha_Rs": 1.0, "Rs": r_s}]
        radii, unit = np.array([r_eff / 2, theta_E]), LensModel(names[1])
        mean = np.array([unit.alpha(radii, 0 * radii, sphere, k=k)[0] / radii for k in (0, 1)])
        dark = _cut(rng, 0.3, 0.12, 0.05, 0.55)  # in projection, inside r_eff / 2
        strengths = np.array([1 - dark, dark]) / mean[:, 0]
        strengths /= strengths @ mean[:, 1]
        sphere[0]["sigma0"], sphere[1]["alpha_Rs"] = strengths.tolist()
        truth["dark_fraction"] = float(strengths[1] * mean[1, 1])  # inside theta_E
        halo = _shape(rng.normal(angle, np.radians(10)), 1 - (1 - q) * rng.uniform(0.5, 1))
        # Unlike the others, this profile measures Rs on the major axis and divides sigma0 by q.
        mass = [{"sigma0": sphere[0]["sigma0"] * q, "Rs": a / q**0.5, **shape}, sphere[1] | halo]
        light = {"Rs": a, **shape}
    kappa = LensModel(names[1]).kappa(theta_E * np.exp([-0.01, 0, 0.01]), np.zeros(3), sphere)
    slope = float(np.log(kappa[0] / kappa[2]) / 0.02)  # of kappa at theta_E; 1 if isothermal
    truth |= {"kappa_E": float(kappa[1]), "slope": slope, "gamma": 1 + slope}
    light = _with_flux(names[2][0], light, 10 ** (0.4 * (ZEROPOINT - rng.uniform(18.5, 19.5))))
    models = dict(zip(("mass", "sphere", "lens_light"), names, strict=True))
    return models, {"mass": [*mass, shear], "sphere": sphere, "lens_light": [light]}, truth


def _place_source(rng, mass, kwargs, theta_E, count):
    """A source, then its images, magnifications and Fermat potentials in order; or None."""
    mesh = np.outer(np.geomspace(0.05, 3.5 * theta_E, 90), np.exp(np.linspace(0, 2j * np.pi, 121)))
    mapped = _trace(mass, kwargs, mesh.ravel()).reshape(mesh.shape)
    corners, traced = (
        np.array([[m[:-1, :-1]] * 2, [m[1:, :-1], m[1:, 1:]], [m[1:, 1:], m[:-1, 1:]]])
        for m in (mesh, mapped)
    )
    saddle = ((traced[1] - traced[0]).conj() * (traced[2] - traced[0])).imag < 0
    # A quad's source is inside the caustic, and a double's is behind a saddle.
    rim = saddle & ~np.roll(saddle, -1, axis=1) if count == 4 else saddle
    reach = 1.1 * np.abs(traced[:, rim]).max()
    for _ in range(300):
        source = reach * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        sides = ((traced - source).conj() * (np.roll(traced, 1, axis=0) - source)).imag > 0
        hit = sides.all(axis=0) | ~sides.any(axis=0)
        if np.sum(hit & saddle) != count // 2:
            continue
        z = corners[:, hit].mean(axis=0)
        for _ in range(8):
            xx, xy, _, yy = mass.hessian(z.real, z.imag, kwargs)
            miss, mu = source - _trace(mass, kwargs, z), 1 / ((1 - xx) * (1 - yy) - xy**2)
            z = z + mu * ((1 - (xx + yy) / 2) * miss + ((xx - yy) / 2 + 1j * xy) * miss.conj())
        seen = (mu < 0) | (xx + yy < 2)
        z, mu, miss = z[seen], mu[seen], miss[seen]
        if (
            (len(z), np.sum(mu < 0)) == (count, count // 2)
            and np.abs(miss).max() < 1e-8
            and np.abs(mu).max() < 40
            and min(abs(a - b) for a, b in combinations(z, 2)) > 0.25
            and np.all((np.abs(z) > 0.3) & (np.abs(z) < 3.4))
        ):
            fermat = mass.fermat_potential(z.real, z.imag, kwargs, source.real, source.imag)
            order = np.argsort(fermat)
            return source, z[order], mu[order], fermat[order]
    return None


def _host(rng, source):
    """A Sersic profile on the quasar, and Gaussian clumps about it."""
    flux, r_eff = 10 ** (0.4 * (ZEROPOINT - rng.uniform(21.5, 22.7))), rng.uniform(0.2, 0.45)
    shares = rng.uniform(0.2, 0.4) * rng.dirichlet(np.full(rng.integers(5, 13), 3))
    shape = _shape(rng.uniform(0, np.pi), rng.uniform(0.5, 0.95), source)
    body = {"R_sersic": r_eff, "n_sersic": rng.uniform(1, 3), **shape}
    kwargs = [_with_flux("SERSIC_ELLIPSE", body, flux * (1 - shares.sum()))]
    for share in shares:
        x, y = rng.normal(_xy(source), 0.7 * r_eff).tolist()
        clump = {"sigma": rng.uniform(0.02, 0.06), "center_x": x, "center_y": y}
        kwargs.append(_with_flux("GAUSSIAN", clump, flux * share))
    return ["SERSIC_ELLIPSE"] + ["GAUSSIAN"] * len(shares), kwargs


def _psf(flattening, angle, width=1.0, wings=1.0):
    """A core, a ring, broad wings and four diagonal spikes, as a function of x + iy."""

    def brightness(z):
        turned, spike = z * np.exp(-1j * angle) / width, z * np.exp(0.25j * np.pi)
        r = np.hypot(turned.real * (1 - flattening / 2), turned.imag * (1 + flattening / 2))
        core = np.exp(-0.5 * (r * _FWHM / 0.17) ** 2)
        ring = 0.035 * np.exp(-0.5 * ((r - 0.25) / 0.05) ** 2)
        spikes = sum(np.exp(-0.5 * (u / 0.06) ** 2) for u in (spike.real, spike.imag))
        halo = 0.02 * (1 + (r / 0.25) ** 2) ** -1.6 + 0.003 * spikes / (1 + (r / 0.5) ** 2)
        taper = np.sin(np.pi / 2 * np.clip((PSF_RADIUS - np.abs(z)) / 0.4, 0, 1)) ** 2
        return (core + ring + wings * halo) * taper

    return brightness


def _blur(psf, size, centre, scale, pad, fine, brightness):
    """Sample `fine` times a pixel (and finer still at cusps), convolve there, and bin."""
    step = scale / fine
    sky = (_grid((np.arange((size + 2 * pad) * fine) + 0.5) / fine - 0.5 - pad) - centre) * scale
    cells = brightness(sky.ravel()).reshape(sky.shape) * step**2
    sharp = np.argsort(np.abs(laplace(cells)), axis=None)[-60 * fine**2 :]
    cells.flat[sharp] = _integrate(brightness, sky.flat[sharp], step, 8)
    kernel = psf(_grid(np.arange(-pad * fine, pad * fine + 1)) * step)
    blurred = fftconvolve(cells, kernel / kernel.sum(), "valid")
    return blurred.reshape(size, fine, size, fine).sum(axis=(1, 3))


def _integrate(brightness, centres, side, order=4):
    """Over squares, by Gauss-Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    at = centres[..., None] + _grid(nodes).ravel() * side / 2
    return brightness(at.ravel()).reshape(at.shape) @ np.kron(weights, weights) * side**2 / 4


def _trace(mass, kwargs, z):
    # Short pieces stay in the cache, through the 85 terms of the two CSE profiles.
    pieces = np.array_split(z, 1 + len(z) // 8000)
    x, y = np.hstack([mass.ray_shooting(p.real, p.imag, kwargs) for p in pieces])
    return x + 1j * y


def _cosmology(z_lens, z_source, H0):
    return LensCosmo(z_lens, z_source, FlatLambdaCDM(H0=H0, Om0=OM))


def _with_flux(model, kwargs, flux):
    return {
        "amp": float(flux / LightModel([model]).total_flux([{"amp": 1, **kwargs}])[0]),
        **kwargs,
    }


def _shape(angle, q, centre=0j):
    e1, e2 = map(float, phi_q2_ellipticity(angle, q))
    return {"e1": e1, "e2": e2, "center_x": float(centre.real), "center_y": float(centre.imag)}


def _cut(rng, mean, sigma, low, high):
    while not low <= (value := rng.normal(mean, sigma)) <= high:
        pass
    return value


def _grid(axis):
    return axis + 1j * axis[:, None]


def _xy(z):
    return np.stack([np.real(z), np.imag(z)], axis=-1).tolist()
