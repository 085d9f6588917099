"""A rung's power-law lens, rebuilt by lenstronomy from its entry in truth.json."""

import numpy as np
from lenstronomy.Data.imaging_data import ImageData
from lenstronomy.Data.psf import PSF
from lenstronomy.ImSim.image_model import ImageModel
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel
from lenstronomy.PointSource.point_source import PointSource
from lenstronomy.Util.image_util import add_layer2image
from lenstronomy.Util.param_util import phi_q2_ellipticity
from scipy import special

SAMPLE = 0.13 / 4
SIDE, MARGIN = 271, 10
KEPT = (slice(MARGIN, -MARGIN),) * 2


def shape(part):
    e1, e2 = phi_q2_ellipticity(np.radians(part["position_angle"] + 90), part["axis_ratio"])
    return {"e1": e1, "e2": e2}


def mass(lens, profile="EPL", **options):
    own = {"theta_E": lens["mass"]["theta_E"], "gamma": lens["mass"]["slope"] + 1}
    own |= shape(lens["mass"]) | {"center_x": 0.0, "center_y": 0.0}
    shear = dict(zip(("gamma1", "gamma2"), lens["shear"], strict=True))
    return LensModel([profile, "SHEAR"], **options), [own, shear]


def sersic(part, x=0.0, y=0.0):
    """lenstronomy approximates b_n, so the radius and amplitude are those that undo that."""
    n = part["index"]
    exact, rough = special.gammaincinv(2 * n, 0.5), 1.9992 * n - 0.3271
    peak = part["flux"] * exact ** (2 * n) / (np.pi * part["r_eff"] ** 2 * special.gamma(2 * n + 1))
    own = {"amp": peak * np.exp(-rough), "R_sersic": part["r_eff"] * (rough / exact) ** n}
    return [own | shape(part) | {"n_sersic": n, "center_x": x, "center_y": y}]


def renderer(lens, psf, profile="EPL", **numerics):
    """A function that renders the blurred sky; the set-up is done before it."""
    corner = -(SIDE // 2) * SAMPLE
    grid = ImageData(
        np.zeros((SIDE, SIDE)),
        ra_at_xy_0=corner,
        dec_at_xy_0=corner,
        transform_pix2angle=np.eye(2) * SAMPLE,
    )
    model, strengths = mass(lens, profile)
    lights = (
        LightModel(["SERSIC_ELLIPSE"], profile_kwargs_list=[{"smoothing": 1e-6}]) for _ in range(2)
    )
    blur = PSF("PIXEL", kernel_point_source=psf)
    quasars = PointSource(["UNLENSED"])
    image_model = ImageModel(grid, blur, model, *lights, quasars, kwargs_numerics=numerics)
    keys = {"ra_image": "x", "dec_image": "y", "point_amp": "flux"}
    points = {key: np.array([image[own] for image in lens["images"]]) for key, own in keys.items()}
    host = sersic(lens["host"], lens["source"]["x"], lens["source"]["y"])
    galaxy = sersic(lens["light"])
    return lambda **parts: image_model.image(strengths, host, galaxy, [points], **parts)[KEPT]


def near_cusps(lens, radius):
    """The samples within `radius` arcsec of the lens's centre, or of a quasar."""
    rows, columns = (np.indices((SIDE, SIDE)) - SIDE // 2) * SAMPLE
    cusps = [(0, 0), *((image["x"], image["y"]) for image in lens["images"])]
    return np.any([np.hypot(columns - x, rows - y) < radius for x, y in cusps], axis=0)


def careful_sky(lens, psf):
    """With 16 rays to a sample and 1,600 near the cusps, and the quasars shifted by a spline.

    lenstronomy's default is a bilinear shift, which is wrong by many times the noise.
    """
    near = {"compute_mode": "adaptive", "supersampled_indexes": near_cusps(lens, 0.16)}
    everywhere, fine, coarse = (
        renderer(lens, psf, supersampling_factor=factor, **where)(point_source_add=False)
        for factor, where in ((4, {}), (40, near), (4, near))
    )
    sky = everywhere + fine - coarse
    for image in lens["images"]:
        column, row = (image[key] / SAMPLE + len(sky) // 2 for key in "xy")
        sky = add_layer2image(sky, column, row, psf * image["flux"], order=5)
    return sky
