"""`Detector`, the way in for programs: a frame goes in and a decision comes out."""

import os
from collections.abc import Sequence
from time import perf_counter

from edgepad.backends import Runtime
from edgepad.decision import Decision, Judgement, Reason, Verdict
from edgepad.errors import EdgepadError, ImageError
from edgepad.frame import Frame
from edgepad.images import ImageLike, read_picture
from edgepad.model import ModelFolder
from edgepad.pipeline import Pipeline, Search, deciding
from edgepad.tracking import Tracker, search_frame


class Detector:
    """Says live or spoof for a frame. One instance is safe to share between threads.

    Args:
        model: A model folder; the bundled one by default.
        backend: "onnx" or "tflite".
        threshold: `spoof` at this score and above; the model's own by default.
        threads: For each frame. One is fastest with the bundled model.
        accelerators: onnxruntime providers, or paths of LiteRT delegates.

    Raises:
        EdgepadError: The model, the back end or an accelerator is missing or wrong.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        backend: str = "onnx",
        threshold: float | None = None,
        threads: int = 1,
        accelerators: Sequence[str] = (),
    ) -> None:
        if threshold is not None and not 0 < threshold < 1:
            raise EdgepadError(f"the threshold is {threshold}; give a number between 0 and 1")
        self._runtime = Runtime(backend, threads, tuple(accelerators))
        self._runtime.check()
        self._folder = ModelFolder.open(model)
        self.model = self._folder.identity
        self.threshold = self._folder.spec.threshold if threshold is None else threshold
        # A list's pop and append are atomic. It grows to the most threads ever inside at once.
        self._idle = [Pipeline(self._folder, self._runtime)]

    def check(self, frame: Frame | ImageLike) -> Decision:
        """Decide on an array, encoded bytes or a path. A fault is `undecided`, never raised."""
        return self._check(frame, search_frame)

    def stream(self) -> "Stream":
        """A faster checker for the successive frames of one camera."""
        return Stream(self)

    def _check(self, frame: Frame | ImageLike, search: Search) -> Decision:
        start = perf_counter()
        if not isinstance(frame, Frame):
            frame = Frame(frame, os.fspath(frame) if isinstance(frame, str | os.PathLike) else "")
        latency: dict[str, float] = {}
        detail = None
        try:
            judgements = self._judge(frame, search, latency)
        except Exception as error:  # Whatever it was, the door stays shut and the caller goes on.
            reason = Reason.UNREADABLE if isinstance(error, ImageError) else Reason.MODEL_FAULT
            judgements, detail = [Judgement(Verdict.UNDECIDED, reason=reason)], str(error)
        worst = deciding(judgements)
        if frame.flagged_fake and worst.verdict is not Verdict.SPOOF:
            flag = Judgement(Verdict.SPOOF, 1.0)
            judgements = [flag._replace(iris=eye.iris) for eye in judgements]
            worst, detail = flag._replace(iris=worst.iris), "flagged by the camera"
        latency["total"] = 1e3 * (perf_counter() - start)
        return Decision(
            frame.source,
            worst.verdict,
            worst.score,
            worst.attack,
            worst.reason,
            worst.iris,
            latency,
            self.model,
            detail,
            frame.eye,
            frame.replayed,
            tuple([eye for eye in judgements if eye.iris]),
        )

    def _judge(self, frame: Frame, search: Search, latency: dict[str, float]) -> list[Judgement]:
        try:
            pipeline = self._idle.pop()
        except IndexError:
            pipeline = Pipeline(self._folder, self._runtime)
        try:
            judgements, start = [], perf_counter()
            for picture in [read_picture(frame.image, frame.bit_depth)]:
                latency["read"] = latency.get("read", 0) + 1e3 * (perf_counter() - start)
                judgements += pipeline.judge(picture, search, self.threshold, latency)
                start = perf_counter()
            return judgements
        finally:
            self._idle.append(pipeline)


class Stream:
    """Tracks each eye from frame to frame and skips an empty scene. For one thread at a time."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._search = detector, Tracker().find

    def check(self, frame: Frame | ImageLike) -> Decision:
        return self._detector._check(frame, self._search)
