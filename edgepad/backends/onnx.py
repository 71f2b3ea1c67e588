"""The onnxruntime back end."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edgepad.backends import Quantization
from edgepad.errors import ModelError

_CPU = "CPUExecutionProvider"
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8, "tensor(int8)": np.int8}
# Threads may run one session at once, each with its own buffers, so the weights are held once.
_OPEN: WeakValueDictionary[tuple[bytes, int, tuple[str, ...]], Any] = WeakValueDictionary()


class OnnxSession:
    # An ONNX graph has no scale on its inputs: an integer input takes the values as they are.
    input_quantization = Quantization()

    def __init__(self, content: bytes, threads: int, providers: Sequence[str]) -> None:
        key = content, threads, tuple(providers)
        self._session = session = _OPEN.get(key) or _OPEN.setdefault(key, _open(*key))
        inputs = session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _INPUT_TYPES:
            found = ", ".join(tensor.type for tensor in inputs)
            raise ModelError(f"expected one float, uint8 or int8 input, found {found}")
        shape = [side if isinstance(side, int) else 1 for side in inputs[0].shape]
        self.input: NDArray[Any] = np.zeros(shape, _INPUT_TYPES[inputs[0].type])
        self._outputs: list[NDArray[Any]] = session.run(None, {inputs[0].name: self.input})

        # Bound once, so that a run copies and allocates nothing.
        self._binding = session.io_binding()
        self._rebind = inputs[0].name if set(providers) - {_CPU} else None
        self._binding.bind_cpu_input(inputs[0].name, self.input)
        for tensor, array in zip(session.get_outputs(), self._outputs, strict=True):
            self._binding.bind_output(
                tensor.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data
            )

    def run(self) -> Sequence[NDArray[Any]]:
        if self._rebind:  # An accelerator copies the input when it is bound, not when it runs.
            self._binding.bind_cpu_input(self._rebind, self.input)
        self._session.run_with_iobinding(self._binding)
        return self._outputs


def _open(content: bytes, threads: int, providers: Sequence[str]) -> Any:
    available = onnxruntime.get_available_providers()
    if missing := [name for name in providers if name not in available]:
        raise ModelError(
            f"this onnxruntime has no {missing[0]}; install a build that has it, "
            f"or choose from {', '.join(available)}"
        )
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Idle threads would otherwise spin, and fill their cores between frames.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(content, options, providers=list(providers) or [_CPU])
    session.disable_fallback()
    if failed := [name for name in providers if name not in session.get_providers()]:
        raise ModelError(f"{failed[0]} did not start; check its driver and libraries")
    return session
