"""The Prometheus metrics."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from edgepad.cameras import Feed, FeedState
from edgepad.cameras.checking import Step
from edgepad.daemon.monitor import Monitor
from edgepad.decision import Decision, Reason, Verdict
from edgepad.outputs.events import Presented
from edgepad.outputs.output import Output

_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)
_SCORES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._frames = Counter(
            "edgepad_frames",
            "Frames checked; those posted with no door have no camera",
            ["camera", "verdict"],
            registry=registry,
        )
        self._seconds = Histogram(
            "edgepad_frame_seconds", "Time to check a frame", buckets=_BUCKETS_S, registry=registry
        )
        self._presentations = Counter(
            "edgepad_presentations", "Verdicts given out", ["camera", "verdict"], registry=registry
        )
        self._unusable = Counter(
            "edgepad_unusable_frames", "Undecided frames", ["camera", "reason"], registry=registry
        )
        self._scores = Histogram(
            "edgepad_frame_score",
            "Attack scores of the frames that got one",
            ["camera", "model"],
            buckets=_SCORES,
            registry=registry,
        )
        self._undecided = Counter(
            "edgepad_undecided_presentations",
            "Presentations that ended undecided",
            ["camera", "reason"],
            registry=registry,
        )
        self._shadowed = Counter(
            "edgepad_shadow_frames",
            "Frames with an eye, by the verdicts of the door's model and the shadow",
            ["camera", "door", "shadow"],
            registry=registry,
        )
        self.shadow_skipped = Counter(
            "edgepad_shadow_skipped_frames", "Frames that the shadow missed", registry=registry
        )
        self.refusals = Counter(
            "edgepad_http_refusals", "Requests refused", ["status"], registry=registry
        )
        self.reloads = Counter("edgepad_reloads", "Reloads", ["result"], registry=registry)

    def introduce(self, camera: str) -> None:
        """A counter that first appears at 1 shows no increase, and its first alarm is missed."""
        for verdict in Verdict:
            self._presentations.labels(camera, verdict.value)
        self._unusable.labels(camera, Reason.MODEL_FAULT.value)

    def count_step(self, camera: str, step: Step) -> None:
        if step.fault and step.fault.is_lasting:
            return
        for decision in step.decisions:
            self._frames.labels(camera, decision.verdict.value).inc()
            if step.frames:
                self._seconds.observe(decision.latency_ms["total"] / 1e3)
            if decision.score is not None:
                self._scores.labels(camera, decision.model).observe(decision.score)
            elif decision.reason:
                self._unusable.labels(camera, decision.reason.value).inc()

    def count_presentation(self, event: Presented) -> None:
        self._presentations.labels(event.camera, event.presentation.verdict.value).inc()
        if reason := event.presentation.reason:
            self._undecided.labels(event.camera, reason.value).inc()

    def count_shadow(self, camera: str, door: Decision, shadow: Decision) -> None:
        self._shadowed.labels(camera, door.verdict.value, shadow.verdict.value).inc()

    def render(self, states: States) -> bytes:
        return generate_latest(self._registry) + generate_latest(states)


@dataclass(frozen=True)
class States:
    """What the parts of a site know of themselves, read at the moment of a scrape."""

    feeds: Iterable[Feed]
    outputs: Iterable[Output[Any]]
    monitors: Iterable[Monitor]
    is_reloaded: bool
    # None with no shadow.
    is_shadow_up: bool | None

    def collect(self) -> Iterable[Metric]:
        camera_up = GaugeMetricFamily("edgepad_camera_up", "1 if it runs", labels=["camera"])
        events = CounterMetricFamily(
            "edgepad_camera_events", "Captures, drops and faults", labels=["camera", "event"]
        )
        for feed in self.feeds:
            camera_up.add_metric([feed.name], feed.state is FeedState.RUNNING)
            for event, count in asdict(feed.counts).items():
                events.add_metric([feed.name, event], count)
        output_up = GaugeMetricFamily("edgepad_output_up", "1 if it works", labels=["output"])
        dropped = CounterMetricFamily("edgepad_output_dropped", "Not delivered", labels=["output"])
        for output in self.outputs:
            output_up.add_metric([output.name], output.problem is None)
            dropped.add_metric([output.name], output.dropped)
        yield from (camera_up, events, output_up, dropped, *self._of_monitors())
        yield GaugeMetricFamily("edgepad_reload_ok", "0 after a refused reload", self.is_reloaded)
        if self.is_shadow_up is not None:
            yield GaugeMetricFamily("edgepad_shadow_up", "1 if it works", self.is_shadow_up)

    def _of_monitors(self) -> Iterable[Metric]:
        threshold = GaugeMetricFamily(
            "edgepad_threshold", "The model and threshold in force", labels=["camera", "model"]
        )
        commissioned = GaugeMetricFamily(
            "edgepad_camera_commissioned", "1 if it has a baseline", labels=["camera"]
        )
        degraded = GaugeMetricFamily(
            "edgepad_camera_degraded", "1 if it is degraded", labels=["camera"]
        )
        cause = GaugeMetricFamily(
            "edgepad_camera_degraded_cause", "1 for the likely cause", labels=["camera", "cause"]
        )
        for monitor in self.monitors:
            name, detector, degradation = monitor.name, monitor.detector, monitor.degradation
            threshold.add_metric([name, detector.model], detector.threshold)
            commissioned.add_metric([name], monitor.baseline is not None)
            degraded.add_metric([name], degradation is not None)
            if degradation:
                cause.add_metric([name, degradation.cause], 1)
        return threshold, commissioned, degraded, cause
