"""The picture on the installer's page."""

import math
import threading
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from typing import NamedTuple

import cv2
import numpy as np

from edgepad.decision import Decision, Judgement, Verdict
from edgepad.frame import Frame
from edgepad.images import Grey, read_pictures

_WIDTH, _HEIGHT = 640, 480
_BADGE, _FONT = 18, cv2.FONT_HERSHEY_SIMPLEX
_BGR = {
    Verdict.LIVE: (128, 222, 74),
    Verdict.SPOOF: (113, 113, 248),
    Verdict.UNDECIDED: (36, 191, 251),
}


class Shot(NamedTuple):
    frame: Frame | None
    decision: Decision


def eyes_of(decision: Decision) -> tuple[Judgement, ...]:
    """A frame with no eye has one entry, which says why."""
    unlocated = Judgement(decision.verdict, decision.score, decision.attack, decision.reason)
    return decision.eyes or (unlocated,)


class Picture:
    """Every image of a capture in a grid, with each iris circled in its verdict's colour."""

    def __init__(self, shots: Sequence[Shot]) -> None:
        self._shots = shots
        self._drawing = threading.Lock()
        self._jpeg = b""

    def jpeg(self) -> bytes:
        """Drawn once, however many pages ask."""
        with self._drawing:
            self._jpeg = self._jpeg or self._draw()
        return self._jpeg

    def _draw(self) -> bytes:
        columns = math.ceil(math.sqrt(len(self._shots)))
        rows = math.ceil(len(self._shots) / columns)
        width, height = _WIDTH // columns, _HEIGHT // columns
        sheet = np.zeros((rows * height, columns * width, 3), np.uint8)
        several = sum(len(eyes_of(shot.decision)) for shot in self._shots) > 1
        numbers = map(str, count(1)) if several else repeat("")
        for index, (frame, decision) in enumerate(self._shots):
            row, column = divmod(index, columns)
            if frame is not None:
                cell = sheet[row * height :, column * width :][:height, :width]
                grey = next(read_pictures(frame.image, frame.bit_depth)).pixels
                _draw_into(cell, grey, decision, numbers)
        return cv2.imencode(".jpg", sheet, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _draw_into(cell: Grey, grey: Grey, decision: Decision, numbers: Iterator[str]) -> None:
    scale = min(cell.shape[0] / grey.shape[0], cell.shape[1] / grey.shape[1])
    height, width = (max(round(side * scale), 1) for side in grey.shape)
    panel = cv2.cvtColor(cv2.resize(grey, (width, height)), cv2.COLOR_GRAY2BGR)
    for eye in eyes_of(decision):
        colour, badge = _BGR[eye.verdict], (_BADGE, _BADGE)
        if eye.iris:
            x, y, radius = (round(value * scale) for value in eye.iris)
            cv2.circle(panel, (x, y), max(radius, 1), colour, 2, cv2.LINE_AA)
            badge = max(x - radius, _BADGE), max(y - radius, _BADGE)
        if number := next(numbers):
            (across, up), _ = cv2.getTextSize(number, _FONT, 0.9, 2)
            corner = badge[0] - across // 2, badge[1] + up // 2
            cv2.circle(panel, badge, _BADGE, colour, cv2.FILLED, cv2.LINE_AA)
            cv2.putText(panel, number, corner, _FONT, 0.9, (0, 0, 0), 2, cv2.LINE_AA)
    top, left = (cell.shape[0] - height) // 2, (cell.shape[1] - width) // 2
    cell[top : top + height, left : left + width] = panel
