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
_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def crop_into(target: Grey, pixels: Grey, iris: Iris, spec: Crop) -> float:
    """Fill `target` with the classifier's view; return the mean grey that its middle had."""
    if spec.resize == "pillow":
        target[:] = _pillow_crop(pixels, iris, spec, target.shape)
    elif spec.region == "frame":
        _sample(target, pixels, 0, 0, pixels.shape[1], pixels.shape[0])
    else:
        box_into(target, pixels, iris.x, iris.y, spec.radii * iris.r + spec.extra_pixels)
    height, width = target.shape
    # The middle is iris and pupil, not skin.
    middle = target[height // 5 : height - height // 5, width // 5 : width - width // 5]
    brightness = cv2.mean(middle)[0]
    # Never darkened: a glint that is short of white is the mark of a print.
    if spec.level and brightness < spec.level:
        cv2.convertScaleAbs(target, target, spec.level / max(brightness, spec.level / _MAX_GAIN))
    return brightness


def box_into(target: Grey, pixels: Grey, x: float, y: float, reach: float) -> None:
    """Resize the square that reaches `reach` each way from (x, y). Edge pixels fill any gap."""
    _sample(target, pixels, x - reach, y - reach, 2 * reach, 2 * reach)


def sample_into(target: Grey, pixels: Grey, x: float, y: float, reach: float) -> None:
    """As `box_into`, but it never averages, so an iris of any size costs the same."""
    _warp(target, pixels, x - reach, y - reach, 2 * reach, 2 * reach)


def _sample(
    target: Grey, pixels: cv2.typing.MatLike, left: float, top: float, width: float, height: float
) -> None:
    rows, columns = target.shape
    if min(width / columns, height / rows) > _MAX_SAMPLING_STEP:
        x, y = max(int(left), 0), max(int(top), 0)
        box = pixels[y : max(int(top + height) + 2, 0), x : max(int(left + width) + 2, 0)]
        if min(box.shape) > 1:
            even = box[: box.shape[0] & ~1, : box.shape[1] & ~1]
            half = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            _sample(target, half, (left - x) / 2, (top - y) / 2, width / 2, height / 2)
            return
    _warp(target, pixels, left, top, width, height)


def _warp(
    target: Grey, pixels: cv2.typing.MatLike, left: float, top: float, width: float, height: float
) -> None:
    rows, columns = target.shape
    across, down = width / columns, height / rows
    steps = across, 0.0, left + (across - 1) / 2, 0.0, down, top + (down - 1) / 2
    matrix = np.array(steps).reshape(2, 3)
    cv2.warpAffine(pixels, matrix, (columns, rows), target, _BILINEAR, cv2.BORDER_REPLICATE)


def _pillow_crop(pixels: Grey, iris: Iris, spec: Crop, shape: tuple[int, ...]) -> Grey:
    from PIL import Image

    image = Image.fromarray(pixels)
    if spec.region == "iris":
        x, y = int(iris.x), int(iris.y)
        reach = math.ceil(spec.radii * int(iris.r)) + spec.extra_pixels
        image = image.crop((x - reach, y - reach, x + reach, y + reach))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
