"""Circles and gaze from a mask of the visible iris."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad.images import Grey


class Outline(NamedTuple):
    iris: Iris
    pupil: Iris
    # From the pupil's shape; NaN where a lid cuts the pupil.
    gaze: float


def outline_of(mask: Grey) -> Outline | None:
    """None if the mask shows no pupil."""
    seen = (mask > 127).astype(np.uint8)
    if not seen.any():
        return None
    hull = cv2.convexHull(cv2.findNonZero(seen))
    inside = cv2.fillConvexPoly(np.zeros_like(seen), hull, (1,))
    (x, y), r = cv2.minEnclosingCircle(hull)
    side = round(r / 8) + 1
    # Opening removes the slivers between the hull and a lid.
    gaps = cv2.morphologyEx(inside - seen, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    holes = cv2.findContours(gaps, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not holes:
        return None
    hole = max(holes, key=cv2.contourArea)
    (pupil_x, pupil_y), pupil_r = cv2.minEnclosingCircle(hole)
    if pupil_r > 0.8 * r or math.hypot(pupil_x - x, pupil_y - y) > 0.5 * r:
        return None
    columns, rows = np.asarray(hole[:, 0].T, np.int64)
    depth = cv2.distanceTransform(inside, cv2.DIST_L1, 3)[rows, columns]
    gaze = math.nan
    if depth.min() > 3:
        axes = cv2.fitEllipse(hole)[1]
        gaze, pupil_r = 1 - min(axes) / max(axes), sum(axes) / 4
    return Outline(Iris(x, y, r), Iris(pupil_x, pupil_y, pupil_r), gaze)
