"""What a network's file does not say: its crop, its scaling and how to read its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgepad.errors import EdgepadError
from edgepad.model import Crop, Input, Score

# Channels, height, width.
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Convention:
    # The name of each output, in order.
    classes: Sequence[str]
    score: Literal["softmax", "sigmoid", "linear"]
    mean: Sequence[float]
    std: Sequence[float]
    crop: Crop
    # The outputs that `linear` maps to 0 and 1.
    score_range: Sequence[float] = (0.0, 1.0)
    threshold: float = 0.5

    @property
    def model_classes(self) -> tuple[str, ...]:
        """A lone output implies the other class."""
        if len(self.classes) > 1:
            return tuple(self.classes)
        return ("live", "spoof" if self.classes[0] == "live" else self.classes[0])

    @property
    def rule(self) -> Score:
        """`sigmoid` and `linear` read the one attack output, or else invert the live one."""
        if self.score == "softmax":
            return Score("softmax")
        attacks = [index for index, name in enumerate(self.classes) if name != "live"]
        index, sign = (attacks[0], 1) if len(attacks) == 1 else (self.classes.index("live"), -1)
        if self.score == "sigmoid":
            return Score("sigmoid", index, sign)
        zero, one = self.score_range[::sign]
        return Score("linear", index, 1 / (one - zero), -zero / (one - zero))

    def input(self, channels: int, height: int, width: int) -> Input:
        if {len(self.mean), len(self.std)} - {1, channels}:
            raise EdgepadError(
                f"the network takes {channels} channel(s); give --mean and --std one value, "
                "or one for each channel"
            )
        mean, std = (tuple(np.resize(v, channels).tolist()) for v in (self.mean, self.std))
        return Input(width, height, mean, std)

    def check(self) -> None:
        if len(set(self.classes)) < len(self.classes) or "live" not in self.model_classes:
            raise EdgepadError("--classes must name each output once, and one of them 'live'")
        if self.score == "softmax" and len(self.classes) == 1:
            raise EdgepadError("softmax needs two outputs or more; use --score sigmoid or linear")
        if not self.score_range[0] < self.score_range[1]:
            raise EdgepadError("--score-range must rise; give the lower output first")
        if not 0 < self.threshold < 1:
            raise EdgepadError(f"--threshold is {self.threshold}; give a value between 0 and 1")
        if min(self.std) <= 0:
            raise EdgepadError("--std must be above 0; give 1 to leave the pixels unscaled")
        try:
            msgspec.convert(msgspec.to_builtins(self.crop), Crop)
        except msgspec.ValidationError as error:
            raise EdgepadError(f"the crop is out of range ({error}); change that option") from None

    def check_outputs(self, outputs: NDArray[np.float32]) -> None:
        """Refuse a rule that does not fit what the network gives; a row for each trial input."""
        if outputs.shape[1] != len(self.classes):
            raise EdgepadError(
                f"the network has {outputs.shape[1]} output(s) and --classes names "
                f"{len(self.classes)}; name each output, in order"
            )
        if not np.isfinite(outputs).all():
            raise EdgepadError("the network gives values that are not finite; check --mean, --std")
        in_unit_range = outputs.min() >= 0 and outputs.max() <= 1.001
        sums_to_one = len(self.classes) > 1 and np.allclose(outputs.sum(1), 1, atol=0.01)
        if self.score != "linear" and in_unit_range and sums_to_one:
            raise EdgepadError("the network already gives probabilities; use --score linear")
        if self.score == "linear" and tuple(self.score_range) == (0, 1) and not in_unit_range:
            raise EdgepadError(
                "the network's outputs are not probabilities; use --score softmax or sigmoid, "
                "or give --score-range"
            )


# Both use ImageNet's red-channel constants for all three channels.
_DNETPAD = Convention(
    classes=("live", "spoof"),
    score="linear",
    score_range=(-15.0, 20.0),
    mean=(0.485 * 255,),
    std=(0.229 * 255,),
    crop=Crop("iris", 1.0, 5, "pillow"),
)
PRESETS = {
    "dnetpad": _DNETPAD,
    "livdet": replace(_DNETPAD, score="sigmoid", crop=Crop("iris", 1.0, 16, "pillow")),
}
