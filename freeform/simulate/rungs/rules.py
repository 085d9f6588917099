"""What the challenge's rules tell every team."""

APERTURE, SEEING = (1.0, 1.0), 0.6
"""Of the dispersion, in arcsec."""
KAPPA_EXT_SIGMA = 0.025
