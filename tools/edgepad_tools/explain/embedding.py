"""t-SNE of the features after each block, coloured by class and by sensor."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from edgepad.errors import EdgepadError
from edgepad_tools.charts import add_legend, add_title, new_chart
from edgepad_tools.explain.probe import Probe, View, class_of
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import UNSPECIFIED, Floats

OUTPUT = "output"
_MIN_FRAMES = 4
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")
_MARKERS = "o^s"


class Embedding(NamedTuple):
    samples: list[Sample]
    # For each block, a point for each sample.
    points: dict[str, Floats]


def embed(probe: Probe, views: Iterable[View]) -> Embedding:
    """A model without float weights shows only its output."""
    layers = probe.layers
    samples, features = [], defaultdict(list)
    for sample, pixels, (iris,) in views:
        crop = probe.crop(pixels, iris)
        blocks = layers.pooled_blocks(crop) if layers else {}
        for name, vector in {**blocks, OUTPUT: probe.read(crop).features.copy()}.items():
            features[name].append(vector)
        samples.append(sample)
    if len(samples) < _MIN_FRAMES:
        raise EdgepadError(f"t-SNE needs {_MIN_FRAMES} decided frames or more; give a larger set")
    return Embedding(samples, {name: _tsne(np.array(rows)) for name, rows in features.items()})


def embedding_chart(embedding: Embedding) -> Figure:
    samples, points = embedding
    colourings = {
        "Class": [class_of(sample) for sample in samples],
        "Sensor": [sample.sensor or UNSPECIFIED for sample in samples],
    }
    chart = new_chart(2.6 * len(points) + 2.5, 5.8)
    grid = chart.subplots(len(colourings), len(points), squeeze=False)
    for panels, (title, names) in zip(grid, colourings.items(), strict=True):
        for axes, (block, xy) in zip(panels, points.items(), strict=True):
            dots = _scatter(axes, xy, names)
            axes.set(xticks=[], yticks=[])
            add_title(axes, block)
        options = {"title": title, "loc": "center left", "bbox_to_anchor": (1, 0.5)}
        add_legend(axes, [*dots.values()], [*dots], ncols=1 + len(dots) // 11, **options)
    return chart


def _scatter(axes: Any, xy: Floats, names: Sequence[str]) -> dict[str, Any]:
    styles = [(colour, marker) for marker in _MARKERS for colour in _COLOURS]
    dots, rest = {}, np.ones(len(names), bool)
    for (name, _), (colour, marker) in zip(Counter(names).most_common(), styles, strict=False):
        rows = np.array(names) == name
        dots[name] = axes.scatter(*xy[rows].T, s=12, c=colour, marker=marker, linewidths=0)
        rest &= ~rows
    if rest.any():
        dots["all others"] = axes.scatter(*xy[rest].T, s=12, c="0.7", linewidths=0)
    return dots


def _tsne(features: Floats) -> Floats:
    if not np.ptp(features, axis=0).any():
        return np.zeros((len(features), 2))
    # PCA, the usual start, needs two features; a bare network may have one output.
    start = "pca" if features.shape[1] > 1 else "random"
    perplexity = min(30, (len(features) - 1) / 3)
    return TSNE(perplexity=perplexity, init=start, random_state=0).fit_transform(features)
