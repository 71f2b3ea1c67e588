"""Where an eye is in a frame, and how it faces the camera."""

import math
from typing import NamedTuple

from edgepad.decision import Iris

_SURE_PRESENCE = 0.9


class Lids(NamedTuple):
    """How far each eyelid is from the iris centre, in iris radii."""

    upper: float
    lower: float

    @property
    def usable_area(self) -> float:
        """The share of the iris disc that lies between the lids."""
        area = 0.0
        for lid in self:
            height = min(max(lid, -1.0), 1.0)
            area += math.asin(height) + height * math.sqrt(1 - height * height)
        return area / math.pi


class Location(NamedTuple):
    """The fields after `lids` stay 0 where the model has no inspector."""

    presence: float
    iris: Iris
    pupil: Iris
    lids: Lids
    # How much narrower than round the eye looks.
    gaze: float = 0.0
    # How far the lids are from level, in quarter turns.
    tilt: float = 0.0
    # The chance that lids and sclera are painted over, as in a masked ISO record.
    paint: float = 0.0
    # The chance that the surroundings are an attack's: paper, a speculum, lids pulled back.
    oddness: float = 0.0
    # False if the circle kept moving however often it was checked, or is only a faint trace.
    settled: bool = True

    def is_doubtful_among(self, eyes: list[Location]) -> bool:
        """Beside a sure eye, it may well be hair, a hinge or something in the room."""
        return self.presence < _SURE_PRESENCE <= max(eye.presence for eye in eyes)

    def overlaps(self, other: Location) -> bool:
        """Two eyes never do, so these are one."""
        first, second = self.iris, other.iris
        return math.hypot(first.x - second.x, first.y - second.y) < max(first.r, second.r)


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
