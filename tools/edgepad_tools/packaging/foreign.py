"""Writes a foreign classifier into a model folder, with the bundled locator and gates."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgepad.model import (
    FORMAT_VERSION,
    Backend,
    Input,
    ModelFolder,
    ModelSpec,
    NetworkSpec,
    Provenance,
)
from edgepad_tools.packaging.convention import Convention, Shape
from edgepad_tools.packaging.folder import Graph, write_model
from edgepad_tools.packaging.graphs import float_graph, float_weights
from edgepad_tools.packaging.quantize import Calibration, quantize_classifier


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
        """As `write_foreign`. Keeps the float weights where `train` and `explain` can use them."""
        graphs = map(self.graph, backends)
        keeps = self.architecture and len(self.convention.classes) > 1
        return write_foreign(
            folder, name, self.convention, self.shape, graphs, calibration, self if keeps else None
        )


def write_foreign(
    folder: Path,
    name: str,
    convention: Convention,
    shape: Shape,
    floats: Iterable[Graph],
    calibration: Calibration | None,
    origin: TorchClassifier | None = None,
) -> dict[Backend, int]:
    """Fill a draft folder. If quantized, return the held-out verdicts that each graph changed."""
    spec_input = convention.input(*shape)
    graphs = []
    for graph in floats:
        convention.check_outputs(_trial_outputs(graph, spec_input))
        graphs.append(graph)
    bundled = ModelFolder.open()
    spec = ModelSpec(
        format=FORMAT_VERSION,
        name=name[:100],
        threshold=convention.threshold,
        classes=convention.model_classes,
        crop=convention.crop,
        score=convention.rule,
        gates=bundled.spec.gates,
        locator=bundled.spec.locator,
        classifier=NetworkSpec(spec_input, {}),
        provenance=Provenance(origin.architecture) if origin and origin.architecture else None,
    )
    changed: dict[Backend, int] = {}
    if calibration:
        graphs, changed = quantize_classifier(spec, graphs, calibration, foreign=True)
    weights = float_weights(origin.network) if origin else None
    write_model(folder, spec, bundled, classifier=graphs, weights=weights)
    return changed


def _trial_outputs(graph: Graph, spec: Input) -> Any:
    network = graph.open(spec)
    rows = [network.known_answer()]
    for grey in (64, 192):
        network.pixels[:] = grey
        rows.append(np.concatenate([output.ravel() for output in network.run()]))
    return np.array(rows)
