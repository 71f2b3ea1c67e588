"""The crops on which an imported network is quantized, and then checked."""

from pathlib import Path

from edgepad.model import Crop
from edgepad_tools.examples import Examples
from edgepad_tools.eyes import open_locator
from edgepad_tools.labelled import read_labelled
from edgepad_tools.packaging.convention import Shape
from edgepad_tools.packaging.quantize import Calibration
from edgepad_tools.packaging.tensors import crop_of
from edgepad_tools.splits import split_by_person

_RANGE_FRAMES, _HELD_OUT_FRAMES = 64, 200


def calibration_crops(data: Path, crop: Crop, shape: Shape) -> Calibration:
    """Live frames and attacks in turn, from `train` for the ranges and from `val` for the check."""
    splits, locator = split_by_person(read_labelled(data)), open_locator()
    ranges, held_out = (Examples(splits[name], locator, seed=0) for name in ("train", "val"))
    return Calibration(
        [crop_of(ranges[index].eye, crop, shape) for index in range(_RANGE_FRAMES)],
        [crop_of(held_out[index].eye, crop, shape) for index in range(_HELD_OUT_FRAMES)],
    )
