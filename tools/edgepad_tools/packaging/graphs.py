"""A torch network as a float graph for each back end, and as stored weights."""

from typing import Any

from safetensors.torch import save

from edgepad.model import Backend, Input
from edgepad_tools.packaging import convert
from edgepad_tools.packaging.folder import Graph
from edgepad_tools.packaging.tensors import input_shape


def float_graph(network: Any, spec: Input, backend: Backend = "onnx") -> Graph:
    shape = input_shape(spec)
    if backend == "onnx":
        return Graph("onnx", convert.to_onnx(network, shape), "NCHW")
    return Graph("tflite", convert.to_tflite(network, shape), "NHWC")


def float_weights(network: Any) -> bytes:
    return save({name: value.contiguous() for name, value in network.state_dict().items()})
