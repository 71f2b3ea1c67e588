"""A network that takes grey pixels, whatever its layout, scaling and back end."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edgepad.backends import Runtime, Session
from edgepad.errors import EdgepadError, ModelError
from edgepad.images import Grey
from edgepad.model import Input, ModelFolder, NetworkSpec

# Relative error allowed in the known answer. Kernels round differently by a few parts in a
# hundred; int8 saturation on a CPU without VNNI is off by tens.
KNOWN_ANSWER_TOLERANCE = 0.1


class Network:
    """Write into `pixels`, then `run()`. For one thread at a time."""

    def __init__(self, session: Session, spec: Input, layout: str) -> None:
        channels = len(spec.mean)
        channels_first = layout == "NCHW"
        size = (spec.height, spec.width)
        expected = (1, channels, *size) if channels_first else (1, *size, channels)
        if session.input.shape != expected:
            raise ModelError(
                f"expected a {layout} input of {expected}, found {session.input.shape}"
            )
        self._session = session
        tensor = session.input[0]
        planes = list(tensor if channels_first else np.moveaxis(tensor, -1, 0))
        tables = [_input_table(session, real) for real in scaled_greys(spec)]
        if channels == 1 and tensor.dtype == np.uint8 and (tables[0] == np.arange(256)).all():
            self.pixels: Grey = planes[0]
            self._conversions = []
        else:
            self.pixels = np.zeros(size, np.uint8)
            self._conversions = list(zip(planes, tables, strict=True))

    def run(self) -> Sequence[NDArray[Any]]:
        for plane, table in self._conversions:
            plane[:] = cv2.LUT(self.pixels, table)
        return self._session.run()

    def known_answer(self) -> NDArray[np.float32]:
        """Every output for a fixed pattern that spans the whole grey range."""
        y, x = np.indices(self.pixels.shape)
        rings = (x - x.max() // 2) ** 2 + (y - y.max() // 2) ** 2
        self.pixels[:] = abs((rings // 8 + x * y % 23) % 510 - 255)
        return np.concatenate([output.ravel() for output in self.run()], dtype=np.float32)


def open_network(folder: ModelFolder, spec: NetworkSpec, runtime: Runtime) -> Network:
    """Load a network of a model folder, and prove that it computes rightly on this machine."""
    file = next((file for backend, file in spec.files.items() if backend == runtime.backend), None)
    if file is None:
        raise ModelError(
            f"{folder.path} has no {runtime.backend} network; use the {' or '.join(spec.files)} "
            "back end, or run `edgepad export`"
        )
    path, content = folder.path / file.name, folder.read(file)
    try:
        network = Network(runtime.open(content), spec.input, file.layout)
        found = network.known_answer()
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    except EdgepadError:
        raise
    except Exception as error:  # The runtimes share no error type.
        raise ModelError(f"cannot load {path} ({error}); export it again") from error
    expected = np.array(file.known_answer)
    allowed = KNOWN_ANSWER_TOLERANCE * np.linalg.norm(expected)
    if found.shape != expected.shape or not np.linalg.norm(found - expected) <= allowed:
        raise ModelError(
            f"{path} gives a wrong known answer on this machine; "
            "try the other back end or no accelerator, or export the model again"
        )
    return network


def scaled_greys(spec: Input) -> NDArray[np.float32]:
    """For each channel, the value that the network is fed for each grey."""
    return ((np.arange(256) - np.c_[list(spec.mean)]) / np.c_[list(spec.std)]).astype(np.float32)


def _input_table(session: Session, real: NDArray[np.float32]) -> NDArray[Any]:
    """What to store in the input tensor for each grey value."""
    dtype = session.input.dtype
    if dtype.kind == "f":
        return real.astype(dtype)
    scale, zero_point = session.input_quantization
    limits = np.iinfo(dtype)
    return np.clip(np.rint(real / scale) + zero_point, limits.min, limits.max).astype(dtype)
