"""Turns float graphs into int8 ones, and holds a classifier to its float verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from operator import ne
from typing import NamedTuple

import numpy as np

from edgepad.classifier import Classifier
from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad.model import Backend, Input, ModelSpec
from edgepad_tools.packaging import convert
from edgepad_tools.packaging.folder import Graph
from edgepad_tools.packaging.stem import take_pixels
from edgepad_tools.packaging.tensors import to_tensor

CALIBRATION_FRAMES = 256
MAX_DISAGREEMENT = 0.005


class Calibration(NamedTuple):
    """Crops that set the int8 ranges, and others on which int8 must agree with float."""

    ranges: Sequence[Grey]
    held_out: Sequence[Grey]


def quantize(graph: Graph, spec: Input, crops: Sequence[Grey], foreign: bool = False) -> Graph:
    """A `foreign` graph may lack the first convolution that edgepad's own have rewritten."""
    # A ramp pins the input's scale to the whole grey range, whatever the crops hold.
    ramp = np.linspace(0, 255, spec.width).astype(np.uint8)[None].repeat(spec.height, 0)
    tensors = (to_tensor([c], spec, graph.layout) for c in (crops if foreign else [*crops, ramp]))
    to_int8 = convert.quantize_onnx if graph.backend == "onnx" else convert.quantize_tflite
    try:
        int8 = graph._replace(content=to_int8(graph.content, tensors))
        int8.open(spec)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # The quantizers share no error type.
        fix = "; give its float form, or leave out --quantize" if foreign else ""
        raise EdgepadError(f"cannot quantize the {graph.backend} network ({error}){fix}") from error
    if not foreign and graph.backend == "onnx" and (spec.mean, spec.std) == ((0,), (1,)):
        return int8._replace(content=take_pixels(int8.content))
    return int8


def quantize_classifier(
    spec: ModelSpec, floats: Iterable[Graph], calibration: Calibration, foreign: bool = False
) -> tuple[list[Graph], dict[Backend, int]]:
    """The int8 graphs, and how many held-out verdicts each changed. Raises if too many did."""
    graphs, changed, crops = [], {}, calibration.held_out
    for exact in floats:
        int8 = quantize(exact, spec.classifier.input, calibration.ranges, foreign)
        differing = sum(
            map(ne, _verdicts(spec, exact, crops), _verdicts(spec, int8, crops), strict=True)
        )
        if differing > MAX_DISAGREEMENT * len(crops):
            raise EdgepadError(
                f"int8 {int8.backend} and float verdicts differ on {differing} of {len(crops)} "
                f"validation frames, more than {MAX_DISAGREEMENT:.1%}; "
                "train for longer, or calibrate on frames like those that the model will see"
            )
        graphs.append(int8)
        changed[int8.backend] = differing
    return graphs, changed


def _verdicts(spec: ModelSpec, graph: Graph, crops: Sequence[Grey]) -> Iterator[bool]:
    classifier = Classifier(graph.open(spec.classifier.input), spec)
    for crop in crops:
        classifier.pixels[:] = crop
        yield classifier.read().score >= spec.threshold
