"""Names, in each line that `edgepad capture --save` prints, the files that were saved for it."""

from itertools import chain, repeat
from math import inf

from edgepad.cameras.checking import Step
from edgepad.cameras.saving import Saver
from edgepad.cli.capture.lines import Record
from edgepad.decision import Verdict

_ROUNDING_S = 1e-6


class Linker:
    def __init__(self, saver: Saver, presentations: bool) -> None:
        self._saver, self._presentations = saver, presentations
        # When each file's frame was captured, for those that no presentation has named.
        self._unnamed: list[tuple[float, str]] = []
        self._eye_at = -inf

    def save(self, step: Step, records: list[Record]) -> list[Record]:
        """`records` are those of the step: one a decision, or one a presentation."""
        saved = self._saver.add(step)
        if self._presentations:
            saved = self._of_presentations(step, list(chain.from_iterable(saved)))
        files = chain(saved, repeat([]))
        return [{**record, "saved": names} for record, names in zip(records, files, strict=False)]

    def _of_presentations(self, step: Step, files: list[str]) -> list[list[str]]:
        self._unnamed += ((step.at, file) for file in files)
        named, shows_eye = [], any(decision.iris for decision in step.decisions)
        for look in step.settled:
            is_last = look is step.settled[-1]
            is_decided = look.verdict is not Verdict.UNDECIDED or look.attack is not None
            # Any other ended with its last eye, and this capture may begin the next.
            ends_here = is_last and (step.still or (shows_eye and is_decided))
            end = step.at if ends_here else self._eye_at
            start = end - look.duration_ms / 1e3 - _ROUNDING_S
            named.append([file for at, file in self._unnamed if start <= at <= end])
            self._unnamed = [(at, file) for at, file in self._unnamed if at > end]
        if shows_eye:
            self._eye_at = step.at
        return named
