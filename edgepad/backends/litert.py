"""The LiteRT (TensorFlow Lite) back end."""

import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepad.backends import Quantization
from edgepad.errors import EdgepadError, ModelError, missing_extra


class LiteRtSession:
    def __init__(self, content: bytes, threads: int, delegates: Sequence[str]) -> None:
        runtime = _import_runtime()
        loaded = [_load_delegate(runtime, path) for path in delegates]
        try:
            self._interpreter = interpreter = runtime.Interpreter(
                model_content=content, num_threads=threads, experimental_delegates=loaded
            )
        except (
            SystemError,
            ImportError,
        ) as error:  # How a module that was built for numpy 1 fails.
            raise EdgepadError(
                f"the TensorFlow Lite runtime does not work with numpy {np.__version__}; "
                "run pip install 'numpy<2', or install ai-edge-litert in place of tflite-runtime"
            ) from error
        interpreter.allocate_tensors()
        inputs = interpreter.get_input_details()
        if len(inputs) != 1:
            raise ModelError(f"expected one input, found {len(inputs)}")
        self._input_index = inputs[0]["index"]
        self.input: NDArray[Any] = np.zeros(inputs[0]["shape"], inputs[0]["dtype"])
        self.input_quantization = _quantization(inputs[0]) or Quantization()
        self._outputs = [
            (tensor["index"], _real_values(tensor)) for tensor in interpreter.get_output_details()
        ]

    def run(self) -> Sequence[NDArray[Any]]:
        interpreter = self._interpreter
        interpreter.set_tensor(self._input_index, self.input)
        interpreter.invoke()
        outputs = []
        for index, real_values in self._outputs:
            stored = interpreter.get_tensor(index)
            outputs.append(stored if real_values is None else real_values.take(stored))
        return outputs


def _quantization(tensor: dict[str, Any]) -> Quantization | None:
    """Float tensors report a scale of 0, which must not be applied."""
    scale, zero_point = tensor["quantization"]
    return Quantization(scale, zero_point) if scale and tensor["dtype"] != np.float32 else None


def _real_values(tensor: dict[str, Any]) -> NDArray[np.float32] | None:
    """The real value of each stored integer. Negative ones index it from the end."""
    if (quantization := _quantization(tensor)) is None:
        return None
    width = np.dtype(tensor["dtype"]).itemsize
    if width > 2:
        raise ModelError(f"expected 8- or 16-bit quantized outputs, found {8 * width}-bit")
    stored = np.arange(256**width).astype(tensor["dtype"]).astype(np.float32)
    return (stored - quantization.zero_point) * np.float32(quantization.scale)


def _import_runtime() -> ModuleType:
    for package in ("ai_edge_litert", "tflite_runtime"):
        try:
            return importlib.import_module(f"{package}.interpreter")
        except ImportError:
            continue
    raise missing_extra("ai-edge-litert", "tflite")


def _load_delegate(runtime: ModuleType, path: str) -> Any:
    try:
        return runtime.load_delegate(path)
    except (OSError, ValueError, AttributeError) as error:
        raise ModelError(f"cannot load the delegate {path} ({error}); install it") from error
