"""Agreement with GLASS (Coles, Read & Saha 2014; commit 15ea624). Run with -s for the figures."""

import numpy as np
import oracle
import pytest
from conftest import DATA

import freeform

# GLASS's H0 over 1,000 models: 16th percentile, median, 84th percentile, standard deviation.
GLASS = {
    "pg1115_rp8": (51.42, 54.76, 59.96, 4.16),
    "pg1115_rp10_sp5": (51.06, 53.50, 57.57, 3.43),
    "tdlmc119_rp8": (54.78, 63.21, 73.18, 8.82),
    "he1104_rp8_sym": (72.50, 80.70, 86.76, 6.91),
}


@pytest.mark.parametrize("case", GLASS)
def test_agrees_with_glass(case):
    ensemble = freeform.model(freeform.read(DATA / "glass" / f"{case}.yaml"), models=8000, seed=1)
    low, median, high, deviation = GLASS[case]
    ours = np.percentile(ensemble.H0, [16, 50, 84])
    shift, width = (ours[1] - median) / deviation, (ours[2] - ours[0]) / (high - low)
    miss = oracle.lens_equation_error(ensemble)
    print(f"\n{case}: H0 {ours.round(2)}, shift {shift:+.2f} sd, width {width:.2f}, {miss:.0e}''")
    assert ensemble.converged
    assert abs(shift) < 0.3
    assert width == pytest.approx(1, abs=0.2)
    assert ensemble.H0.std() == pytest.approx(deviation, rel=0.2)
    assert miss < 1e-9
