"""Quality gates, modelled on ISO/IEC 29794-6."""

import struct
from typing import NamedTuple

import cv2
import numpy as np

from edgepad.classifier import View
from edgepad.crop import box_into, sample_into
from edgepad.decision import Iris, Reason
from edgepad.images import Grey
from edgepad.location import Location
from edgepad.model import Gates

# A poor picture raises the score of a living eye too, so none under this accuses one.
LEAST_ACCUSING_SCORE = 0.75
_SHARPNESS_SIDE = 96
# Tones are read from this many samples a side, which reach just past the iris.
_SAMPLES, _REACH = 32, 1.1
_BLACK, _WHITE = round(0.01 * _SAMPLES**2), round(0.9 * _SAMPLES**2)
_MIDDLE = np.s_[7:25, 7:25]
_CLIPPED_GREY = 250
# The samples' rows and columns as bytes, in which flat ones are found faster than by numpy.
_LINES = struct.Struct(f"{_SAMPLES}s" * 2 * _SAMPLES)
_FLAT_LINES = frozenset(bytes([grey]) * _SAMPLES for grey in range(256))
# Some cameras blank the outermost lines of every frame, which is no tear.
_BLANKED_LINES = 2


class Quality(NamedTuple):
    """What the gates of the same names measure."""

    radius: float
    in_frame: float
    brightness: float
    clipped: float
    haze: float
    usable_area: float
    gaze: float
    tilt: float
    paint: float
    blur: float
    noise: float
    sharpness: float
    is_torn: bool
    is_settled: bool


def measure(pixels: Grey, eye: Location, brightness: float, view: View | None) -> Quality:
    """`view` is the classifier's own estimate, where it has one: noise can't fool that."""
    x, y, r = iris = eye.iris
    height, width = pixels.shape
    samples = np.empty((_SAMPLES, _SAMPLES), np.uint8)
    sample_into(samples, pixels, x, y, _REACH * r)
    greys = samples.flatten()
    greys.sort(kind="stable")
    white, middle = int(greys[_WHITE]), samples[_MIDDLE]
    clipped = np.count_nonzero(middle >= _CLIPPED_GREY) if white >= _CLIPPED_GREY else 0
    return Quality(
        r,
        min(x, y, width - x, height - y) / r,
        brightness,
        int(clipped) / middle.size,
        int(greys[_BLACK]) / (white or 1),
        eye.lids.usable_area,
        eye.gaze,
        eye.tilt,
        eye.paint,
        view.blur if view else 0.0,
        view.noise if view else 0.0,
        np.inf if view else sharpness(pixels, iris),
        _is_torn(pixels, iris, samples),
        eye.settled,
    )


def faults_of(quality: Quality, gates: Gates) -> list[Reason]:
    """Every gate that fails, in the order in which a person would mend them.

    Each test is written so that a NaN fails it.
    """
    passed = (
        (Reason.TOO_DARK, quality.brightness >= gates.min_brightness),
        (Reason.TOO_SMALL, quality.radius >= gates.min_radius),
        (Reason.OFF_FRAME, quality.in_frame >= gates.min_in_frame),
        (Reason.MASKED, quality.paint <= gates.max_paint),
        (Reason.TORN, not quality.is_torn),
        (Reason.TOO_BRIGHT, quality.brightness <= gates.max_brightness),
        (Reason.TOO_BRIGHT, quality.clipped <= gates.max_clipped),
        (Reason.ROTATED, quality.tilt <= gates.max_tilt),
        (Reason.OCCLUDED, quality.usable_area >= gates.min_usable_area),
        (Reason.OFF_ANGLE, quality.gaze <= gates.max_gaze),
        (Reason.HAZY, quality.haze <= gates.max_haze),
        (Reason.BLURRED, quality.blur <= gates.max_blur),
        (Reason.BLURRED, quality.sharpness >= gates.min_sharpness),
        (Reason.NOISY, quality.noise <= gates.max_noise),
        (Reason.NO_IRIS, quality.is_settled),
    )
    return [reason for reason, is_passed in passed if not is_passed]


def is_unlit(pixels: Grey, gates: Gates) -> bool:
    """Too dark throughout to show an eye. A blank frame is not: no camera gives one."""
    samples = cv2.resize(pixels, (_SAMPLES, _SAMPLES), interpolation=cv2.INTER_NEAREST)
    return cv2.mean(samples)[0] < gates.min_brightness and bool(samples.any())


def sharpness(pixels: Grey, iris: Iris) -> float:
    """Deviation of the Laplacian over the iris, as a share of the deviation of its greys."""
    box = np.empty((_SHARPNESS_SIDE, _SHARPNESS_SIDE), np.uint8)
    box_into(box, pixels, *iris)
    edges = cv2.meanStdDev(cv2.Laplacian(box, cv2.CV_16S))[1].item()
    return edges / (cv2.meanStdDev(box)[1].item() + 1)


def _is_torn(pixels: Grey, iris: Iris, samples: Grey) -> bool:
    """Whether a band of one grey crosses the iris. Unlike glare, it ends in a straight line."""
    if _FLAT_LINES.isdisjoint(_LINES.unpack(samples.tobytes() + samples.tobytes("F"))):
        return False
    inside = pixels[_BLANKED_LINES:-_BLANKED_LINES, _BLANKED_LINES:-_BLANKED_LINES]
    x, y = round(iris.x) - _BLANKED_LINES, round(iris.y) - _BLANKED_LINES
    reach = round(_REACH * iris.r)
    box = inside[max(y - reach, 0) : max(y + reach, 0), max(x - reach, 0) : max(x + reach, 0)]
    for lines in (box, box.T) if box.size else ():
        flat = (lines == lines[:, :1]).all(1)
        edges = np.flatnonzero(flat[1:] != flat[:-1])
        if ((lines[edges] != lines[edges + 1]).mean(1) > 0.4).any():
            return True
    return False
