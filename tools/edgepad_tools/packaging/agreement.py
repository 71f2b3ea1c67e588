"""Checks that quantization has not changed a classifier's verdicts."""

from collections.abc import Sequence

from edgepad.classifier import Classifier
from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad.model import ModelSpec
from edgepad_tools.packaging.folder import Graph

MAX_DISAGREEMENT = 0.005


def check_agreement(spec: ModelSpec, exact: Graph, int8: Graph, crops: Sequence[Grey]) -> int:
    """Count the held-out crops on which the verdicts differ; raise if there are too many."""
    pairs = zip(_verdicts(spec, exact, crops), _verdicts(spec, int8, crops), strict=True)
    differing = sum(first != second for first, second in pairs)
    if differing > MAX_DISAGREEMENT * len(crops):
        raise EdgepadError(
            f"int8 {int8.backend} and float verdicts differ on {differing} of {len(crops)} "
            f"validation frames, more than {MAX_DISAGREEMENT:.1%}; "
            "train for longer, or calibrate on frames like those that the model will see"
        )
    return differing


def _verdicts(spec: ModelSpec, graph: Graph, crops: Sequence[Grey]) -> list[bool]:
    classifier = Classifier(graph.open(spec.classifier.input), spec)
    verdicts = []
    for crop in crops:
        classifier.pixels[:] = crop
        verdicts.append(classifier.read().score >= spec.threshold)
    return verdicts
