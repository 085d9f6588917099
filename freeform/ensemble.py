"""The result: models that fit a lens."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from freeform.arc_report import ArcReport
from freeform.arrays import Flags, Floats
from freeform.constraints import Rows
from freeform.constraints.dispersion import Dispersion
from freeform.cosmology import Distances
from freeform.errors import InputError
from freeform.intervals import interval
from freeform.lens import Lens
from freeform.mass import Grid, Perturbers
from freeform.mass.multipoles import Distortions, Modes
from freeform.names import place_among

type Choice = int | Literal["mean"] | None
"""One model by its index, the mean model, or the whole ensemble."""
_ENOUGH_MODELS = 100
_DISTURBED = 0.04
_ODD_SLOPE = 2
"""In deviations of the population."""
_MOST_PILES = 4
_NOTABLE_SIGMAS = 2.5


class Ranking(NamedTuple):
    """Every model that was compared with the pixels, kept or not."""

    chi2: Floats
    kept: Flags
    pixels: int
    by_lens: Floats | None = None
    """Of a joint result: the terms of `chi2`, shaped (lens, model); NaN for a lens with none."""

    def narrowed(self, kept: Flags) -> Ranking:
        """After a later filter, which flags the models that this one kept."""
        flags = self.kept.copy()
        flags[self.kept] = kept
        return self._replace(kept=flags)


class Shown:
    """How a result of one lens, or of many, shows at a prompt and in a notebook."""

    def __repr__(self: Any) -> str:
        state = "" if self.converged else ", NOT CONVERGED"
        return f"<{type(self).__name__} of {self._contents}{state}>"

    def _repr_html_(self: Any) -> str:
        from freeform.formats.html import notebook_summary

        return notebook_summary(self)


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Shown):
    """Each quantity has one entry per model; `posterior` has the same, shaped (chain, draw, ...).

    `lens.model` holds every setting as used, and `priors` the user's own rows. `filters` has a
    sentence for each filter that has dropped models since they were drawn. Under the smooth prior
    a model's galaxy is a sum of `modes`, and its tiles are that sum's averages.
    """

    lens: Lens
    posterior: Mapping[str, Floats]
    ess_min: float
    rhat_max: float
    converged: bool
    priors: tuple[Rows, ...] = ()
    filters: tuple[str, ...] = ()
    modes: Modes | None = None
    defaulted: tuple[str, ...] = ()
    """The keys that took their prior's defaults, which a run under the other prior chooses anew."""
    joined: int = 0
    """If this is one lens of a joint run: how many lenses set its H0."""
    ranking: Ranking | None = None
    arcs: ArcReport | None = None
    """None unless a fit to the arcs was tried."""

    def __len__(self) -> int:
        return len(self.kappa)

    def __getitem__(self, name: str) -> Floats:
        """Any quantity of `posterior`, with one entry per model."""
        draws = self.posterior[name]
        return draws.reshape(-1, *draws.shape[2:])

    @property
    def _contents(self) -> str:
        return f"{len(self)} models of {self.lens.name}"

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.lens.model)

    @property
    def kappa(self) -> Floats:
        """(model, tile), for the first source."""
        return self["kappa"]

    @property
    def shear(self) -> Floats:
        """(model, 2): gamma1 and gamma2, for the first source."""
        return self["shear"]

    @property
    def source(self) -> Floats:
        """(model, source, 2): x and y in arcsec."""
        return self["source"]

    @property
    def H0(self) -> Floats | None:
        """In km/s/Mpc. None if no delay measures it and it is not fixed."""
        return self["H0"] if "H0" in self.posterior else None

    @property
    def kappa_ext(self) -> Floats:
        """0 if the lens has none. The tiles, shear and source are those of the lens without it."""
        return self["kappa_ext"] if "kappa_ext" in self.posterior else np.zeros(len(self))

    @property
    def delays(self) -> Floats:
        """(model, delay): the models' values of `lens.all_delays`, in days."""
        return self._if_any("delay")

    @property
    def perturber_theta_E(self) -> Floats:
        """(model, perturber), in arcsec."""
        return self._if_any("perturber_theta_E")

    @property
    def dispersion(self) -> Floats | None:
        """In km/s, with kappa_ext, at the mean anisotropy. None if the lens has no kinematics."""
        return self["dispersion"] if "dispersion" in self.posterior else None

    @property
    def image_chi2(self) -> Floats | None:
        """Against the frame. None unless the models have been compared with it."""
        return self["image_chi2"] if "image_chi2" in self.posterior else None

    @property
    def arcs_failed(self) -> bool:
        """If so, `converged` is false too."""
        return bool(self.arcs and self.arcs.fault)

    def distances(self, z_source: float | None = None) -> Distances:
        """As the lens's are; if Om was left free, each quantity has an entry for each model."""
        return self.lens.distances(z_source, self["Om"] if "Om" in self.posterior else None)

    def perturbing_parts(self) -> list[tuple[Perturbers | Distortions, Floats]]:
        """The perturbers as mass components, each with its strengths, shaped (model, shape)."""
        bodies = Perturbers(self.lens.perturbers)
        parts: list[tuple[Perturbers | Distortions, Floats]] = []
        if bodies.bodies:
            parts.append((bodies, self.perturber_theta_E**bodies.powers))
        if "perturber_distortion" in self.posterior:
            strengths = self["perturber_distortion"].reshape(len(self), -1)
            parts.append((Distortions(bodies.centres, self.lens.all_points), strengths))
        return parts

    def lens_named(self, name: str | None) -> Ensemble:
        """Itself, so that a result of one lens can stand where a joint one does."""
        place_among([self.lens.name], name)
        return self

    def choose(self, model: Choice) -> Ensemble:
        """An ensemble of one model. The equations are linear, so the mean model fits too."""
        if model is None:
            return self
        if model == "mean":
            values = self._mean()
        elif isinstance(model, int | np.integer) and 0 <= model < len(self):
            values = {key: self[key][model] for key in self.posterior}
        else:
            raise InputError(f"model: must be mean, or from 0 to {len(self) - 1} (found {model})")
        posterior = {key: one[None, None] for key, one in values.items()}
        return replace(self, posterior=posterior, ranking=None)

    def keep(self, kept: Flags, reason: str) -> Ensemble:
        """The flagged models, as one chain. `reason` ends the sentence "... models were kept: "."""
        if kept.all():
            return self
        return replace(
            self,
            posterior={key: self[key][None, kept] for key in self.posterior},
            ess_min=self.ess_min * float(kept.mean()),
            filters=(*self.filters, filter_note(kept, reason)),
            ranking=self.ranking and self.ranking.narrowed(kept),
        )

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as plain data. Intervals are 16th to 84th percentiles."""
        settings = self.lens.model
        return {
            "name": self.lens.name,
            "H0": None if self.H0 is None else interval(self.H0),
            "H0_measured": self.H0 is not None and not settings.H0_is_fixed,
            "kappa_ext": interval(self.kappa_ext) if self.lens.kappa_ext else None,
            "dispersion": None if self.dispersion is None else interval(self.dispersion),
            "image_chi2": None if self.image_chi2 is None else interval(self.image_chi2),
            "arcs": self.arcs and self.arcs._asdict(),
            "position_sigma": self.lens.position_sigma or 0.0,
            "centre_sigma": self.lens.centre_sigma or 0.0,
            "shear": [interval(component) for component in self.shear.T],
            "perturber_theta_E": [interval(body) for body in self.perturber_theta_E.T],
            "models": len(self),
            "tiles": len(self.grid),
            "prior": settings.prior,
            "seed": settings.seed,
            "ess_min": self.ess_min,
            "rhat_max": self.rhat_max,
            "converged": self.converged,
            "notes": self._notes(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF-4 result file; an older file is replaced whole or not at all."""
        from freeform.formats.result import save

        save(self, path)

    def _mean(self) -> dict[str, Floats]:
        mean: dict[str, Any] = {
            key: draws.mean(axis=(0, 1)) for key, draws in self.posterior.items()
        }
        mean.pop("image_chi2", None)  # It is not linear in the model.
        if self.lens.perturbers:
            powers = Perturbers(self.lens.perturbers).powers
            mean["perturber_theta_E"] = (self.perturber_theta_E**powers).mean(0) ** (1 / powers)
        apparent = (1 if self.H0 is None else self.H0) / (1 - self.kappa_ext)
        if self.lens.kappa_ext:
            mean["kappa_ext"] = np.average(self.kappa_ext, weights=apparent)
        if self.lens.all_delays:
            mean["delay"] = np.average(self.delays, axis=0, weights=apparent)
        if self.dispersion is not None:
            square = np.mean(self.dispersion**2 / (1 - self.kappa_ext))
            mean["dispersion"] = np.sqrt(square * (1 - mean.get("kappa_ext", 0)))
        if self.modes is not None:
            # Power laws of different slopes do not add up to one, so each slope is a term.
            mean["slope"], term = np.unique(self["slope"], return_inverse=True)
            mean["multipole"] = np.zeros((mean["slope"].size, self.modes.shapes))
            np.add.at(mean["multipole"], term, self["multipole"] / len(self))
        return mean

    def _if_any(self, key: str) -> Floats:
        return self[key] if key in self.posterior else self.kappa[:, :0]

    def _notes(self) -> list[str]:
        """Where a filter, a limit or a poor fit shapes the result."""
        settings, notes = (
            self.lens.model,
            [*(self.arcs.notes() if self.arcs else ()), *self.filters],
        )
        if self.lens.cutout and settings.arcs and self.modes is None and not self.ranking:
            notes.append("The uniform prior does not fit the arcs; freeform filter can use them.")
        if self.joined > 1:
            notes.append(
                f"These models are from a joint run: H0 is that of all {self.joined} lenses."
            )
        if self.filters and 1 < len(self) < _ENOUGH_MODELS:
            notes.append(f"{len(self)} models give only rough intervals; draw more with --models.")
        if self.H0 is not None:
            notes += pile_notes(self.H0, settings.H0, "the lens")
        if any(
            _piles_up(np.abs(part), settings.shear)
            for part in np.dot(settings.shear_axes, self.shear.T)
        ):
            notes.append(f"The models pile up at the shear limit, {settings.shear:g}.")
        if self.modes is not None:
            notes += self._prior_notes()
        piled = [
            f"theta_E = {limit:g} for {label}"
            for body, label, theta_E in zip(
                self.lens.perturbers,
                self.lens.perturber_labels,
                self.perturber_theta_E.T,
                strict=True,
            )
            for limit in body.theta_E
            if _piles_up(theta_E, limit)
        ]
        notes += [
            f"The models pile up at {place}: its limit, not the lens, sets its mass."
            for place in piled[:_MOST_PILES]
        ]
        if len(piled) > _MOST_PILES:
            notes.append(f"They pile up at {len(piled) - _MOST_PILES} more limits on perturbers.")
        for delay, days in zip(self.lens.all_delays, np.median(self.delays, axis=0), strict=True):
            if (miss := delay.sigmas_from(days)) > _NOTABLE_SIGMAS:
                notes.append(
                    f"The models give {days:.4g} days from {delay.from_} to {delay.to}, "
                    f"{miss:.1f} sigma from the measured {delay.days:g}."
                )
        return notes + self._dispersion_notes()

    def _dispersion_notes(self) -> list[str]:
        if self.dispersion is None:
            return []
        settings, notes = self.lens.model, []
        given, speed = Dispersion(self.lens), float(np.median(self.dispersion))
        if (miss := given.sigmas_from(speed)) > _NOTABLE_SIGMAS:
            notes.append(
                f"The models give a dispersion of {speed:.0f} km/s, {miss:.1f} sigma from the "
                f"measured {given.measured:g}."
            )
        # The models follow a precise measurement, however odd, so the strain shows in the slope.
        if self.modes is not None and settings.slope_sigma and len(self) > 1:
            slope = float(self["slope"].mean())
            if abs(slope - (settings.slope or 1)) > _ODD_SLOPE * settings.slope_sigma:
                notes.append(
                    f"With this dispersion the slope is {slope:.2f}, which is rare among lenses. "
                    "H0 rests on it, so check the kinematics block and kappa_ext."
                )
        return notes

    def _prior_notes(self) -> list[str]:
        settings, notes = self.lens.model, []
        if settings.slope != 1:
            notes.append(
                f"The prior's slope is {settings.slope:g} +- {settings.slope_sigma:g}, not "
                "isothermal. Unless it is set, a lens wider than a galaxy gets a group's."
            )
        if (multipoles := np.median(self["amplitude"][:, 1])) > _DISTURBED:
            eased = ", and a gradient limit of 90 degrees" * (settings.gradient == 90)
            notes.append(
                f"The lens is far from an ellipse: it needs multipoles of about {multipoles:.0%}"
                f"{eased}. Check the positions, and list any companion in perturbers."
            )
        return notes


def filter_note(kept: Flags, reason: str) -> str:
    return f"{kept.sum()} of {kept.size} models were kept: {reason}."


def pile_notes(H0: Floats, limits: tuple[float, float], data: str) -> list[str]:
    return [
        f"The models pile up at the limit H0 = {limit:g}: that limit, not {data}, sets the result."
        for limit in limits
        if _piles_up(H0, limit)
    ]


def _piles_up(values: Floats, limit: float) -> bool:
    """True for a flat distribution that ends at the limit, or a Gaussian cut within 1.6 sigma."""
    near = np.abs(values - limit) < values.std() / 4
    return bool(np.ptp(values) > 0 and near.sum() > max(0.03 * near.size, 4))
