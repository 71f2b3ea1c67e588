"""The headline: a whole frame on one core, in a loop and as a camera paces it.

The rivals are timed too where the `train` extra is installed.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from time import perf_counter

import cv2
import numpy as np
from numpy.typing import NDArray

from edgepad import Detector
from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad_tools.bench import Figure
from edgepad_tools.simulate import simulate
from edgepad_tools.simulate.drawn import draw_eye

Work = Callable[[], object]

_TURN_SECONDS = 0.03
_FRAME_SECONDS = 1 / 30
_LARGER = {"1920x1080": (1080, 1920), "4608x3456": (3456, 4608)}


def measure(quick: bool) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    yield from time_frames([draw_eye(rng).pixels for _ in range(8)], quick)


def time_frames(
    frames: Sequence[Grey], quick: bool, mixed: Sequence[Grey] = ()
) -> Iterator[Figure]:
    """`frames` are of living eyes, at 640x480. `mixed` ones, of any size, give a mean."""
    cv2.setNumThreads(1)
    rng, detector = np.random.default_rng(0), Detector()
    attack = simulate(draw_eye(rng), "textured-lens", rng, whole_frame=True, camera=False).pixels
    if (
        detector.check(frames[0]).score is None
        or "opinion" not in detector.check(attack).latency_ms
    ):
        raise EdgepadError("a frame took a short cut, so not every stage would be timed")
    moving = drifting(frames[0], rng)
    headline = {"frame": _each(detector.check, frames)} | _rivals()
    others = {
        "a frame that gets the second opinion": _each(detector.check, [attack]),
        "two eyes": _each(detector.check, [np.hstack([frame, frame]) for frame in frames[:4]]),
        "a stream with a moving eye": _each(detector.stream().check, moving),
        "a stream with nobody there": _each(
            detector.stream().check, drifting(np.full_like(frames[0], 60), rng)
        ),
    }
    for name, shape in _LARGER.items():
        others[f"an eye in {name}"] = _each(detector.check, [_padded(frames[0], shape)])
    if find_spec("ai_edge_litert"):
        others["LiteRT"] = _each(Detector(backend="tflite").check, frames)
    if mixed:
        headline["mixed"] = lambda: [detector.check(frame) for frame in mixed]
    times = _interleave(headline | others, rounds=2 if quick else 40)
    ms = {name: float(np.median(values)) for name, values in times.items()}
    paced = _paced([name for name in ("frame", "mobilenet") if name in ms], headline, quick)

    frame = ms["frame"]
    yield Figure("edgepad, 640x480 array to decision, onnxruntime", frame, "ms")
    yield Figure("the same at 30 frames/s", paced["frame"], "ms")
    if mixed:
        yield Figure(f"mean of {len(mixed)} mixed frames", ms["mixed"] / len(mixed), "ms")
    if "mobilenet" in ms:
        yield Figure("int8 MobileNetV2 3x224 alone", ms["mobilenet"], "ms")
        yield Figure("float DenseNet-121 3x224 alone", ms["densenet"], "ms")
        yield Figure("edgepad against MobileNetV2", ms["mobilenet"] / frame, "x faster", "10")
        yield Figure("edgepad against DenseNet-121", ms["densenet"] / frame, "x faster", "110")
        ratio = paced["mobilenet"] / paced["frame"]
        yield Figure("against MobileNetV2, both at 30 frames/s", ratio, "x faster", "8")
    for name in others:
        # A stream's mean, so that the frames on which it searches again are paid for.
        each = _mean(times[name]) if "stream" in name else ms[name]
        yield Figure(f"{name}, against a plain frame", each / frame, "x time")


def _rivals() -> dict[str, Work]:
    if not (find_spec("timm") and find_spec("onnx")):
        return {}
    from edgepad_tools.rivals import rival

    return {"mobilenet": rival("mobilenetv2_100", True), "densenet": rival("densenet121", False)}


def _each(check: Callable[[Grey], object], frames: Sequence[Grey]) -> Work:
    following = itertools.cycle(frames).__next__
    return lambda: check(following())


def _padded(frame: Grey, shape: tuple[int, int]) -> Grey:
    gaps = [((side - own) // 2,) * 2 for side, own in zip(shape, frame.shape, strict=True)]
    return np.pad(frame, gaps, "linear_ramp", end_values=int(frame.mean()))


def drifting(frame: Grey, rng: np.random.Generator) -> list[Grey]:
    """A loop in which the scene drifts by about 2 pixels a frame, under fresh sensor noise."""
    frames = []
    for turn in np.linspace(0, 2 * np.pi, 32, endpoint=False):
        shift = np.array([[1, 0, 12 * np.cos(turn)], [0, 1, 8 * np.sin(turn)]])
        moved = cv2.warpAffine(frame, shift, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        frames.append((moved + rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames


def _interleave(works: Mapping[str, Work], rounds: int) -> dict[str, NDArray[np.float64]]:
    """Milliseconds of each call. Works take short turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            work()  # Brings its weights back into the cache.
            end = perf_counter() + _TURN_SECONDS
            while perf_counter() < end:
                times[name].append(_milliseconds(work))
    return {name: np.array(values) for name, values in times.items()}


def _paced(names: Sequence[str], works: Mapping[str, Work], quick: bool) -> dict[str, float]:
    """Median milliseconds of a call that follows a sleep, and so finds the core cold."""
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(1 if quick else 10):
        for name in names:
            works[name]()
            for _ in range(3 if quick else 15):
                time.sleep(_FRAME_SECONDS)
                times[name].append(_milliseconds(works[name]))
    return {name: float(np.median(values)) for name, values in times.items()}


def _milliseconds(work: Work) -> float:
    start = perf_counter()
    work()
    return 1e3 * (perf_counter() - start)


def _mean(times: NDArray[np.float64]) -> float:
    """Without the slowest hundredth, which is the scheduler's doing."""
    return float(np.sort(times)[: -(-99 * len(times) // 100)].mean())
