"""The one crop and resize that training, calibration and run time share."""

import math

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.model import Crop

# Bilinear sampling skips pixels past a factor of 2. Up to this factor that is wanted: print
# dots alias into texture that a small input still shows. Past it, blocks are averaged first.
_MAX_SAMPLING_STEP = 4
_MAX_GAIN = 6.0


def crop_into(target: Grey, pixels: Grey, iris: Iris, spec: Crop) -> float:
    """Fill `target` with the classifier's view; return the mean grey that its middle had."""
    if spec.resize == "pillow":
        target[:] = _pillow_crop(pixels, iris, spec, target.shape)
    elif spec.region == "frame":
        shrink_into(target, pixels)
    else:
        box_into(target, pixels, iris.x, iris.y, spec.radii * iris.r + spec.extra_pixels)
    height, width = target.shape
    # The middle is iris and pupil, not skin.
    middle = target[height // 5 : height - height // 5, width // 5 : width - width // 5]
    brightness = cv2.mean(middle)[0]
    if spec.level:
        cv2.convertScaleAbs(target, target, spec.level / max(brightness, spec.level / _MAX_GAIN))
    return brightness


def box_into(target: Grey, pixels: Grey, x: float, y: float, reach: float) -> None:
    """Resize the square that reaches `reach` each way from (x, y). Edge pixels fill any gap."""
    height, width = pixels.shape
    side = max(round(2 * reach), 1)
    left = min(max(round(x - reach), 1 - side), width - 1)
    top = min(max(round(y - reach), 1 - side), height - 1)
    right, bottom = left + side, top + side
    inside = pixels[max(top, 0) : bottom, max(left, 0) : right]
    if inside.shape != (side, side):
        gaps = max(-top, 0), max(bottom - height, 0), max(-left, 0), max(right - width, 0)
        inside = cv2.copyMakeBorder(inside, *gaps, cv2.BORDER_REPLICATE)  # type: ignore[assignment]
    shrink_into(target, inside)


def shrink_into(target: Grey, pixels: Grey) -> None:
    height, width = target.shape
    while pixels.shape[0] > _MAX_SAMPLING_STEP * height and pixels.shape[1] > 1:
        even = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
    cv2.resize(pixels, (width, height), target, interpolation=cv2.INTER_LINEAR)


def _pillow_crop(pixels: Grey, iris: Iris, spec: Crop, shape: tuple[int, ...]) -> Grey:
    from PIL import Image

    image = Image.fromarray(pixels)
    if spec.region == "iris":
        x, y = int(iris.x), int(iris.y)
        reach = math.ceil(spec.radii * int(iris.r)) + spec.extra_pixels
        image = image.crop((x - reach, y - reach, x + reach, y + reach))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
