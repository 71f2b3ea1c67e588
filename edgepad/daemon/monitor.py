"""All that the daemon learns of one camera or door, besides its verdicts. It drives nothing."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from edgepad.cameras import FeedState
from edgepad.cameras.checking import Step
from edgepad.daemon.baseline import Baseline, Drift, read_baseline
from edgepad.daemon.condition import Condition, Degradation
from edgepad.daemon.figures import measure
from edgepad.daemon.picture import Picture
from edgepad.daemon.trial import Stage, Trial
from edgepad.daemon.view import View
from edgepad.decision import Reason, Verdict
from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.frame import Frame
from edgepad.outputs.events import CameraStatus
from edgepad.presentations import Withheld

OnStep = Callable[[str, Detector, Step], None]


class Monitor:
    """It lasts as long as its name, through reloads. For any thread."""

    def __init__(self, name: str, detector: Detector, on_step: OnStep, is_camera: bool) -> None:
        self.name, self.detector, self.is_camera = name, detector, is_camera
        self.baseline: Baseline | None = None
        self.report: dict[str, Any] | None = None
        self._on_step = on_step
        self._lock = threading.RLock()
        self._view, self._condition = View(keeps_picture=is_camera), Condition()
        self._trial: Trial | None = None
        self._fault: Degradation | None = None
        self._is_recording = self._keeps_evidence = False
        # The frame of this look that is most like an attack, with its score.
        self._evidence: tuple[float, Frame] | None = None

    def configure(
        self, detector: Detector, baselines: Path, is_recording: bool, keeps_evidence: bool
    ) -> None:
        baseline, fault = None, None
        try:
            baseline = read_baseline(baselines, self.name)
        except EdgepadError as error:  # No reason to shut the door.
            fault = Degradation("bad-baseline", str(error))
        with self._lock:
            old, self.detector = self.detector, detector
            if (old.model, old.threshold) != (detector.model, detector.threshold):
                self._trial = self.report = None
                self._condition.forget_drift()
            if baseline != self.baseline:
                self._condition.forget_drift()
            self.baseline, self._fault = baseline, fault
            self._is_recording, self._keeps_evidence = is_recording, keeps_evidence

    @property
    def degradation(self) -> Degradation | None:
        return self._condition.degradation or self._fault

    @property
    def degraded(self) -> str | None:
        degradation = self.degradation
        return degradation.message if degradation else None

    @property
    def picture(self) -> Picture | None:
        with self._lock:
            return self._view.picture

    @property
    def trial(self) -> Trial | None:
        trial = self._trial
        return trial if trial and monotonic() < trial.closes_at else None

    def observe(
        self,
        step: Step,
        in_view: bool,
        waiting_for: Reason | Withheld | None,
        state: FeedState = FeedState.RUNNING,
    ) -> Frame | None:
        """Gives the frame that decided a `spoof` of this step, if those are kept."""
        evidence = None
        with self._lock, self._harmlessly():
            self._view.add(step, in_view, waiting_for)
            is_lost = step.fault is not None and step.fault.is_lasting
            if is_lost or state not in (FeedState.RUNNING, FeedState.REPLAYING):
                self._view.clear()
            # A fallback recording says nothing of the camera.
            if state is not FeedState.REPLAYING:
                self._condition.add(step, in_view)
                if trial := self.trial:
                    self._add_to_trial(trial, step, in_view)
                elif self.baseline:
                    self._compare(self.baseline, step)
            evidence = self._weigh_evidence(step, in_view)
            self._on_step(self.name, self.detector, step)
        return evidence

    def observe_check(self, step: Step) -> None:
        """For an image that is part of no presentation."""
        with self._lock, self._harmlessly():
            self._condition.add(step, self._view.in_view)
            if self.baseline and not self.trial:
                self._compare(self.baseline, step)
            self._on_step(self.name, self.detector, step)

    def go_to(self, stage: Stage, needed: int) -> None:
        """Begins a trial, if none is open."""
        with self._lock:
            self._trial = self.trial or Trial(self.detector.model, self.detector.threshold, needed)
            self._trial.stage, self.report = stage, None

    def end_trial(self, report: dict[str, Any] | None, baseline: Baseline | None = None) -> None:
        with self._lock:
            self._trial, self.report = None, report
            if baseline:
                self.baseline, self._fault, self._condition = baseline, None, Condition()

    def describe(self, status: CameraStatus) -> dict[str, Any]:
        with self._lock:
            baseline, trial = self.baseline, self.trial
            return {
                **status.to_dict(),
                **self._view.describe(status),
                "model": self.detector.model,
                "threshold": self.detector.threshold,
                "baseline": baseline and {"time": baseline.time, "model": baseline.model},
                "commissioning": trial and trial.to_dict(),
                "report": self.report,
            }

    @contextmanager
    def _harmlessly(self) -> Iterator[None]:
        """A fault in the watching must not cost the door its verdict, or an alarm."""
        try:
            yield
        except Exception as error:
            logging.getLogger(self.name).exception("cannot be watched")
            self._fault = Degradation(
                "unwatched", f"cannot be watched ({error!r}); see the journal"
            )

    def _add_to_trial(self, trial: Trial, step: Step, in_view: bool) -> None:
        if trial.stage is Stage.HONEST:
            trial.add_frames(
                list(filter(None, map(measure, step.frames, step.decisions, strict=False)))
            )
        for presentation in step.settled:
            # At a real camera, a copy of an earlier still is no new look.
            if self._is_recording or not presentation.replayed:
                trial.add(presentation)
        if not in_view:
            trial.end_look()

    def _compare(self, baseline: Baseline, step: Step) -> None:
        model = self.detector.model
        # An attack that is held up to a video camera counts once, not once a frame.
        judged = step.decisions if step.still else step.settled
        if any(item.verdict is Verdict.SPOOF for item in judged):
            self._condition.add_drift([Drift.HIGHER_SCORES])
        elif drifts := [
            baseline.drift_of(figures, model)
            for frame, decision in zip(step.frames, step.decisions, strict=False)
            if decision.verdict is Verdict.LIVE and (figures := measure(frame, decision))
        ]:
            self._condition.add_drift(drifts)

    def _weigh_evidence(self, step: Step, in_view: bool) -> Frame | None:
        spoofs = [look.score or 1.0 for look in step.settled if look.verdict is Verdict.SPOOF]
        # A look may be settled as it ends. A frame that scores above it is then the next person's.
        highest = max(spoofs, default=1.0)
        for frame, decision in zip(step.frames, step.decisions, strict=False):
            lowest = self._evidence[0] if self._evidence else 0.0
            score = decision.score
            if self._keeps_evidence and score is not None and lowest <= score <= highest:
                self._evidence = score, frame
        evidence = self._evidence
        # With nothing left to decide, no frame is kept for a later look to be blamed for.
        if step.settled or not in_view or self._view.holds_spoof:
            self._evidence = None
        return evidence[1] if evidence and spoofs else None
