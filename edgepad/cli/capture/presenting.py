"""Turns the frames that `edgepad capture` checked into one line for each presentation."""

from collections.abc import Iterable, Iterator
from itertools import chain

from edgepad.cameras.checking import Step
from edgepad.cli.capture.lines import Record
from edgepad.decision import Decision, Reason
from edgepad.presentations import Policy, Presentation, Presentations


def fuse_files(
    batches: Iterable[list[Step]], as_one_video: bool, second_factor: Iterable[str]
) -> Iterator[list[Step]]:
    """Each still or video is judged on its own: it shares no look or back-off with another."""
    policy = Policy(second_factor=tuple(second_factor))
    fuser, video = Presentations(policy), None
    for step in chain.from_iterable(batches):
        before, video = video, step.decisions[0].source.rpartition("#")[0]
        if not as_one_video and (step.still or video != before):
            yield [Step([], step.at, settled=fuser.finish())]
            fuser = Presentations(policy)
        yield [step._replace(settled=fuser.add(step.decisions, step.at, still=step.still))]
    yield [Step([], 0, settled=fuser.finish())]


class Presenter:
    """A line has every field of a decision, so that one program can read either kind."""

    def __init__(self, for_door: bool) -> None:
        self._for_door = for_door
        self._latest: list[Decision] = []

    def records(self, step: Step) -> list[Record]:
        if step.still or not self._latest or any(d.iris for d in step.decisions):
            self._latest = step.decisions
        records = list(map(self._record, step.settled))
        for fault in (d for d in step.decisions if d.reason is Reason.CAMERA_FAULT):
            look = Presentation(fault.source, fault.verdict, reason=fault.reason, model=fault.model)
            records.append(fault.to_dict() | look.to_dict())
        return records

    def _record(self, presentation: Presentation) -> Record:
        alike = (d for d in self._latest if d.verdict is presentation.verdict)
        sent = presentation.for_door() if self._for_door else presentation
        return next(alike, self._latest[0]).to_dict() | sent.to_dict()
