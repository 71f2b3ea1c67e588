"""Where in the crop a model finds its evidence: Grad-CAM, or occlusion for a black box."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure

from edgepad.images import Grey
from edgepad_tools.charts import add_title, new_chart
from edgepad_tools.explain.layers import Layers
from edgepad_tools.explain.probe import Probe, View, class_of
from edgepad_tools.metrics import Floats

_OCCLUSION_CELLS = 8
_MAX_COLUMNS = 6
_MAX_CLASSES = 36


class MeanMap(NamedTuple):
    heat: Floats
    frames: int


class Saliency:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._layers = probe.layers
        if self._layers and self._layers.last_map:
            self.method = f"Grad-CAM at {self._layers.last_map}"
        else:
            lack = "convolutional map" if self._layers else "float weights"
            self.method = f"Occlusion, not Grad-CAM: the model has no {lack}"

    def heat(self, crop: Grey, for_attack: bool) -> Floats:
        """What speaks for an attack, or for a live eye: 0 to 1, at the crop's size."""
        if self._layers and self._layers.last_map:
            cells = self._grad_cam(self._layers, self._layers.last_map, crop)
        else:
            cells = self._occlusion(crop)
        cells = np.maximum(cells if for_attack else -cells, 0)
        return np.asarray(cv2.resize(cells / (cells.max() or 1), crop.shape[::-1]), np.float64)

    def class_means(self, views: Iterable[View]) -> dict[str, MeanMap]:
        """The mean evidence for each class's true label."""
        sums: dict[str, Floats] = {}
        counts: Counter[str] = Counter()
        for sample, pixels, (iris,) in views:
            name = class_of(sample)
            heat = self.heat(self._probe.crop(pixels, iris), not sample.is_live)
            sums[name] = sums.get(name, 0) + heat
            counts[name] += 1
        return {name: MeanMap(sums[name] / count, count) for name, count in counts.most_common()}

    def _grad_cam(self, layers: Layers, name: str, crop: Grey) -> Floats:
        output, seen = layers.run(crop, [name], gradients=True)
        _, slope = self._probe.evidence(output.detach().numpy())
        (gradient,) = torch.autograd.grad(output, seen[name], torch.from_numpy(slope).float())
        return (gradient.mean((2, 3), keepdim=True) * seen[name].detach()).sum(1)[0].numpy()

    def _occlusion(self, crop: Grey) -> Floats:
        """How much evidence of an attack goes when each cell is painted its own mean grey."""

        def evidence(pixels: Grey) -> float:
            return self._probe.evidence(self._probe.read(pixels).features)[0]

        whole = evidence(crop)
        cells = np.zeros([min(_OCCLUSION_CELLS, side) for side in crop.shape])
        rows, columns = map(np.array_split, map(np.arange, crop.shape), cells.shape, strict=True)
        for row, column in product(*map(range, cells.shape)):
            cell = np.ix_(rows[row], columns[column])
            covered = crop.copy()
            covered[cell] = crop[cell].mean()
            cells[row, column] = whole - evidence(covered)
        return cells


def frame_chart(crop: Grey, heat: Floats, verdict: str, method: str) -> Figure:
    chart = new_chart(8, 4.2)
    plain, overlaid = chart.subplots(1, 2)
    for axes, title in ((plain, "What the classifier sees"), (overlaid, f"Evidence for {verdict}")):
        axes.imshow(crop, cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
        add_title(axes, title)
    chart.colorbar(overlaid.imshow(heat, cmap="inferno", alpha=0.55, vmin=0, vmax=1), shrink=0.8)
    chart.suptitle(method, fontsize="medium")
    return chart


def means_chart(means: Mapping[str, MeanMap], method: str) -> Figure:
    """Maps alone, without the eyes under them."""
    shown = list(means.items())[:_MAX_CLASSES]
    columns = min(len(shown), _MAX_COLUMNS)
    rows = -(-len(shown) // columns)
    chart = new_chart(max(2.6 * columns + 1, 6), 2.8 * rows + 0.4)
    for place, (name, (heat, frames)) in enumerate(shown, 1):
        axes = chart.add_subplot(rows, columns, place)
        image = axes.imshow(heat, cmap="inferno", vmin=0, vmax=1)
        axes.set_axis_off()
        add_title(axes, f"{name} ({frames:,})")
    chart.colorbar(image, ax=chart.axes, shrink=0.8)
    chart.suptitle(f"Mean over the crop. {method}", fontsize="medium")
    return chart
