"""The headline: a whole frame on one core, beside the classifiers of TL-PAD and D-NetPAD."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from time import perf_counter

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray

from edgepad import Detector
from edgepad.backends import Runtime
from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad.model import ModelFolder
from edgepad.network import open_network
from edgepad_tools.bench import Figure
from edgepad_tools.packaging import convert
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.simulate.drawn import draw_eye
from edgepad_tools.training.networks import load_classifier

Work = Callable[[], object]

_SIZES = (320, 240), (1280, 960), (2592, 1944)
_TURN_SECONDS = 0.03


def measure(quick: bool) -> Iterator[Figure]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    detector, folder = Detector(), ModelFolder.open()
    frames = [draw_eye(rng).pixels for _ in range(8)]
    if any(detector.check(frame).score is None for frame in frames):
        raise EdgepadError("a drawn eye is undecided, so it would not time every stage")
    networks = [
        open_network(folder, spec, Runtime())
        for spec in (folder.spec.locator, folder.spec.classifier)
    ]
    exact = float_graph(load_classifier(folder), folder.spec.classifier.input)
    moving = _moving(frames[0], rng)
    works: dict[str, Work] = {
        "onnx": _each(detector.check, frames),
        "tflite": _each(Detector(backend="tflite").check, frames),
        "networks": lambda: [network.run() for network in networks],
        "int8": networks[1].run,
        "float": exact.open(folder.spec.classifier.input).run,
        "stills": _each(detector.check, moving),
        "stream": _each(detector.stream().check, moving),
        "empty": _each(detector.stream().check, _moving(np.full_like(frames[0], 60), rng)),
        "mobilenet": _rival("mobilenetv2_100", quantize=True),
        "densenet": _rival("densenet121", quantize=False),
    }
    for size in _SIZES:
        works[str(size)] = _each(
            detector.check, [np.asarray(cv2.resize(frame, size), np.uint8) for frame in frames[:2]]
        )
    times = _interleave(works, rounds=2 if quick else 40)
    ms = {name: float(np.median(values)) for name, values in times.items()}

    frame = ms["onnx"]
    yield Figure("edgepad, 640x480 array to decision, onnxruntime", frame, "ms")
    yield Figure("int8 MobileNetV2 3x224 alone", ms["mobilenet"], "ms")
    yield Figure("float DenseNet-121 3x224 alone", ms["densenet"], "ms")
    yield Figure("edgepad against MobileNetV2", ms["mobilenet"] / frame, "x faster", "6")
    yield Figure("edgepad against DenseNet-121", ms["densenet"] / frame, "x faster", "90")
    yield Figure("LiteRT against onnxruntime", ms["tflite"] / frame, "x time", "within 1.3")
    p99 = float(np.quantile(times["onnx"], 0.99))
    yield Figure("p99 against the median", p99 / frame, "x time", "within 2")
    yield Figure("outside the networks", 100 * (1 - ms["networks"] / frame), "%", "under 20")
    yield Figure("classifier, int8 against float", ms["float"] / ms["int8"], "x faster")
    # Means, so that the frames on which the locator runs again are paid for.
    stills, stream, empty = (_mean(times[name]) for name in ("stills", "stream", "empty"))
    yield Figure("a stream with a moving eye, against stills", stills / stream, "x faster", "1.3")
    yield Figure("a stream with nobody there, against a frame", empty / stills, "x time", "0.1")
    for width, height in _SIZES:
        ratio = ms[str((width, height))] / frame
        target = f"at most {width * height / (640 * 480):.1f}" if width > 640 else "at most 1"
        yield Figure(f"a {width}x{height} frame against 640x480", ratio, "x time", target)


def _each(check: Callable[[Grey], object], frames: list[Grey]) -> Work:
    following = itertools.cycle(frames).__next__
    return lambda: check(following())


def _moving(frame: Grey, rng: np.random.Generator) -> list[Grey]:
    """A loop in which the scene drifts by about 2 pixels a frame, under fresh sensor noise."""
    frames = []
    for turn in np.linspace(0, 2 * np.pi, 32, endpoint=False):
        shift = np.array([[1, 0, 12 * np.cos(turn)], [0, 1, 8 * np.sin(turn)]])
        moved = cv2.warpAffine(frame, shift, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        frames.append((moved + rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames


def _rival(architecture: str, quantize: bool) -> Work:
    """Run as edgepad's networks are: pre-processed, uint8 activations, buffers bound once."""
    torch.manual_seed(0)
    shape = 1, 3, 224, 224
    network = timm.create_model(architecture, num_classes=2)
    # Weights do not change the time, but untrained batch norms would shrink every value to zero.
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn(2, *shape[1:])], network)
    content, example = convert.to_onnx(network, shape), torch.randn(*shape).numpy()
    session = Runtime().open(convert.quantize_onnx(content, [example]) if quantize else content)
    session.input[:] = example
    return session.run


def _interleave(works: Mapping[str, Work], rounds: int) -> dict[str, NDArray[np.float64]]:
    """Milliseconds of each call. Works take short turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            work()  # Brings its weights back into the cache.
            start = end = perf_counter()
            while end < start + _TURN_SECONDS:
                before = perf_counter()
                work()
                end = perf_counter()
                times[name].append(end - before)
    return {name: 1e3 * np.array(values) for name, values in times.items()}


def _mean(times: NDArray[np.float64]) -> float:
    """Without the slowest hundredth, which is the scheduler's doing."""
    return float(np.sort(times)[: -(-99 * len(times) // 100)].mean())
