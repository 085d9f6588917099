"""Survey frames from lenstronomy, which shares no code and no populations with our simulator."""

from typing import NamedTuple

import numpy as np
from astropy.io import fits
from lenstronomy.Data.imaging_data import ImageData
from lenstronomy.Data.psf import PSF
from lenstronomy.ImSim.image_model import ImageModel
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel
from lenstronomy.Util import kernel_util, param_util, simulation_util


class Camera(NamedTuple):
    pixel: float
    side: int
    fwhm: float
    depth: float
    """The magnitude of the noise in one square arcsec."""
    knee: float
    """Photon noise equals the sky's at this many times the sky's."""


CAMERAS = {
    "Hubble": Camera(0.08, 99, 0.16, 28.8, 8),
    "Euclid": Camera(0.1, 80, 0.2, 27.6, 15),
    "HSC": Camera(0.168, 64, 0.65, 28.2, 100),
    "Rubin": Camera(0.2, 50, 0.8, 28.6, 300),
}
# For grizy: the lens's and the source's magnitudes, and the depth, less those in i.
LENS_COLOURS, SOURCE_COLOURS = (2.5, 0.9, 0, -0.4, -0.6), (0.4, 0.1, 0, -0.1, -0.1)
DEEPER = 0.4, 0, 0, -0.8, -1.6


class Pair(NamedTuple):
    """The same galaxy with a source behind it, and with none; each is (band, row, column)."""

    lens: np.ndarray
    plain: np.ndarray
    truth: dict


def render(rng, camera, in_colour=False):
    """Nothing is selected: arcs that are too faint to see stay in."""
    angle, centre = rng.uniform(0, np.pi), _xy(rng.uniform(-0.15, 0.15, 2))
    axis_ratio = rng.uniform(0.6, 1)
    mass = {"theta_E": rng.uniform(0.9, 2), **centre}
    mass |= _shape(rng.normal(angle, 0.2), np.clip(rng.normal(axis_ratio, 0.08), 0.5, 1))
    shear = dict(zip(("gamma1", "gamma2"), rng.normal(0, 0.025, 2), strict=True))
    light = {"R_sersic": rng.uniform(0.5, 1.5), "n_sersic": rng.uniform(3, 5), **centre}
    light |= _shape(angle, axis_ratio)
    source = {"R_sersic": rng.uniform(0.1, 0.35), "n_sersic": rng.uniform(0.8, 2)}
    source |= _xy(np.array([*centre.values()]) + rng.uniform(-0.3, 0.3, 2))
    source |= _shape(rng.uniform(0, np.pi), rng.uniform(0.5, 1))

    sersic, model = LightModel(["SERSIC_ELLIPSE"]), model_of(camera)
    light, source = (
        {**own, "amp": 1 / sersic.total_flux([own | {"amp": 1}])[0]} for own in (light, source)
    )
    galaxy = model.lens_surface_brightness([light])
    arcs = model.source_surface_brightness([source], [mass, shear])
    bands = slice(None) if in_colour else slice(2, 3)
    depths = camera.depth + np.array(DEEPER)[bands, None, None]

    def in_noise(image, magnitude, colours):
        magnitudes = magnitude + np.array(colours)[bands, None, None]
        return image * 10 ** (0.4 * (depths - magnitudes)) / camera.pixel

    galaxy = in_noise(galaxy, rng.uniform(18, 20.5), LENS_COLOURS)
    arcs = in_noise(arcs, rng.uniform(22, 24), SOURCE_COLOURS)
    lens, plain = (
        rng.normal(own, np.sqrt(1 + own / camera.knee)) for own in (galaxy + arcs, galaxy)
    )
    truth = {"x": mass["center_x"], "y": mass["center_y"]} | mass
    return Pair(lens, plain, truth | {"mass": [mass, shear], "source": source})


def write(path, pixels, scale=None, **cards):
    header = fits.Header(cards | ({"PIXSCALE": scale} if scale else {}))
    fits.writeto(path, np.squeeze(pixels).astype(np.float32), header, overwrite=True)
    return str(path)


def write_stamps(folder):
    """Those that the manual's examples use."""
    rng, camera = np.random.default_rng(4), CAMERAS["HSC"]
    pair = max(
        (render(rng, camera, True) for _ in range(8)), key=lambda own: np.sum(own.lens - own.plain)
    )
    folder.mkdir()
    for name, pixels in (
        ("lens", pair.lens),
        ("galaxy", pair.plain),
        ("sky", rng.normal(size=(64, 64))),
    ):
        write(folder / f"{name}.fits", pixels, camera.pixel)


def model_of(camera):
    data = ImageData(**simulation_util.data_configure_simple(camera.side, camera.pixel))
    if camera.fwhm < 0.3:
        psf = PSF("GAUSSIAN", fwhm=camera.fwhm, pixel_size=camera.pixel)
    else:
        kernel = kernel_util.kernel_moffat(25, camera.pixel, camera.fwhm, 3.5)
        psf = PSF("PIXEL", kernel_point_source=kernel)
    sersic = LightModel(["SERSIC_ELLIPSE"])
    lens = LensModel(["SIE", "SHEAR"])
    return ImageModel(data, psf, lens, sersic, sersic, kwargs_numerics={"supersampling_factor": 3})


def _xy(pair):
    return {"center_x": pair[0], "center_y": pair[1]}


def _shape(angle, axis_ratio):
    return dict(zip(("e1", "e2"), param_util.phi_q2_ellipticity(angle, axis_ratio), strict=True))
