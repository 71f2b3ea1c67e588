"""Quality gates, modelled on ISO/IEC 29794-6."""

import cv2
import numpy as np

from edgepad.crop import box_into
from edgepad.decision import Iris, Reason
from edgepad.images import Grey
from edgepad.locator import Location
from edgepad.model import Gates

_SHARPNESS_SIDE = 96


def first_fault(
    gates: Gates, pixels: Grey, location: Location, brightness: float, view: list[float]
) -> Reason | None:
    """The first gate that fails, in the order in which a person would mend them.

    Each test is written so that a NaN fails it.
    """
    x, y, r = iris = location.iris
    height, width = pixels.shape
    if not r >= gates.min_radius:
        return Reason.TOO_SMALL
    if not min(x, y, width - x, height - y) >= gates.min_in_frame * r:
        return Reason.OFF_FRAME
    if not brightness >= gates.min_brightness:
        return Reason.TOO_DARK
    if not brightness <= gates.max_brightness:
        return Reason.TOO_BRIGHT
    if not location.lids.usable_area >= gates.min_usable_area:
        return Reason.OCCLUDED
    if not view:
        return None if sharpness(pixels, iris) >= gates.min_sharpness else Reason.BLURRED
    # Learnt estimates, where the model has them: noise cannot pass for sharpness with these.
    if not view[0] <= gates.max_blur:
        return Reason.BLURRED
    return None if view[1] <= gates.max_noise else Reason.NOISY


def sharpness(pixels: Grey, iris: Iris) -> float:
    """Deviation of the Laplacian over the iris, as a share of the deviation of its greys."""
    box = np.empty((_SHARPNESS_SIDE, _SHARPNESS_SIDE), np.uint8)
    box_into(box, pixels, *iris)
    edges = cv2.meanStdDev(cv2.Laplacian(box, cv2.CV_16S))[1].item()
    return edges / (cv2.meanStdDev(box)[1].item() + 1)
