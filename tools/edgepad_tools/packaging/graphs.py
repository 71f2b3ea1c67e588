"""Float and int8 graphs of a torch network, for each back end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import save_file

from edgepad.images import Grey
from edgepad.model import BACKENDS, Backend, Input
from edgepad_tools.packaging import convert
from edgepad_tools.packaging.folder import Graph
from edgepad_tools.packaging.stem import take_pixels
from edgepad_tools.packaging.tensors import input_shape, to_tensor


def float_graph(network: Any, spec: Input, backend: Backend = "onnx") -> Graph:
    shape = input_shape(spec)
    if backend == "onnx":
        return Graph("onnx", convert.to_onnx(network, shape), "NCHW")
    return Graph("tflite", convert.to_tflite(network, shape), "NHWC")


def int8_graph(graph: Graph, spec: Input, calibration: Sequence[Grey]) -> Graph:
    # A ramp pins the input's scale to the whole grey range, whatever the crops hold.
    ramp = np.linspace(0, 255, spec.width).astype(np.uint8)[None].repeat(spec.height, 0)
    tensors = [to_tensor([crop], spec, graph.layout) for crop in (*calibration, ramp)]
    if graph.backend == "tflite":
        return graph._replace(content=convert.quantize_tflite(graph.content, tensors))
    content = convert.quantize_onnx(graph.content, tensors)
    takes_pixels = (spec.mean, spec.std) == ((0,), (1,))
    return graph._replace(content=take_pixels(content) if takes_pixels else content)


def int8_graphs(
    network: Any, spec: Input, calibration: Sequence[Grey], backends: Sequence[Backend] = BACKENDS
) -> list[Graph]:
    return [
        int8_graph(float_graph(network, spec, backend), spec, calibration) for backend in backends
    ]


def save_weights(network: Any, path: Path) -> None:
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, path)
    path.chmod(0o644)
