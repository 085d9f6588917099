"""Lenses that freeform.simulate does not make, from lenstronomy's profiles and a plain solver."""

import numpy as np
from lenstronomy.LensModel.lens_model import LensModel

from freeform.lens import Delay, Image, Lens, Perturber

KINDS = {
    "double": {"minima": 1, "saddles": 1, "shear": 0.12},
    "quad": {"minima": 2, "saddles": 2},
    "large shear": {"minima": 2, "saddles": 2, "shear": 0.2},
    "satellite": {"minima": 2, "saddles": 2, "satellites": 1, "is_listed": True},
    "unlisted satellite": {"minima": 2, "saddles": 2, "satellites": 1},
    "cluster": {"minima": 2, "saddles": 2, "satellites": 4, "core": (0.1, 0.3), "shear": 0.1},
    "naked cusp": {"minima": 2, "saddles": 1, "core": (0.2, 0.5), "shear": 0.2},
    "quad less one": {"minima": 2, "saddles": 2, "lost": 1},
    "double and maximum": {"minima": 1, "saddles": 1, "maxima": 1, "core": (0.03, 0.25)},
    "quad and maximum": {"minima": 2, "saddles": 2, "maxima": 1, "core": (0.03, 0.25)},
    "six images": {"minima": 3, "saddles": 3, "satellites": 2, "is_listed": True},
}
_NODES = np.geomspace(0.002, 5, 70)[:, None] * np.exp(2j * np.pi * np.arange(91) / 90)
_FAINTEST = 0.02
"""Of an image other than a maximum, over the brightest."""


def make(kind, seed):
    """A lens in its true order with its true parities, and the true arrivals in days."""
    return _draw(np.random.default_rng([seed, list(KINDS).index(kind)]), **KINDS[kind])


def _draw(rng, minima, saddles, maxima=0, lost=0, is_listed=False, **galaxy):
    while True:
        model, arguments = _galaxy(rng, **galaxy)
        for points, parities, days in _image_sets(rng, model, arguments, minima + saddles):
            is_kept = (parities != "max") | bool(maxima)
            counts = [np.sum(parities[is_kept] == one) for one in ("min", "saddle", "max")]
            if counts != [minima, saddles, maxima]:
                continue
            kept = np.sort(rng.permutation(np.flatnonzero(is_kept))[lost:])
            seen = points + rng.normal(0, 0.004, 2 * points.size).view(complex)
            seen += complex(*rng.normal(0, 0.008, 2))
            images = [Image("ABCDEFGHI"[n], seen[n].real, seen[n].imag, parities[n]) for n in kept]
            bodies = [
                Perturber("sis", one["center_x"], one["center_y"], (0, 2 * one["theta_E"]))
                for one in arguments[2:] * is_listed
            ]
            lens = Lens(z_lens=0.5, z_source=2, images=images, perturbers=bodies)
            return lens, days[kept] - days[kept[0]]


def _galaxy(rng, shear=0.05, core=(0.001, 0.01), satellites=0):
    e1, e2 = rng.normal(0, 0.12, 2).clip(-0.3, 0.3)
    gamma1, gamma2 = rng.normal(0, shear, 2).clip(-0.35, 0.35)
    arguments = [
        {"theta_E": 1, "e1": e1, "e2": e2, "s_scale": rng.uniform(*core)},
        {"gamma1": gamma1, "gamma2": gamma2},
    ]
    for _ in range(satellites):
        at = rng.uniform(0.4, 2.2) * np.exp(2j * np.pi * rng.random())
        strength = rng.uniform(0.03, 0.35 if satellites < 3 else 0.2)
        arguments.append({"theta_E": strength, "center_x": at.real, "center_y": at.imag})
    return LensModel(["NIE", "SHEAR"] + ["SIS"] * satellites), arguments


def _image_sets(rng, model, arguments, least):
    """For some sources: the places, parities and arrivals of the images that are bright enough."""

    def rays(z):
        x, y = model.ray_shooting(z.real.ravel(), z.imag.ravel(), arguments)
        return (x + 1j * y).reshape(z.shape)

    def corners(grid):
        a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
        return np.hstack([np.reshape(part, (3, -1)) for part in ([a, b, c], [a, c, d])])

    triangles, mapped = corners(_NODES), corners(rays(_NODES))
    middle = np.median(mapped.real[:, np.abs(np.abs(triangles[0]) - 1) < 0.5])
    middle += 1j * np.median(mapped.imag[:, np.abs(np.abs(triangles[0]) - 1) < 0.5])
    for source in middle + rng.uniform(-1, 1, 40).view(complex) * (0.8 if least < 4 else 0.35):
        arms = mapped - source
        turns = np.sign((arms.conj() * np.roll(arms, 1, axis=0)).imag)
        z = triangles[:, np.abs(turns.sum(axis=0)) == 3].mean(axis=0)
        if z.size < least:
            continue
        for _ in range(6):
            xx, xy, _, yy = model.hessian(z.real, z.imag, arguments)
            miss, det = source - rays(z), (1 - xx) * (1 - yy) - xy**2
            z = z + (miss * (1 - (xx + yy) / 2) + miss.conj() * ((xx - yy) / 2 + 1j * xy)) / det
        is_distinct = np.sum(np.abs(z - z[:, None]) < 0.02) == z.size
        if not is_distinct or np.abs(source - rays(z)).max() > 1e-6:
            continue
        parities = np.where(det < 0, "saddle", np.where(xx + yy < 2, "min", "max"))
        days = 80 * (np.abs(z - source) ** 2 / 2 - model.potential(z.real, z.imag, arguments))
        is_seen = (parities == "max") | (np.abs(det).min() > _FAINTEST * np.abs(det))
        order = [n for n in np.argsort(days) if is_seen[n]]
        yield z[order], parities[order], days[order]


def with_delays(lens, days, rng, share=0.01, least=0.25, kept=1.0):
    """Noisy delays from one image, chosen at random, to each of a share `kept` of the others."""
    first, *others = rng.permutation(len(days))
    delays = []
    for other in others:
        sigma = max(share * abs(days[other] - days[first]), least)
        names = lens.images[first].name, lens.images[other].name
        delays.append(Delay(*names, rng.normal(days[other] - days[first], sigma), sigma))
    return lens.with_source(0, delays=tuple(d for d in delays if rng.random() < kept))


def hidden(lens, rng, index=0):
    """With one source's images shuffled, and stand-ins for their parities."""
    images = lens.sources[index].images
    shuffled = [images[at] for at in rng.permutation(len(images))]
    return lens.with_source(index, images=tuple(Image(i.name, i.x, i.y, "max") for i in shuffled))
