"""Spares a stream the search for eyes, while no part of its scene has changed."""

from time import perf_counter

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.location import Location
from edgepad.locator import Locator

# However alike the frames are, the whole frame is searched again after this many.
MAX_TRACKED_FRAMES = 15
# The scene is compared by the mean of each patch. The smallest iris spans two, each way.
_PATCH, _SAMPLES_A_SIDE = 40, 8
# Greys by which any one patch may change.
_SAME_SCENE = 20


class Tracker:
    """The inspector, the classifier and the gates still see each eye in every frame."""

    def __init__(self) -> None:
        self._frames_left = 0
        self._eyes: list[Location] = []
        self._searched: cv2.typing.MatLike = np.zeros((0, 0), np.uint8)

    def find(self, locator: Locator, pixels: Grey, latency: dict[str, float]) -> list[Location]:
        # Cleared first, so that a fault forces a search.
        frames_left, self._frames_left = self._frames_left, 0
        scene = _patches(pixels)
        if (
            frames_left
            and scene.shape == self._searched.shape
            and cv2.norm(scene, self._searched, cv2.NORM_INF) <= _SAME_SCENE
            and (eyes := locator.follow(pixels, self._eyes)) is not None
        ):
            self._eyes, self._frames_left = eyes, frames_left - 1
            return eyes
        self._eyes, self._searched = search_frame(locator, pixels, latency), scene
        self._frames_left = MAX_TRACKED_FRAMES
        return self._eyes


def search_frame(locator: Locator, pixels: Grey, latency: dict[str, float]) -> list[Location]:
    start = perf_counter()
    eyes = locator.find(pixels)
    latency["locate"] = latency.get("locate", 0) + 1e3 * (perf_counter() - start)
    return eyes


def search_circle(
    circle: Iris, locator: Locator, pixels: Grey, latency: dict[str, float]
) -> list[Location]:
    start = perf_counter()
    eye = locator.confirm(pixels, circle)
    latency["locate"] = latency.get("locate", 0) + 1e3 * (perf_counter() - start)
    return [eye] if eye else []


def _patches(pixels: Grey) -> cv2.typing.MatLike:
    rows, columns = (-(-side // _PATCH) for side in pixels.shape)
    size = columns * _SAMPLES_A_SIDE, rows * _SAMPLES_A_SIDE
    samples = cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(samples, (columns, rows), interpolation=cv2.INTER_AREA)
