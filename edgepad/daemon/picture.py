"""The picture on the installer's page."""

from collections.abc import Sequence

import cv2

from edgepad.decision import Decision, Verdict
from edgepad.frame import Frame
from edgepad.images import read_pictures

_HEIGHT = 480
_MAX_WIDTH = 1280
_BGR = {
    Verdict.LIVE: (128, 222, 74),
    Verdict.SPOOF: (113, 113, 248),
    Verdict.UNDECIDED: (36, 191, 251),
}


def draw(eyes: Sequence[tuple[Frame, Decision]]) -> bytes:
    """A JPEG of the eyes side by side, each with its iris circled in its verdict's colour."""
    panels = []
    for frame, decision in eyes[:2]:
        grey = next(read_pictures(frame.image, frame.bit_depth)).pixels
        scale = _HEIGHT / grey.shape[0]
        width = min(max(round(grey.shape[1] * scale), 1), _MAX_WIDTH)
        panel = cv2.cvtColor(cv2.resize(grey, (width, _HEIGHT)), cv2.COLOR_GRAY2BGR)
        if decision.iris:
            x, y, radius = (round(value * scale) for value in decision.iris)
            cv2.circle(panel, (x, y), max(radius, 1), _BGR[decision.verdict], 2, cv2.LINE_AA)
        panels.append(panel)
    return cv2.imencode(".jpg", cv2.hconcat(panels), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
