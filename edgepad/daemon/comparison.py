"""Where the shadow model and the one that drives a door differ."""

import threading
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edgepad.decision import Decision, Verdict
from edgepad.intervals import wilson

_DIFFERENCES = 50


class Judge(NamedTuple):
    model: str
    threshold: float


@dataclass
class _Tally:
    door: Judge
    shadow: Judge
    since: float
    pairs: Counter[tuple[Verdict, Verdict]] = field(default_factory=Counter)
    differences: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=_DIFFERENCES))


class Comparison:
    """A camera's counts start again when either model or threshold changes. For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tallies: dict[str, _Tally] = {}

    def add(
        self,
        camera: str,
        time: float,
        judges: tuple[Judge, Judge],
        door: Decision,
        shadow: Decision,
    ) -> None:
        with self._lock:
            tally = self._tallies.get(camera)
            if tally is None or (tally.door, tally.shadow) != judges:
                tally = self._tallies[camera] = _Tally(*judges, time)
            tally.pairs[door.verdict, shadow.verdict] += 1
            if door.verdict is not shadow.verdict:
                where = {"time": time, "source": door.source, "eye": door.eye, "ref": door.ref}
                tally.differences.appendleft(
                    {**where, "door": _says(door), "shadow": _says(shadow)}
                )

    def clear(self) -> None:
        with self._lock:
            self._tallies.clear()

    def describe(self) -> list[dict[str, Any]]:
        with self._lock:
            return [_describe(camera, tally) for camera, tally in self._tallies.items()]


def _says(decision: Decision) -> dict[str, Any]:
    fields = decision.to_dict()
    return {key: fields[key] for key in ("verdict", "score", "attack", "reason")}


def _describe(camera: str, tally: _Tally) -> dict[str, Any]:
    pairs = sorted(tally.pairs.items())
    differ = sum(frames for (door, shadow), frames in pairs if door is not shadow)
    return {
        "camera": camera,
        "since": tally.since,
        "door": tally.door._asdict(),
        "shadow": tally.shadow._asdict(),
        "frames": tally.pairs.total(),
        "differ": differ,
        "interval": wilson(differ, tally.pairs.total()),
        "pairs": [{"door": door, "shadow": shadow, "frames": n} for (door, shadow), n in pairs],
        "differences": list(tally.differences),
    }
