"""The crops on which an imported network is quantized, and then checked."""

from pathlib import Path

from edgepad_tools.examples import Examples
from edgepad_tools.eyes import open_locator
from edgepad_tools.labelled import read_labelled
from edgepad_tools.packaging.convention import Convention, Shape
from edgepad_tools.packaging.foreign import Calibration
from edgepad_tools.splits import split_by_person

_RANGE_FRAMES, _HELD_OUT_FRAMES = 64, 200


def calibration_crops(data: Path, convention: Convention, shape: Shape) -> Calibration:
    """Live frames and attacks in turn, from `train` for the ranges and from `val` for the check."""
    splits, locator = split_by_person(read_labelled(data)), open_locator()
    ranges, held_out = (Examples(splits[name], locator, seed=0) for name in ("train", "val"))
    return Calibration(
        [convention.view(ranges[index].eye, shape) for index in range(_RANGE_FRAMES)],
        [convention.view(held_out[index].eye, shape) for index in range(_HELD_OUT_FRAMES)],
    )
