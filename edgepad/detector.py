"""`Detector`, the way in for programs: a frame goes in and a decision comes out."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from edgepad.backends import Runtime
from edgepad.decision import Decision, Iris, Judgement, Reason, Verdict
from edgepad.errors import EdgepadError, ImageError
from edgepad.frame import Frame
from edgepad.images import Grey, ImageLike, Picture, read_pictures
from edgepad.model import ModelFolder
from edgepad.pipeline import Pipeline, Search, deciding
from edgepad.tracking import Tracker, search_circle, search_frame

Circle = tuple[float, float, float]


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

    def check(
        self, frame: Frame | ImageLike, *, iris: Circle | None = None, keep_pixels: bool = False
    ) -> Decision:
        """Decide on one image. A fault is `undecided`, never raised.

        Args:
            frame: An array, a PIL image, encoded bytes, a binary file or a path.
            iris: A matcher's own circle, as x, y and r. Only the eye in it is judged.
            keep_pixels: A live decision holds its image, for a presentation's `judged`.
        """
        return self._check(frame, search_frame, iris, keep_pixels)

    def stream(self, *, keep_pixels: bool = True) -> Stream:
        """A faster checker for the successive frames of one camera."""
        return Stream(self, keep_pixels)

    def _check(
        self, frame: Frame | ImageLike, search: Search, iris: Circle | None, keep_pixels: bool
    ) -> Decision:
        start = perf_counter()
        if not isinstance(frame, Frame):
            frame = Frame(frame, os.fspath(frame) if isinstance(frame, str | os.PathLike) else "")
        if iris is not None:
            frame = replace(frame, iris=iris)
        kept: list[Grey] | None = [] if keep_pixels else None
        latency: dict[str, float] = {}
        detail = None
        try:
            judgements = self._judge(frame, search, latency, kept)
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
            frame.ref,
            tuple(kept) if kept and worst.verdict is Verdict.LIVE else (),
        )

    def _judge(
        self, frame: Frame, search: Search, latency: dict[str, float], kept: list[Grey] | None
    ) -> list[Judgement]:
        try:
            pipeline = self._idle.pop()
        except IndexError:
            pipeline = Pipeline(self._folder, self._runtime)
        try:
            judgements, start = [], perf_counter()
            for picture in read_pictures(frame.image, frame.bit_depth):
                latency["read"] = latency.get("read", 0) + 1e3 * (perf_counter() - start)
                eyes = self._judge_picture(pipeline, picture, frame, search, latency)
                judgements += eyes
                if kept is not None and deciding(eyes).verdict is Verdict.LIVE:
                    own = picture.pixels if frame.original is None else frame.original
                    # A copy, since the caller may fill its array again before the verdict.
                    kept += [own.copy()] * len(eyes)
                start = perf_counter()
            return judgements
        finally:
            self._idle.append(pipeline)

    def _judge_picture(
        self,
        pipeline: Pipeline,
        picture: Picture,
        frame: Frame,
        search: Search,
        latency: dict[str, float],
    ) -> list[Judgement]:
        mounting, own = frame.mounting, picture.pixels
        if frame.iris is not None:
            circle = as_circle(frame.iris)
            search = partial(
                search_circle, mounting.to_upright(circle, own) if mounting else circle
            )
        if mounting is None:
            return pipeline.judge(picture, search, self.threshold, latency)
        eyes = pipeline.judge(mounting.upright(picture), search, self.threshold, latency)
        return [mounting.to_camera(eye, own) for eye in eyes]


class Stream:
    """Tracks each eye from frame to frame and skips an empty scene. For one thread at a time."""

    def __init__(self, detector: Detector, keep_pixels: bool) -> None:
        self._detector, self._search, self._keep_pixels = detector, Tracker().find, keep_pixels

    def check(self, frame: Frame | ImageLike, *, iris: Circle | None = None) -> Decision:
        return self._detector._check(frame, self._search, iris, self._keep_pixels)


def as_circle(values: Sequence[float | str]) -> Iris:
    """Raises `ImageError`."""
    with suppress(TypeError, ValueError):
        circle = Iris(*map(float, values))
        if math.isfinite(sum(circle)) and circle.r > 0:
            return circle
    raise ImageError("iris must be three finite numbers, x,y,r in pixels, with r above 0")
