"""Grey crops as the float tensors that training and calibration feed a network."""

from collections.abc import Sequence

import numpy as np

from edgepad.images import Grey
from edgepad.model import Input
from edgepad.network import scaled_greys
from edgepad_tools.packaging.convert import Tensor


def input_shape(spec: Input) -> tuple[int, int, int, int]:
    return 1, len(spec.mean), spec.height, spec.width


def to_tensor(crops: Sequence[Grey], spec: Input, layout: str = "NCHW") -> Tensor:
    batch = np.stack(crops)
    planes = [table[batch] for table in scaled_greys(spec)]
    return np.stack(planes, axis=1 if layout == "NCHW" else 3)
