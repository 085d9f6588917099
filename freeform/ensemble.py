"""The result: models that fit a lens."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from freeform.arrays import Floats
from freeform.constraints import Rows
from freeform.lens import Lens
from freeform.mass import Grid


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Each quantity has one entry per model; `posterior` has the same, shaped (chain, draw, ...).

    `lens.model` holds every setting as used, and `priors` the user's own rows.
    """

    lens: Lens
    posterior: Mapping[str, Floats]
    ess_min: float
    rhat_max: float
    converged: bool
    priors: tuple[Rows, ...] = ()

    def __len__(self) -> int:
        return len(self.kappa)

    def __repr__(self) -> str:
        state = "" if self.converged else ", NOT CONVERGED"
        return f"<Ensemble of {len(self)} models of {self.lens.name}{state}>"

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.lens.model)

    @property
    def kappa(self) -> Floats:
        """(model, tile), for the first source."""
        return _per_model(self.posterior["kappa"])

    @property
    def shear(self) -> Floats:
        """(model, 2): gamma1 and gamma2, for the first source."""
        return _per_model(self.posterior["shear"])

    @property
    def source(self) -> Floats:
        """(model, source, 2): x and y in arcsec."""
        return _per_model(self.posterior["source"])

    @property
    def H0(self) -> Floats | None:
        """In km/s/Mpc. None if no delay measures it and it is not fixed."""
        return _per_model(self.posterior["H0"]) if "H0" in self.posterior else None

    @property
    def delays(self) -> Floats:
        """(model, delay): the models' values of `lens.all_delays`, in days."""
        return self._if_any("delay")

    @property
    def perturber_theta_E(self) -> Floats:
        """(model, perturber), in arcsec."""
        return self._if_any("perturber_theta_E")

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as plain data. Intervals are 16th to 84th percentiles."""
        settings = self.lens.model
        return {
            "name": self.lens.name,
            "H0": None if self.H0 is None else _interval(self.H0),
            "H0_measured": self.H0 is not None and not settings.H0_is_fixed,
            "shear": [_interval(component) for component in self.shear.T],
            "perturber_theta_E": [_interval(body) for body in self.perturber_theta_E.T],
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

    def _if_any(self, key: str) -> Floats:
        return _per_model(self.posterior[key]) if key in self.posterior else self.kappa[:, :0]

    def _notes(self) -> list[str]:
        """Where a limit, or a poor fit, shapes the result."""
        settings, notes = self.lens.model, []
        if self.H0 is not None:
            notes += [
                f"The models pile up at the limit H0 = {limit:g}, which therefore shapes H0."
                for limit in settings.H0
                if _piles_up(self.H0, limit)
            ]
        if any(_piles_up(np.abs(part), settings.shear) for part in self.shear.T):
            notes.append(f"The models pile up at the shear limit, {settings.shear:g}.")
        for place, body in enumerate(self.lens.perturbers):
            label = self.lens.perturber_labels[place]
            notes += [
                f"The models pile up at theta_E = {limit:g} for {label}: "
                "its limit, not the lens, sets its mass."
                for limit in body.theta_E
                if _piles_up(self.perturber_theta_E[:, place], limit)
            ]
        for delay, days in zip(self.lens.all_delays, np.median(self.delays, axis=0), strict=True):
            if (miss := delay.sigmas_from(days)) > 2.5:
                notes.append(
                    f"The models give {days:.4g} days from {delay.from_} to {delay.to}, "
                    f"{miss:.1f} sigma from the measured {delay.days:g}."
                )
        return notes


def _per_model(values: Floats) -> Floats:
    return values.reshape(-1, *values.shape[2:])


def _interval(values: Floats) -> dict[str, float]:
    low, median, high = np.percentile(values, [16, 50, 84]).tolist()
    return {"median": median, "low": low, "high": high}


def _piles_up(values: Floats, limit: float) -> bool:
    """True for a flat distribution that ends at the limit, or a Gaussian cut within 1.6 sigma."""
    near = np.abs(values - limit) < values.std() / 4
    return bool(np.ptp(values) > 0 and near.sum() > max(0.03 * near.size, 4))
