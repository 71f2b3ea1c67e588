"""Trained networks as int8 graphs for each back end."""

from collections.abc import Sequence
from typing import Any

from edgepad.images import Grey
from edgepad.model import Backend, Input, ModelSpec
from edgepad_tools.examples import Example
from edgepad_tools.packaging.convert import quantize_weights
from edgepad_tools.packaging.folder import Graph
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.packaging.quantize import Calibration, quantize, quantize_classifier
from edgepad_tools.packaging.tensors import crop_of, input_shape


def int8_classifier(
    spec: ModelSpec,
    body: Any,
    ranges: Sequence[Grey],
    validation: Sequence[Example],
    backends: Sequence[Backend],
) -> tuple[list[Graph], dict[Backend, int]]:
    network_input = spec.classifier.input
    held_out = [crop_of(case.eye, spec.crop, input_shape(network_input)) for case in validation]
    floats = (float_graph(body, network_input, backend) for backend in backends)
    return quantize_classifier(spec, floats, Calibration(ranges, held_out))


def int8_finder(
    network: Any, spec: Input, ranges: Sequence[Grey], backends: Sequence[Backend]
) -> list[Graph]:
    return [quantize(float_graph(network, spec, backend), spec, ranges) for backend in backends]


def int8_transformer(network: Any, spec: Input, backends: Sequence[Backend]) -> list[Graph]:
    floats = (float_graph(network, spec, backend) for backend in backends)
    return [g._replace(content=quantize_weights(g.backend, g.content)) for g in floats]
