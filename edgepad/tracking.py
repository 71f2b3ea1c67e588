"""Spares the locator in a stream, while the eye or the empty scene is still the same."""

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.locator import Location
from edgepad.pipeline import Pipeline, Sighting

# However alike the frames are, the locator looks again after this many.
MAX_TRACKED_FRAMES = 15
# Mean grey difference up to which a crop shows the same eye, and a glance the same scene.
_SAME_EYE = 9.0
_SAME_SCENE = 3.0
_GLANCE = 24, 18


class Tracker:
    """The classifier and the gates still see every frame that has an eye in it."""

    def __init__(self) -> None:
        self._frames_left = 0
        self._located: Sighting | None = None
        self._iris = Iris(0, 0, 0)
        # What the locator last saw: the crop of its iris, or a glance at a scene without one.
        self._anchor: cv2.typing.MatLike = np.zeros((0, 0), np.uint8)

    def look(self, pipeline: Pipeline, pixels: Grey, latency: dict[str, float]) -> Sighting | None:
        frames_left, self._frames_left = self._frames_left, 0
        located = self._located
        if frames_left and located is None:
            if self._is_like(_glance(pixels), _SAME_SCENE):
                self._frames_left = frames_left - 1
                return None
        elif frames_left and located and located.reading.view:
            presence, _, pupil, lids = located.location
            location = Location(presence, self._iris, pupil, lids)
            sighting = pipeline.look_at(pixels, location, latency)
            if self._is_like(pipeline.classifier.pixels, _SAME_EYE):
                self._frames_left = frames_left - 1
                self._follow(sighting.reading.view, located.reading.view)
                return sighting

        self._located = found = pipeline.look(pixels, latency)
        if found:
            self._iris, self._anchor = found.location.iris, pipeline.classifier.pixels.copy()
        else:
            self._anchor = _glance(pixels)
        self._frames_left = MAX_TRACKED_FRAMES
        return found

    def _is_like(self, picture: cv2.typing.MatLike, limit: float) -> bool:
        return cv2.norm(picture, self._anchor, cv2.NORM_L1) <= limit * picture.size

    def _follow(self, view: list[float], anchor_view: list[float]) -> None:
        """Move the circle by as much as the iris has slid within the crop."""
        x, y, r = self._iris
        self._iris = Iris(x + r * (view[2] - anchor_view[2]), y + r * (view[3] - anchor_view[3]), r)


def _glance(pixels: Grey) -> cv2.typing.MatLike:
    return cv2.resize(pixels, _GLANCE, interpolation=cv2.INTER_NEAREST)
