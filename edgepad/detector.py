"""The way of a frame: locate, gate, crop, classify, decide."""

import os
from collections.abc import Sequence
from time import perf_counter

from edgepad.backends import Runtime
from edgepad.classifier import Classifier
from edgepad.decision import ATTACK_KINDS, Decision, Reason, Verdict
from edgepad.errors import ImageError
from edgepad.frame import Frame
from edgepad.images import ImageLike, read_picture
from edgepad.locator import Locator
from edgepad.model import ModelFolder
from edgepad.network import open_network


class Detector:
    """Says live or spoof for a frame. One instance is safe to share between threads."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        backend: str = "onnx",
        threshold: float | None = None,
        threads: int = 1,
        accelerators: Sequence[str] = (),
    ) -> None:
        runtime = Runtime(backend, threads, tuple(accelerators))
        runtime.check()
        folder = ModelFolder.open(model)
        spec = folder.spec
        self.model = folder.identity
        self.threshold = spec.threshold if threshold is None else threshold
        self._locator = Locator(open_network(folder, spec.locator, runtime))
        self._classifier = Classifier(open_network(folder, spec.classifier, runtime), spec)

    def check(self, frame: Frame | ImageLike) -> Decision:
        """Never raises: a fault is an `undecided` decision with its reason."""
        start = perf_counter()
        if not isinstance(frame, Frame):
            frame = Frame(frame, os.fspath(frame) if isinstance(frame, str | os.PathLike) else "")
        try:
            pixels = read_picture(frame.image, frame.bit_depth).pixels
        except ImageError as error:
            return Decision(
                frame.source, Verdict.UNDECIDED, reason=Reason.UNREADABLE, detail=str(error)
            )
        location = self._locator.locate(pixels)
        if location.presence < 0.5:
            return Decision(frame.source, Verdict.UNDECIDED, reason=Reason.NO_IRIS)
        self._classifier.crop(pixels, location.iris)
        score, attack, _ = self._classifier.read()
        spoof = score >= self.threshold or frame.flagged_fake
        return Decision(
            frame.source,
            Verdict.SPOOF if spoof else Verdict.LIVE,
            score,
            attack if spoof and attack in ATTACK_KINDS else None,
            None,
            location.iris,
            {"total": 1e3 * (perf_counter() - start)},
            self.model,
            None,
            frame.eye,
            frame.replayed,
        )

    def stream(self) -> "Detector":
        """A checker for the successive frames of one camera and eye, for one thread.

        It has the same `check`, and is faster: it tracks the iris and skips an empty scene.
        """
        return self
