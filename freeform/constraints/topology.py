"""What any lens demands of a full set of images.

Linear rows cannot say this: a tile model meets wrong parities by making images that nobody saw.
"""

import numpy as np

from freeform.constraints.equations import image_labels
from freeform.lens import Lens
from freeform.ordering.draws import PARITIES
from freeform.ordering.topology import is_countable


def parity_conflict(lens: Lens) -> list[str]:
    """The statements that cannot all be true of the first source that has such; else nothing."""
    if lens.model.missing_images:
        return []
    for index, source in enumerate(lens.sources):
        names, parities = image_labels(lens, index), [image.parity for image in source.images]
        described = ", ".join(map("{} ({})".format, names, parities, strict=True))
        listed = f"the parity of images {described}"
        if not is_countable(np.array([PARITIES.index(parity) for parity in parities])):
            return [listed, "a lens makes as many minima as saddles, or one more"]
        if lens.model.arrival_order:
            in_order = f"{listed}, in that order of arrival"
            if parities[0] != "min":
                return [in_order, "the first image to arrive is always a minimum"]
            if "max" in parities[: parities.index("saddle")]:
                return [in_order, "a maximum always arrives after a saddle"]
    return []
