"""Tells the frames around a blink, a jump of exposure or fast motion, whose scores mislead."""

import math
from collections import deque

from edgepad.decision import Judgement, Reason

# What such a frame counts for, and for how long after the change.
UNSTEADY_WEIGHT = 0.15
SETTLE_S = 0.1
# A frame is compared with the one this long before. Walking up shows only over the longer span.
_QUICK_S, _SLOW_S = 0.1, 0.4
# The most change within the span: in iris radii, or as the log of a ratio.
_MAX_SHIFT = 0.5
_MAX_LID_SHIFT = 0.25
_MAX_EXPOSURE_STEP = 0.2
_MAX_GROWTH = 0.12


class Steadiness:
    """Of one eye. Times are on its look's clock, whose least step bounds what is remembered."""

    def __init__(self) -> None:
        self._past: deque[tuple[float, Judgement]] = deque()
        self._settled_at = -math.inf
        # As of the latest frame: whether the iris is growing or shrinking.
        self.is_walking = False

    def disturb(self, now: float) -> None:
        self._settled_at = now + SETTLE_S

    def weigh(self, eye: Judgement, now: float) -> float:
        past = self._past
        while past and now - past[0][0] > _SLOW_S:
            past.popleft()
        self.is_walking = bool(past) and _has_grown(past[0][1], eye)
        if eye.reason is Reason.OCCLUDED or self.is_walking:
            self.disturb(now)
        elif past:
            then, before = next((p for p in reversed(past) if now - p[0] >= _QUICK_S), past[0])
            spans = max(1.0, (now - then) / _QUICK_S)
            if _change(before, eye) > spans:
                self.disturb(now)
        past.append((now, eye))
        return UNSTEADY_WEIGHT if now < self._settled_at else 1.0


def shift(before: Judgement, after: Judgement) -> float:
    """In iris radii; 0 if either has no circle."""
    if before.iris is None or after.iris is None:
        return 0.0
    return math.dist(before.iris[:2], after.iris[:2]) / max(before.iris.r, after.iris.r, 1.0)


def _change(before: Judgement, after: Judgement) -> float:
    """The greatest, as a share of its limit."""
    lids = abs(sum(after.lids) - sum(before.lids)) if before.lids and after.lids else 0.0
    return max(
        shift(before, after) / _MAX_SHIFT,
        lids / _MAX_LID_SHIFT,
        _log_ratio(before.brightness, after.brightness) / _MAX_EXPOSURE_STEP,
    )


def _has_grown(before: Judgement, after: Judgement) -> bool:
    radii = (eye.iris.r if eye.iris else None for eye in (before, after))
    return _log_ratio(*radii) > _MAX_GROWTH


def _log_ratio(first: float | None, second: float | None) -> float:
    return abs(math.log(first / second)) if first and second and first * second > 0 else 0.0
