"""Turns the frames that `edgepad capture` checked into one line for each presentation."""

from collections.abc import Iterable, Iterator
from itertools import chain

from edgepad.cameras.checking import Step
from edgepad.cli.capture.lines import Record
from edgepad.decision import Decision, Reason
from edgepad.presentations import Presentation, Presentations


def fuse_files(batches: Iterable[list[Step]], as_one_video: bool) -> Iterator[list[Step]]:
    """Each still or video is judged on its own: it shares no look or back-off with another."""
    fuser, video = Presentations(), None
    for checked in filter(None, (step.checked for step in chain.from_iterable(batches))):
        before, video = video, checked.decisions[0].source.rpartition("#")[0]
        if not as_one_video and (checked.still or video != before):
            yield [Step(None, fuser.finish())]
            fuser = Presentations()
        yield [Step(checked, fuser.add(checked.decisions, checked.at, still=checked.still))]
    yield [Step(None, fuser.finish())]


class Presenter:
    """A line has every field of a decision, so that one program can read either kind."""

    def __init__(self, for_door: bool) -> None:
        self._for_door = for_door
        self._latest: list[Decision] = []

    def records(self, step: Step) -> list[Record]:
        checked = step.checked
        if checked is None:
            return list(map(self._record, step.settled))
        if checked.still or not self._latest or any(d.iris for d in checked.decisions):
            self._latest = checked.decisions
        records = list(map(self._record, step.settled))
        if (first := checked.decisions[0]).reason is Reason.CAMERA_FAULT:
            fault = Presentation(
                first.source, first.verdict, reason=first.reason, model=first.model
            )
            records.append(first.to_dict() | fault.to_dict())
        return records

    def _record(self, presentation: Presentation) -> Record:
        alike = (d for d in self._latest if d.verdict is presentation.verdict)
        sent = presentation.for_door() if self._for_door else presentation
        return next(alike, self._latest[0]).to_dict() | sent.to_dict()
