"""The Prometheus metrics."""

from collections.abc import Iterable
from dataclasses import asdict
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
from edgepad.decision import Decision
from edgepad.outputs.events import Presented
from edgepad.outputs.output import Output

_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)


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
        self.refusals = Counter(
            "edgepad_http_refusals", "Requests refused", ["status"], registry=registry
        )
        self.reloads = Counter("edgepad_reloads", "Reloads", ["result"], registry=registry)

    def count_frame(self, camera: str, decision: Decision) -> None:
        self._frames.labels(camera, decision.verdict.value).inc()
        self._seconds.observe(decision.latency_ms["total"] / 1e3)

    def count_presentation(self, event: Presented) -> None:
        self._presentations.labels(event.camera, event.presentation.verdict.value).inc()

    def render(self, feeds: Iterable[Feed], outputs: Iterable[Output[Any]]) -> bytes:
        return generate_latest(self._registry) + generate_latest(_States(feeds, outputs))


class _States:
    """What cameras and outputs count for themselves, read at the moment of a scrape."""

    def __init__(self, feeds: Iterable[Feed], outputs: Iterable[Output[Any]]) -> None:
        self._feeds, self._outputs = feeds, outputs

    def collect(self) -> Iterable[Metric]:
        camera_up = GaugeMetricFamily("edgepad_camera_up", "1 if it runs", labels=["camera"])
        events = CounterMetricFamily(
            "edgepad_camera_events", "Captures, drops and faults", labels=["camera", "event"]
        )
        for feed in self._feeds:
            camera_up.add_metric([feed.name], feed.state is FeedState.RUNNING)
            for event, count in asdict(feed.counts).items():
                events.add_metric([feed.name, event], count)
        output_up = GaugeMetricFamily("edgepad_output_up", "1 if it works", labels=["output"])
        dropped = CounterMetricFamily("edgepad_output_dropped", "Not delivered", labels=["output"])
        for output in self._outputs:
            output_up.add_metric([output.name], output.problem is None)
            dropped.add_metric([output.name], output.dropped)
        return camera_up, events, output_up, dropped
