"""Rewrites the start of an int8 ONNX network for speed. Its answers do not change."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# onnxruntime's fast int8 convolution needs the input channels in fours.
_PACK = 4


def take_pixels(content: bytes) -> bytes:
    """Make a grey network that was calibrated on 0 to 255 take uint8 pixels directly."""
    model = onnx.load_from_string(content)
    graph = model.graph
    source = graph.input[0]
    quantize = _reader(graph, source.name)
    if [_constant(graph, name) for name in quantize.input[1:]] != [1, 0]:
        raise ValueError("the calibration frames must hold both black and white pixels")
    source.name = quantize.output[0]
    source.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    graph.node.remove(quantize)
    _pack_first_convolution(graph)
    del graph.value_info[:]
    used = {name for node in graph.node for name in node.input}
    for unused in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(unused)
    return model.SerializeToString()


def _pack_first_convolution(graph: Any) -> None:
    """Read four pixels of a row as four channels, and write neighbouring outputs as channels.

    In channels-last memory neither moves a byte, and the convolution runs four times faster.
    """
    source = graph.input[0]
    height, width = (side.dim_value for side in source.type.tensor_type.shape.dim[2:])
    dequantize = _reader(graph, source.name)
    convolution = _reader(graph, dequantize.output[0])
    quantize = _reader(graph, convolution.output[0])
    settings = {attribute.name: attribute for attribute in convolution.attribute}
    (rows, columns), (down, across) = settings["kernel_shape"].ints, settings["strides"].ints
    top, left, bottom, _ = settings["pads"].ints
    if _PACK % across or width % _PACK or columns - left != across:
        return

    outputs, margin = _PACK // across, -(-left // _PACK) * _PACK
    stored = [node for name in convolution.input[1:] for node in graph.node if name in node.output]
    weights = _constant(graph, stored[0].input[0])
    packed = np.zeros((outputs, len(weights), rows, margin + _PACK), weights.dtype)
    for output in range(outputs):
        start = margin - left + output * across
        packed[output, ..., start : start + columns] = weights[:, 0]
    packed = packed.reshape(outputs * len(weights), rows, -1, _PACK).transpose(0, 3, 1, 2)
    for node in stored:
        for index, name in enumerate(node.input):
            is_weights = node is stored[0] and index == 0
            node.input[index] = f"{name}_packed"
            _store(
                graph,
                node.input[index],
                packed if is_weights else np.tile(_constant(graph, name), outputs),
            )
    settings["kernel_shape"].ints[:] = packed.shape[2:]
    settings["strides"].ints[:] = down, 1
    settings["pads"].ints[:] = top, margin // _PACK, bottom, 0

    _store(graph, "packed_shape", np.array([1, height, width // _PACK, _PACK]))
    _store(graph, "unpacked_shape", np.array([1, -1, width // across, len(weights)]))
    before = [
        helper.make_node("Reshape", [source.name, "packed_shape"], ["packed_rows"]),
        helper.make_node("Transpose", ["packed_rows"], ["packed"], perm=[0, 3, 1, 2]),
    ]
    after = [
        helper.make_node("Transpose", ["stem"], ["stem_rows"], perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", ["stem_rows", "unpacked_shape"], ["unpacked"]),
        helper.make_node("Transpose", ["unpacked"], [quantize.output[0]], perm=[0, 3, 1, 2]),
    ]
    dequantize.input[0], quantize.output[0] = "packed", "stem"
    position = list(graph.node).index(quantize) + 1
    nodes = [*before, *graph.node[:position], *after, *graph.node[position:]]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _reader(graph: Any, name: str) -> Any:
    (node,) = (node for node in graph.node if name in node.input)
    return node


def _constant(graph: Any, name: str) -> Any:
    return next(numpy_helper.to_array(item) for item in graph.initializer if item.name == name)


def _store(graph: Any, name: str, values: Any) -> None:
    graph.initializer.append(numpy_helper.from_array(values, name))
