"""How well a lens's arcs were fitted."""

from typing import NamedTuple

FAINT = 20
_NOTABLE_STRETCH = 0.01


class ArcReport(NamedTuple):
    chi2: float
    """For each pixel."""
    pixels: int
    signal_to_noise: float
    """Of the arcs as a whole."""
    psf_error: float
    """How far the core of the given PSF is from the quasars', as a share of it."""
    excess: float
    """The variance of the residuals that bear on the mass, over the noise's. It widens errors."""
    stretch: float
    """The scale of the listed images over that of the frame's quasars, less 1."""
    fault: str = ""
    """Why the fit does not describe the image. If there is one, the models ignore the arcs."""

    def line(self) -> str:
        if self.fault:
            return "NOT FITTED; see the note"
        return (
            f"chi^2 {self.chi2:.2f} a pixel over {self.pixels:,}; signal "
            f"{self.signal_to_noise:.0f} times the noise; PSF corrected by {self.psf_error:.0%}"
        )

    def notes(self) -> list[str]:
        if self.fault:
            return [
                f"No model describes the image: {self.fault}. These models fit the point images "
                "alone. Look at the synthetic figure; check the frame's orientation, noise and "
                "PSF, mask any stray light, and list any companion in perturbers."
            ]
        notes = []
        if self.signal_to_noise < FAINT:
            notes.append("The fit finds almost no arcs, so the frame adds little to the points.")
        if abs(self.stretch) > _NOTABLE_STRETCH:
            notes.append(
                f"The frame was stretched by {self.stretch:+.1%} to match the listed images. H0 "
                "goes as the square of their scale, so check them against the pixel scale."
            )
        return notes
