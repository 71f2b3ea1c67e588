"""Eyes as the crops and float tensors that training and calibration feed a network."""

from collections.abc import Sequence

import numpy as np

from edgepad.crop import crop_into
from edgepad.images import Grey
from edgepad.model import Crop, Input
from edgepad.network import scaled_greys
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.convert import Tensor


def input_shape(spec: Input) -> tuple[int, int, int, int]:
    return 1, len(spec.mean), spec.height, spec.width


def crop_of(eye: EyeImage, crop: Crop, shape: Sequence[int]) -> Grey:
    """What a network whose input has this shape, ending in height and width, sees of the eye."""
    pixels = np.empty(shape[-2:], np.uint8)
    crop_into(pixels, eye.pixels, eye.iris, crop)
    return pixels


def to_tensor(crops: Sequence[Grey], spec: Input, layout: str = "NCHW") -> Tensor:
    batch = np.stack(crops)
    planes = [table[batch] for table in scaled_greys(spec)]
    return np.stack(planes, axis=1 if layout == "NCHW" else 3)
