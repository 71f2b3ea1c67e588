"""How a camera is mounted: what makes its frames upright, and its circles its own again."""

from dataclasses import dataclass
from typing import Literal, cast

import cv2
import numpy as np

from edgepad.decision import Iris, Judgement
from edgepad.errors import ImageError
from edgepad.images import Grey, Picture

ROTATIONS = (0, 90, 180, 270)
FLIPS = ("horizontal", "vertical")

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True, kw_only=True)
class Mounting:
    """The first three are applied in their order here. Raises `ValueError` for a bad setting."""

    # Left, top, width and height, in the camera's own pixels.
    region: tuple[int, int, int, int] | None = None
    # Degrees, clockwise.
    rotate: int = 0
    flip: Literal["horizontal", "vertical"] | None = None
    # The sensor is near-infrared, yet its channels differ, as behind a colour filter array.
    tinted: bool = False

    def __post_init__(self) -> None:
        if self.rotate not in ROTATIONS:
            raise ValueError(f"rotate is {self.rotate!r}; set it to 0, 90, 180 or 270")
        if self.flip not in (None, *FLIPS):
            raise ValueError(f"flip is {self.flip!r}; set it to {' or '.join(FLIPS)}")
        if (box := self.region) and (len(box) != 4 or min(box) < 0 or 0 in box[2:]):
            raise ValueError(f"region is {box}; give left and top from 0, width and height from 1")

    @property
    def is_plain(self) -> bool:
        return not (self.region or self.rotate or self.flip or self.tinted)

    def upright(self, picture: Picture) -> Picture:
        """Raises `ImageError` if the frame does not hold the region."""
        left, top, width, height = self._box(picture.pixels)
        pixels = picture.pixels[top : top + height, left : left + width]
        if self.rotate:
            pixels = cast(Grey, cv2.rotate(pixels, _TURNS[self.rotate]))
        if self.flip:
            pixels = cast(Grey, cv2.flip(pixels, int(self.flip == "horizontal")))
        return Picture(np.ascontiguousarray(pixels), picture.is_colour and not self.tinted)

    def to_upright(self, circle: Iris, own: Grey) -> Iris:
        """`own` is the frame as the camera gave it."""
        left, top, width, height = self._box(own)
        x, y = circle.x - left, circle.y - top
        for _ in range(self.rotate // 90):
            x, y, width, height = height - y, x, height, width
        return Iris(*self._flipped(x, y, width, height), circle.r)

    def to_camera(self, eye: Judgement, own: Grey) -> Judgement:
        iris, pupil = (c and self._undo(c, own) for c in (eye.iris, eye.pupil))
        return eye._replace(iris=iris, pupil=pupil)

    def _undo(self, circle: Iris, own: Grey) -> Iris:
        left, top, width, height = self._box(own)
        if self.rotate % 180:
            width, height = height, width
        x, y = self._flipped(circle.x, circle.y, width, height)
        for _ in range(self.rotate // 90):
            x, y, width, height = y, width - x, height, width
        return Iris(left + x, top + y, circle.r)

    def _flipped(self, x: float, y: float, width: int, height: int) -> tuple[float, float]:
        return (
            width - x if self.flip == "horizontal" else x,
            height - y if self.flip == "vertical" else y,
        )

    def _box(self, own: Grey) -> tuple[int, int, int, int]:
        rows, columns = own.shape
        left, top, width, height = self.region or (0, 0, columns, rows)
        if left + width > columns or top + height > rows:
            raise ImageError(
                f"the region reaches {left + width},{top + height} and the frame is only "
                f"{columns}x{rows}; give the region in the camera's own pixels, before rotate"
            )
        return left, top, width, height
