"""Whether a camera's recent captures are mostly unusable, or unlike its baseline."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from edgepad.cameras.checking import Step
from edgepad.daemon.baseline import Drift
from edgepad.decision import Decision, Reason, Verdict

WINDOW = 50
FEWEST = 20
# It is degraded past the first share and well again under the second, so that it does not flap.
_DEGRADED, _WELL = 0.5, 0.4


# In video these are how everybody walks up, so only a look that ends on one counts.
_OF_THE_PERSON: dict[str, str] = {
    Reason.NO_IRIS: "aim the camera at the eyes, and check its focus",
    Reason.TOO_SMALL: "mark a nearer place to stand, or zoom in",
    Reason.OFF_FRAME: "aim the camera at the eyes",
    Reason.OCCLUDED: "check the camera's height, and ask people to open their eyes wide",
    Reason.OFF_ANGLE: "turn the camera to face people, or give them a mark to look at",
    Reason.CROWDED: "narrow the view to one person, with region",
}
_REMEDIES: dict[str, str] = {
    **{reason: reason.hint for reason in Reason},
    **_OF_THE_PERSON,
    Reason.BLURRED: "clean the lens, and check the focus",
    Reason.HAZY: "clean and shade the camera's window",
    Reason.ROTATED: "mount the camera upright, or set rotate",
    Reason.UNREADABLE: "check the cable, and the format that the camera sends",
    Drift.SMALLER: "check whether the camera or its zoom has been moved",
    Drift.LARGER: "check whether the camera or its zoom has been moved",
    Drift.DARKER: "check the infrared lamp and the exposure",
    Drift.BRIGHTER: "check for sunlight, and the exposure",
    Drift.SOFTER: "clean the lens, and check the focus",
    Drift.GRAINIER: "check the lamp, the gain and the camera's sharpening",
    Drift.HIGHER_SCORES: "look at the alarms; if those people were honest, commission it again",
}


class Degradation(NamedTuple):
    cause: str
    message: str


def remedy(cause: Reason | Drift) -> str:
    """For whoever looks after the camera, where a `hint` is for the person at it."""
    return f"{cause}: {_REMEDIES[cause]}"


class _Window[Cause: (Reason, Drift)]:
    """What was wrong with each of the last captures, and the commonest cause once most are bad."""

    def __init__(self) -> None:
        self.cause: Cause | None = None
        self._entries: deque[tuple[Cause | None, int | None]] = deque(maxlen=WINDOW)

    def add(self, cause: Cause | None, look: int | None = None) -> None:
        self._entries.append((cause, look))
        self._weigh()

    def forgive(self, look: int) -> None:
        kept = (entry for entry in self._entries if entry[0] is None or entry[1] != look)
        self._entries = deque(kept, WINDOW)
        self._weigh()

    def _weigh(self) -> None:
        bad = [cause for cause, _ in self._entries if cause]
        size = len(self._entries)
        if len(bad) > (_WELL if self.cause else _DEGRADED) * size and size >= FEWEST:
            self.cause = Counter(bad).most_common(1)[0][0]
        else:
            self.cause = None


class Condition:
    def __init__(self) -> None:
        self._unusable, self._drifted = _Window[Reason](), _Window[Drift]()
        self._look, self._was_judged = 0, False

    @property
    def degradation(self) -> Degradation | None:
        if reason := self._unusable.cause:
            return Degradation(reason.value, f"most recent captures are {remedy(reason)}")
        if drift := self._drifted.cause:
            return Degradation(drift.value, f"captures have left the baseline; {remedy(drift)}")
        return None

    def add(self, step: Step, in_view: bool) -> None:
        if step.decisions and not (step.fault and step.fault.is_lasting):
            if step.still:
                self._unusable.add(next((d.reason for d in step.decisions if d.reason), None))
            elif reason := next(filter(None, map(_fault_of_camera, step.decisions)), None):
                self._unusable.add(reason, self._look if in_view else None)
            elif any(decision.score is not None for decision in step.decisions):
                self._unusable.add(None)
        for presentation in step.settled:
            if presentation.verdict is not Verdict.UNDECIDED:
                self._was_judged = True
                self._unusable.forgive(self._look)
            elif not step.still and (ending := presentation.reason) in _OF_THE_PERSON:
                self._unusable.add(Reason(str(ending)))
        if not in_view:
            # Walking up and away blurs any video. A look that was judged shows a working camera.
            if self._was_judged:
                self._unusable.forgive(self._look)
            self._look, self._was_judged = self._look + 1, False

    def add_drift(self, drifts: Iterable[Drift | None]) -> None:
        """Those of one capture, one an eye."""
        self._drifted.add(next(filter(None, drifts), None))

    def forget_drift(self) -> None:
        self._drifted = _Window()


def _fault_of_camera(decision: Decision) -> Reason | None:
    # Some lamps light only when somebody is there.
    is_empty = decision.reason is Reason.TOO_DARK and decision.iris is None
    return None if is_empty or decision.reason in _OF_THE_PERSON else decision.reason
