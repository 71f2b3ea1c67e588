"""Turns the frames that `edgepad capture` checked into one line for each presentation."""

from collections.abc import Callable
from math import inf

from edgepad.cameras.checking import Checked
from edgepad.cli.lines import Record
from edgepad.decision import Decision, Reason
from edgepad.presentations import Presentation, Presentations, Withheld

_HINT_GAP_S = 1.0


class Presenter:
    """A line has every field of a decision, so that one program can read either kind."""

    def __init__(self, for_door: bool, tell: Callable[[str], None]) -> None:
        """`tell` is given what the person at a door's camera should do to get a verdict."""
        self._for_door, self._tell = for_door, tell
        self._told: tuple[Reason | Withheld | None, float] = (None, -inf)
        self._fuser = Presentations()
        self._origin: object = None
        self._latest: list[Decision] = []

    def add(self, checked: Checked | None, origin: object = None) -> list[Record]:
        """None lets time pass. A new `origin` starts afresh: it shares no look or back-off."""
        if checked is None:
            return self._records(self._fuser.add([]))
        records = []
        first = checked.decisions[0]
        if origin != self._origin:
            records = self.finish()
            self._fuser, self._origin = Presentations(), origin
        if checked.still or not self._latest or any(d.iris for d in checked.decisions):
            self._latest = checked.decisions
        records += self._records(
            self._fuser.add(checked.decisions, checked.at, still=checked.still)
        )
        if first.reason is Reason.CAMERA_FAULT:
            fault = Presentation(
                first.source, first.verdict, reason=first.reason, model=first.model
            )
            records.append(_record(fault, first))
        if self._for_door:
            self._hint(checked.at)
        return records

    def finish(self) -> list[Record]:
        return self._records(self._fuser.finish())

    def _hint(self, at: float) -> None:
        obstacle, (told, told_at) = self._fuser.waiting_for, self._told
        if obstacle is None:
            self._told = None, told_at
        elif obstacle not in (told, Withheld.TOO_BRIEF) and at - told_at >= _HINT_GAP_S:
            self._told = obstacle, at
            self._tell(obstacle.hint)

    def _records(self, presentations: list[Presentation]) -> list[Record]:
        records = []
        for presentation in presentations:
            alike = (d for d in self._latest if d.verdict is presentation.verdict)
            sent = presentation.for_door() if self._for_door else presentation
            records.append(_record(sent, next(alike, self._latest[0])))
        return records


def _record(presentation: Presentation, decision: Decision) -> Record:
    return decision.to_dict() | presentation.to_dict()
