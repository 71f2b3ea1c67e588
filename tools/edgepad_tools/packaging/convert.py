"""Converts torch networks to ONNX and TFLite, and quantizes them statically to int8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

Tensor = NDArray[np.float32]

# What `reduce_range` leaves of int8, each side of zero.
WEIGHT_LEVELS = 64
_PER_CHANNEL_OPSET = 13


def to_onnx(network: Any, shape: Sequence[int]) -> bytes:
    import torch

    content = io.BytesIO()
    with _quiet():
        torch.onnx.export(
            network.eval(),
            (torch.zeros(*shape),),
            content,
            input_names=["image"],
            output_names=["output"],
            opset_version=17,
            dynamo=False,
        )
    return content.getvalue()


def quantize_onnx(content: bytes, calibration: Iterable[Tensor]) -> bytes:
    """Calibration tensors are whole network inputs, batch axis included."""
    model = onnx.load_from_string(content)
    if any(not used.domain and used.version < _PER_CHANNEL_OPSET for used in model.opset_import):
        model = onnx.version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    name = model.graph.input[0].name
    feeds = ({name: tensor} for tensor in calibration)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Tensor] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder, _quiet():
        prepared, quantized = Path(folder, "prepared.onnx"), Path(folder, "int8.onnx")
        quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            quantized,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            # int8 activations run 2 to 3 times slower on x86.
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            # 7-bit weights: without VNNI, x86 sums pairs of products in 16 bits and saturates.
            reduce_range=True,
        )
        return quantized.read_bytes()


def to_tflite(network: Any, shape: Sequence[int]) -> bytes:
    """`shape` is NCHW, as torch takes it. The converted network takes NHWC."""
    with tempfile.TemporaryDirectory() as folder, _quiet():
        import litert_torch
        import torch

        channels_last = litert_torch.to_channel_last_io(network.eval(), args=[0]).eval()
        example = torch.zeros(*shape).permute(0, 2, 3, 1).contiguous()
        path = Path(folder, "float.tflite")
        litert_torch.convert(channels_last, (example,)).export(str(path))
        return path.read_bytes()


def quantize_tflite(content: bytes, calibration: Iterable[Tensor]) -> bytes:
    """Calibration tensors are whole network inputs, batch axis included."""
    with _quiet():
        from ai_edge_litert.interpreter import Interpreter
        from ai_edge_quantizer import calibrator, quantizer, recipe, recipe_manager
        from ai_edge_quantizer.utils.qsv_utils import min_max_update

        ((key, signature),) = Interpreter(model_content=content).get_signature_list().items()
        job = quantizer.Quantizer(bytearray(content), recipe.static_wi8_ai8())
        feeds = [{signature["inputs"][0]: tensor} for tensor in calibration]
        # Its default, a moving average of each frame's range, clips every brighter frame.
        ranges = calibrator.Calibrator(content, num_threads=1, qsv_update_func=min_max_update)
        recipes = recipe_manager.RecipeManager()
        recipes.load_quantization_recipe(recipe.static_wi8_ai8())
        ranges.calibrate({key: feeds}, recipes)
        return bytes(job.quantize(_as_in_onnx(content, ranges.get_model_qsvs())).quantized_model)


def _as_in_onnx(content: bytes, ranges: dict[str, Any]) -> dict[str, Any]:
    """The ranges that give the same integers as `quantize_onnx`, so that the back ends agree."""
    from ai_edge_litert.schema_py_generated import BuiltinOperator as Operator
    from ai_edge_quantizer.utils import tfl_flatbuffer_utils as flatbuffer

    model = flatbuffer.read_model(bytearray(content))
    graph = model.subgraphs[0]
    names = [flatbuffer.get_tensor_name(tensor) for tensor in graph.tensors]
    summed_axes = {Operator.CONV_2D: (1, 2, 3), Operator.DEPTHWISE_CONV_2D: (0, 1, 2)}
    for node in reversed(graph.operators):
        operator = model.operatorCodes[node.opcodeIndex].builtinCode
        if operator in (Operator.MINIMUM, Operator.MAXIMUM):  # What is clamped away needs no room.
            source, result = names[node.inputs[0]], names[node.outputs[0]]
            ranges[source] = ranges.get(result, ranges.get(source))
        elif axes := summed_axes.get(operator):
            weights = flatbuffer.get_tensor_data(graph.tensors[node.inputs[1]], model.buffers)
            if weights is not None:
                reach = abs(weights).max(axes, keepdims=True) * (127 / WEIGHT_LEVELS)
                ranges[names[node.inputs[1]]] = {"min": -reach, "max": reach}
    return ranges


def quantize_weights(backend: str, content: bytes) -> bytes:
    """int8 products, with each input scaled as it comes.

    For a transformer, whose few huge activations would leave the rest no room on a fixed scale.
    """
    with tempfile.TemporaryDirectory() as folder, _quiet():
        if backend == "tflite":
            from ai_edge_quantizer import quantizer, recipe

            job = quantizer.Quantizer(bytearray(content), recipe.dynamic_wi8_afp32())
            return bytes(job.quantize().quantized_model)
        prepared, quantized = Path(folder, "prepared.onnx"), Path(folder, "int8.onnx")
        model = onnx.load_from_string(content)
        quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)
        quantization.quantize_dynamic(prepared, quantized, ["MatMul"], True, reduce_range=True)
        return quantized.read_bytes()


@contextmanager
def _quiet() -> Iterator[None]:
    """The converters log advice that is meant for their own developers."""
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)
