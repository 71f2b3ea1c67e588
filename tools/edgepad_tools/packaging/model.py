"""Writes float networks as a whole int8 model folder, if quantizing keeps their verdicts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from edgepad.crop import crop_into
from edgepad.images import Grey
from edgepad.model import Backend, ModelSpec
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.agreement import check_agreement
from edgepad_tools.packaging.folder import write_network, write_spec
from edgepad_tools.packaging.graphs import float_graph, int8_graphs, save_weights

CALIBRATION_FRAMES = 256


def write_classifier(
    folder: Path,
    spec: ModelSpec,
    network: Any,
    calibration: Sequence[Grey],
    validation: Sequence[EyeImage],
    backends: Sequence[Backend],
) -> dict[Backend, int]:
    """Finish the folder. Returns how many validation verdicts int8 changed, for each back end."""
    network_input = spec.classifier.input
    graphs = int8_graphs(network, network_input, calibration[:CALIBRATION_FRAMES], backends)
    spec = replace(spec, classifier=write_network(folder, "classifier", network_input, graphs))
    if spec.provenance and spec.provenance.weights:
        save_weights(network, folder / spec.provenance.weights)
    write_spec(folder, spec)

    crops = np.empty((len(validation), network_input.height, network_input.width), np.uint8)
    for crop, eye in zip(crops, validation, strict=True):
        crop_into(crop, eye.pixels, eye.iris, spec.crop)
    exact = float_graph(network, network_input)
    return {graph.backend: check_agreement(spec, exact, graph, list(crops)) for graph in graphs}
