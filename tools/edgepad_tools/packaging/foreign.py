"""Writes a foreign classifier into a model folder, with the bundled locator and gates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edgepad.model import Backend, Input, ModelFolder, NetworkSpec, Provenance
from edgepad_tools.packaging.convention import Convention, Shape
from edgepad_tools.packaging.folder import Graph, descended, write_model
from edgepad_tools.packaging.graphs import float_graph, float_weights
from edgepad_tools.packaging.quantize import Calibration, quantize_classifier


class ForeignClassifier(NamedTuple):
    # A torch module, or a graph that is already converted.
    network: Any
    convention: Convention
    shape: Shape
    # The name under which timm rebuilds the network, if it can.
    architecture: str | None = None

    @property
    def input(self) -> Input:
        return self.convention.input(*self.shape)

    def graph(self, backend: Backend) -> Graph:
        network = self.network
        return network if isinstance(network, Graph) else float_graph(network, self.input, backend)

    def write(
        self, folder: Path, name: str, backends: Sequence[Backend], crops: Calibration | None = None
    ) -> dict[Backend, int]:
        """Fill a draft folder. Given `crops`, quantize, and count the verdicts that changed."""
        bundled, convention = ModelFolder.open(), self.convention
        # The float weights are kept where `train` and `explain` can use them.
        architecture = self.architecture if len(convention.classes) > 1 else None
        spec = replace(
            bundled.spec,
            name=name[:100],
            threshold=convention.threshold,
            classes=convention.model_classes,
            crop=convention.crop,
            score=convention.rule,
            classifier=NetworkSpec(self.input, {}),
            head=None,
            opinion=None,
            # Nothing shows that this classifier is right on a poor frame.
            gates=replace(bundled.spec.gates, accuse_from={}),
            provenance=Provenance(architecture) if architecture else None,
        )
        floats = [*map(self.graph, backends)]
        for graph in floats:
            convention.check_outputs(_trial_outputs(graph, self.input))
        graphs, changed = (
            quantize_classifier(spec, floats, crops, foreign=True) if crops else (floats, {})
        )
        weights = float_weights(self.network) if architecture else None
        step = "imported a classifier, keeping the locator and inspector"
        spec = descended(spec, bundled, step, "those of the imported network")
        write_model(folder, spec, bundled, classifier=graphs, weights=weights)
        return changed


def _trial_outputs(graph: Graph, spec: Input) -> Any:
    network = graph.open(spec)
    rows = [network.known_answer()]
    for grey in (64, 192):
        network.pixels[:] = grey
        rows.append(np.concatenate([output.ravel() for output in network.run()]))
    return np.array(rows)
