"""The way of one frame: locate, crop, classify, gate, decide."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from edgepad.backends import Runtime
from edgepad.classifier import Classifier, Reading
from edgepad.decision import ATTACK_KINDS, Iris, Reason, Verdict
from edgepad.frame import Frame
from edgepad.images import Grey, read_picture
from edgepad.locator import Location, Locator
from edgepad.model import ModelFolder
from edgepad.network import open_network
from edgepad.quality import first_fault

# From this score up, a frame is `spoof` even where its quality is poor.
CLEAR_ATTACK = 0.9


class Sighting(NamedTuple):
    location: Location
    brightness: float
    reading: Reading


# The fields of a Decision from `verdict` to `iris`.
Finding = tuple[Verdict, float | None, str | None, Reason | None, Iris | None]
# Finds and scores the iris, noting the milliseconds of each stage. None if there is no iris.
Look = Callable[["Pipeline", Grey, dict[str, float]], Sighting | None]


class Pipeline:
    """Both networks with their buffers, for one thread at a time."""

    def __init__(self, folder: ModelFolder, runtime: Runtime) -> None:
        spec = folder.spec
        self._gates = spec.gates
        self._locator = Locator(open_network(folder, spec.locator, runtime))
        self.classifier = Classifier(open_network(folder, spec.classifier, runtime), spec)

    def look(self, pixels: Grey, latency: dict[str, float]) -> Sighting | None:
        start = perf_counter()
        location = self._locator.locate(pixels)
        latency["locate"] = 1e3 * (perf_counter() - start)
        if not location.presence >= self._gates.min_presence:
            return None
        return self.look_at(pixels, location, latency)

    def look_at(self, pixels: Grey, location: Location, latency: dict[str, float]) -> Sighting:
        start = perf_counter()
        brightness = self.classifier.crop(pixels, location.iris)
        cropped = perf_counter()
        reading = self.classifier.read()
        latency["crop"] = 1e3 * (cropped - start)
        latency["classify"] = 1e3 * (perf_counter() - cropped)
        return Sighting(location, brightness, reading)

    def judge(
        self, frame: Frame, look: Look, threshold: float, latency: dict[str, float]
    ) -> Finding:
        start = perf_counter()
        pixels, is_colour = read_picture(frame.image, frame.bit_depth)
        latency["read"] = 1e3 * (perf_counter() - start)
        sighting = look(self, pixels, latency)
        if sighting is None:
            return Verdict.UNDECIDED, None, None, Reason.NO_IRIS, None
        location, brightness, (score, attack, _, view, known_score) = sighting
        fault = (
            Reason.COLOUR
            if is_colour
            else first_fault(self._gates, pixels, location, brightness, view)
        )
        if score >= threshold and (fault is None or known_score >= CLEAR_ATTACK):
            return (
                Verdict.SPOOF,
                score,
                attack if attack in ATTACK_KINDS else None,
                None,
                location.iris,
            )
        if fault is None and score < threshold:
            return Verdict.LIVE, score, None, None, location.iris
        return Verdict.UNDECIDED, None, None, fault or Reason.MODEL_FAULT, location.iris
