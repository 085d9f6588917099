"""Distances in a flat universe of matter and a cosmological constant."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

_ARCSEC = math.pi / 648_000
_MPC_IN_KM = 3.0856775814913673e19
_LIGHT_KM_S = 299_792.458
_SUN_GM_KM3_S2 = 1.3271244e11
_DAY_IN_S = 86_400

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def comoving_distance(z: float, Om: Any) -> Any:
    """In units of c / H0; one for each Om, if that is an array."""
    # The integrand is smooth in ln(1 + z), out to any redshift.
    span = math.log1p(z)
    stretch = np.exp(span * (_NODES + 1) / 2)
    Om = np.expand_dims(Om, -1)
    rate = np.sqrt(Om * stretch**3 + 1 - Om)
    return span / 2 * np.sum(_WEIGHTS * stretch / rate, axis=-1)


@dataclass(frozen=True)
class Distances:
    """What the geometry of one lens and one source contributes; H0 is left as a factor.

    If Om is an array, so is each quantity.
    """

    z_lens: float
    z_source: float
    Om: Any

    @property
    def efficiency(self) -> Any:
        """D_ls / D_s, to which kappa and shear are proportional."""
        return 1 - self._to_lens / comoving_distance(self.z_source, self.Om)

    @property
    def delay_scale(self) -> Any:
        """A delay in days is this times the Fermat potential's difference in arcsec^2, over H0."""
        return self._to_lens / self.efficiency * _ARCSEC**2 * _MPC_IN_KM / _DAY_IN_S

    @property
    def delay_distance(self) -> Any:
        """The time-delay distance, (1 + z_l) D_l D_s / D_ls, in Mpc is this over H0."""
        return self._to_lens / self.efficiency * _LIGHT_KM_S

    def strength_at(self, z_source: float) -> Any:
        """How many times stronger the lens is for a source at another redshift."""
        return Distances(self.z_lens, z_source, self.Om).efficiency / self.efficiency

    @property
    def mass_scale(self) -> Any:
        """A mass in solar masses is this times kappa times an area in arcsec^2, over H0."""
        lens_km = self._to_lens / (1 + self.z_lens) * _LIGHT_KM_S * _MPC_IN_KM
        per_km = _LIGHT_KM_S**2 / (4 * math.pi * _SUN_GM_KM3_S2)
        return per_km * lens_km / self.efficiency * _ARCSEC**2

    @property
    def speed_scale(self) -> Any:
        """An isothermal sphere has sigma^2, in (km/s)^2, of this times theta_E / (4 pi)."""
        return _LIGHT_KM_S**2 * _ARCSEC / self.efficiency

    @property
    def _to_lens(self) -> Any:
        return comoving_distance(self.z_lens, self.Om)
