"""One small interface over onnxruntime and LiteRT."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from edgepad.errors import EdgepadError
from edgepad.model import BACKENDS


class Quantization(NamedTuple):
    """real = (stored - zero_point) * scale"""

    scale: float = 1.0
    zero_point: int = 0


class Session(Protocol):
    """A loaded network with its own buffers, for one thread at a time."""

    input: NDArray[Any]
    input_quantization: Quantization

    def run(self) -> Sequence[NDArray[Any]]:
        """Run on `input`. Outputs are real-valued, and valid until the next run."""


class Runtime(NamedTuple):
    """Where networks run. `accelerators` are onnxruntime providers or LiteRT delegate paths."""

    backend: str = "onnx"
    threads: int = 1
    accelerators: tuple[str, ...] = ()

    def check(self) -> None:
        if self.backend not in BACKENDS:
            raise EdgepadError(f"no back end {self.backend!r}; choose {' or '.join(BACKENDS)}")
        if not 1 <= self.threads <= 256:
            raise EdgepadError(f"threads is {self.threads}; give 1 to 256")

    def open(self, content: bytes) -> Session:
        if self.backend == "tflite":
            from edgepad.backends.litert import LiteRtSession

            return LiteRtSession(content, self.threads, self.accelerators)
        from edgepad.backends.onnx import OnnxSession

        return OnnxSession(content, self.threads, self.accelerators)
