"""The lenses of the Time Delay Lens Modelling Challenge, as HST would see them."""
