"""How detection falls when fine detail is filtered out, or drowned in noise."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from msgspec import Struct

from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad_tools import metrics
from edgepad_tools.charts import add_legend, new_chart
from edgepad_tools.explain.probe import Probe, View
from edgepad_tools.simulate.camera import low_pass, round_greys

CLEAN, LOW_PASS, SALT_AND_PEPPER, GAUSSIAN = "clean", "low-pass", "salt-and-pepper", "gaussian"
CUTOFFS = (10.0, 20.0, 30.0, 50.0, 70.0, 100.0)
DENSITIES = (0.005, 0.02, 0.05)
DEVIATIONS = (5.0, 12.0, 25.0)
_AXES = {
    LOW_PASS: "Low-pass cutoff (radius in a 224 crop's spectrum)",
    SALT_AND_PEPPER: "Salt and pepper (share of pixels)",
    GAUSSIAN: "Gaussian noise (deviation in greys)",
}
# D-NetPAD's crop reaches this far past the iris.
_MARGIN = 5


class Outcome(Struct, frozen=True):
    model: str
    change: str
    level: float
    # At the threshold that gives the asked rate of false detections under this same change.
    tdr: metrics.OperatingPoint
    relative_drop: float | None
    # At the model's own threshold.
    apcer: metrics.Rate
    bpcer: metrics.Rate


class Changed(NamedTuple):
    change: str
    level: float
    pixels: Grey


def changes(
    pixels: Grey, iris_radius: float, cutoffs: Sequence[float], rng: np.random.Generator
) -> Iterator[Changed]:
    """The frame is changed, not the crop, so that every model meets the same picture.

    A radius in the spectrum of a crop, resized to 224 or not, counts cycles across that crop.
    """
    yield Changed(CLEAN, 0, pixels)
    for cutoff in cutoffs:
        kept = low_pass(pixels.astype(np.float32), cutoff / (2 * (iris_radius + _MARGIN)))
        yield Changed(LOW_PASS, cutoff, round_greys(kept))
    draws = rng.random(pixels.shape, np.float32)
    for density in DENSITIES:
        specked = np.where(draws < density, 255 * (draws < density / 2), pixels)
        yield Changed(SALT_AND_PEPPER, density, round_greys(specked))
    noise = rng.standard_normal(pixels.shape, np.float32)
    for deviation in DEVIATIONS:
        yield Changed(GAUSSIAN, deviation, round_greys(pixels + deviation * noise))


def measure_changes(
    probes: Sequence[Probe], views: Iterable[View], cutoffs: Sequence[float], fdr: float
) -> list[list[Outcome]]:
    """Outcomes for each model. The clean frame's iris is kept, and no quality gate runs."""
    rng = np.random.default_rng(0)
    is_attack = []
    scores: list[dict[tuple[str, float], list[float]]] = [{} for _ in probes]
    for sample, pixels, irises in views:
        is_attack.append(not sample.is_live)
        for change, level, changed in changes(pixels, irises[0].r, cutoffs, rng):
            for own, probe, iris in zip(scores, probes, irises, strict=True):
                reading = probe.read(probe.crop(changed, iris))
                own.setdefault((change, level), []).append(reading.score)
    if len(set(is_attack)) < 2:
        raise EdgepadError("a detection rate needs both live frames and attacks; add the other")
    return [[*_outcomes(p, is_attack, own, fdr)] for p, own in zip(probes, scores, strict=True)]


def drop_chart(models: Sequence[Sequence[Outcome]]) -> Figure:
    chart = new_chart(12, 4.2)
    panels = chart.subplots(1, len(_AXES), sharey=True)
    for axes, (change, label) in zip(panels, _AXES.items(), strict=True):
        lines = []
        for outcomes in models:
            points = [(o.level, o.relative_drop) for o in outcomes if o.change == change]
            levels, drops = np.array(points, float).T
            lines += axes.plot(levels, 100 * drops, "o-")
        axes.set(xlabel=label, xticks=levels)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Relative drop in detection rate (%)")
    tdr = models[0][0].tdr
    caveat = "" if tdr.supported else f" (set too small: needs {tdr.needs:,} live)"
    chart.suptitle(f"At {100 * tdr.at:g}% false detections{caveat}", fontsize="medium")
    names = [outcomes[0].model for outcomes in models]
    add_legend(chart, lines, names, loc="outside lower center", ncols=3)
    return chart


def _outcomes(
    probe: Probe, is_attack: list[bool], scores: dict[tuple[str, float], list[float]], fdr: float
) -> Iterator[Outcome]:
    clean = 0
    for (change, level), values in scores.items():
        figures = metrics.measure(is_attack, values, None, None, probe.spec.threshold, [fdr], [])
        (tdr,), counts = figures.tdr_at_fdr, figures.counts
        clean = tdr.rate.count if change == CLEAN else clean
        drop = 1 - tdr.rate.count / clean if clean else None
        yield Outcome(probe.detector.model, change, level, tdr, drop, counts.apcer, counts.bpcer)
