"""Writes a foreign classifier into a model folder, with the bundled locator and gates."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad.model import FORMAT_VERSION, Backend, Input, ModelFolder, ModelSpec, Provenance
from edgepad_tools.packaging import convert
from edgepad_tools.packaging.agreement import check_agreement
from edgepad_tools.packaging.convention import Convention, Shape
from edgepad_tools.packaging.folder import Graph, copy_network, write_network, write_spec
from edgepad_tools.packaging.graphs import float_graph, save_weights
from edgepad_tools.packaging.tensors import to_tensor

WEIGHTS_FILE = "classifier.safetensors"
_PER_CHANNEL_OPSET = 13


class Calibration(NamedTuple):
    """Crops that set the int8 ranges, and others on which int8 must agree with float."""

    ranges: Sequence[Grey]
    held_out: Sequence[Grey]


class TorchClassifier(NamedTuple):
    network: Any
    convention: Convention
    shape: Shape
    # The name under which timm rebuilds the network, if it can.
    architecture: str | None = None

    @property
    def input(self) -> Input:
        return self.convention.input(*self.shape)

    def graph(self, backend: Backend) -> Graph:
        return float_graph(self.network, self.input, backend)

    def write(
        self,
        folder: Path,
        name: str,
        backends: Sequence[Backend],
        calibration: Calibration | None = None,
    ) -> dict[Backend, int]:
        """As `write_model`. Keeps the float weights where `train` and `explain` can use them."""
        provenance = None
        if self.architecture and len(self.convention.classes) > 1:
            save_weights(self.network, folder / WEIGHTS_FILE)
            provenance = Provenance(self.architecture, WEIGHTS_FILE)
        graphs = map(self.graph, backends)
        return write_model(
            folder, name, self.convention, self.shape, graphs, calibration, provenance
        )


def write_model(
    folder: Path,
    name: str,
    convention: Convention,
    shape: Shape,
    sources: Iterable[Graph],
    calibration: Calibration | None,
    provenance: Provenance | None = None,
) -> dict[Backend, int]:
    """Fill a draft folder. If quantized, return the held-out verdicts that each graph changed."""
    spec_input = convention.input(*shape)
    graphs = []
    for graph in sources:
        convention.check_outputs(_trial_outputs(graph, spec_input))
        graphs.append(graph)
    written = [_quantize(g, spec_input, calibration.ranges) if calibration else g for g in graphs]
    bundled = ModelFolder.open()
    spec = ModelSpec(
        format=FORMAT_VERSION,
        name=name[:100],
        threshold=convention.threshold,
        classes=convention.model_classes,
        crop=convention.crop,
        score=convention.rule,
        gates=bundled.spec.gates,
        locator=copy_network(folder, bundled, bundled.spec.locator),
        classifier=write_network(folder, "classifier", spec_input, written),
        provenance=provenance,
    )
    write_spec(folder, spec)
    return {
        exact.backend: check_agreement(spec, exact, int8, calibration.held_out)
        for exact, int8 in zip(graphs, written, strict=True)
        if calibration
    }


def _trial_outputs(graph: Graph, spec: Input) -> Any:
    network = graph.open(spec)
    rows = [network.known_answer()]
    for grey in (64, 192):
        network.pixels[:] = grey
        rows.append(np.concatenate([output.ravel() for output in network.run()]))
    return np.array(rows)


def _quantize(graph: Graph, spec: Input, crops: Sequence[Grey]) -> Graph:
    """Not `int8_graph`, which also rewrites a first convolution that a stranger's may lack."""
    quantize = _quantize_onnx if graph.backend == "onnx" else convert.quantize_tflite
    tensors = (to_tensor([crop], spec, graph.layout) for crop in crops)
    try:
        int8 = graph._replace(content=quantize(graph.content, tensors))
        int8.open(spec)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # The quantizers share no error type.
        raise EdgepadError(
            f"cannot quantize the {graph.backend} network ({error}); "
            "give its float form, or leave out --quantize"
        ) from error
    return int8


def _quantize_onnx(content: bytes, tensors: Iterable[convert.Tensor]) -> bytes:
    model = onnx.load_from_string(content)
    if any(not used.domain and used.version < _PER_CHANNEL_OPSET for used in model.opset_import):
        model = onnx.version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    return convert.quantize_onnx(model.SerializeToString(), tensors)
