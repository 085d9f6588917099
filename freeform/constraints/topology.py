"""What any lens demands of a full set of images.

Linear rows cannot say this: a tile model meets wrong parities by making images that nobody saw.
"""

from freeform.constraints.equations import image_labels
from freeform.lens import Lens


def parity_conflict(lens: Lens) -> list[str]:
    """The statements that cannot all be true of the first source that has such; else nothing."""
    if lens.model.missing_images:
        return []
    for index, source in enumerate(lens.sources):
        names, parities = image_labels(lens, index), [image.parity for image in source.images]
        # One to spare allows for a naked cusp, or a quad with one image hidden.
        if abs(parities.count("min") - parities.count("saddle")) > 1:
            listed = ", ".join(f"{n} ({parity})" for n, parity in zip(names, parities, strict=True))
            return [f"the parity of images {listed}", "minima and saddles come in equal numbers"]
        if lens.model.arrival_order and "min" in parities and parities[0] != "min":
            return [
                f"the parity of image {names[0]} ({parities[0]})",
                f"the order of the images, with {names[0]} first",
                "the first image to arrive is always a minimum",
            ]
    return []
