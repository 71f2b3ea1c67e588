"""Reads an ONNX or TFLite file, and finds the layout and size of its input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import onnx
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

from edgepad.backends import Runtime
from edgepad.errors import EdgepadError
from edgepad_tools.packaging.convention import Shape
from edgepad_tools.packaging.folder import Graph

MAX_SIDE = 2048
_CHANNELS = (1, 3)


def read_graph(path: Path, size: Sequence[int] | None) -> tuple[Graph, Shape]:
    """`size` is (width, height), for a network that takes any."""
    try:
        if path.suffix.lower() == ".onnx":
            return _read_onnx(path, size)
        content = path.read_bytes()
        layout, shape = _describe(Runtime("tflite").open(content).input.shape, size)
        return Graph("tflite", content, layout), shape
    except EdgepadError, OSError:
        raise
    except Exception as error:  # The runtimes share no error type.
        raise EdgepadError(f"cannot load {path} ({error}); export it again") from error


def _read_onnx(path: Path, size: Sequence[int] | None) -> tuple[Graph, Shape]:
    model = onnx.load(path, format="protobuf")
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [tensor for tensor in model.graph.input if tensor.name not in constants]
    if len(inputs) != 1:
        raise EdgepadError(f"{path} has {len(inputs)} inputs; export it with the image alone")
    sides = [max(side.dim_value, 0) for side in inputs[0].type.tensor_type.shape.dim]
    layout, shape = _describe(sides, size)
    fixed = [1, *shape] if layout == "NCHW" else [1, *shape[1:], shape[0]]
    make_input_shape_fixed(model.graph, inputs[0].name, fixed)
    content = model.SerializeToString()
    Runtime("onnx").open(content)
    return Graph("onnx", content, layout), shape


def _describe(
    sides: Sequence[int], size: Sequence[int] | None
) -> tuple[Literal["NCHW", "NHWC"], Shape]:
    """A side of 0 is one that the network leaves open."""
    if len(sides) != 4 or sides[0] > 1 or (sides[1] in _CHANNELS) == (sides[3] in _CHANNELS):
        raise EdgepadError(
            f"the network's input is {tuple(sides)}; export it to take one image of 1 or 3 "
            "channels, as NCHW or NHWC"
        )
    first = sides[1] in _CHANNELS
    channels, height, width = sides[1:] if first else (sides[3], *sides[1:3])
    if size and (width or size[0], height or size[1]) != tuple(size):
        raise EdgepadError(f"the network takes {width}x{height} only; leave out --size")
    width, height = size or (width, height)
    if not (width and height):
        raise EdgepadError("the network takes any size; give its training size with --size")
    if max(width, height) > MAX_SIDE:
        raise EdgepadError(f"the network takes {width}x{height}; the limit is {MAX_SIDE} a side")
    return "NCHW" if first else "NHWC", (channels, height, width)
