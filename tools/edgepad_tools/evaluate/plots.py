"""The report's charts: ROC and DET curves, and score histograms."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from edgepad_tools.charts import ATTACK_COLOUR, LIVE_COLOUR, add_legend, new_chart
from edgepad_tools.evaluate.scores import Scores
from edgepad_tools.metrics import Floats, error_curve, fill_non_responses, groups

MAX_CURVES = 10
# A DET plot's axes are normal deviates, which never reach 0 or 1: rates stop at these ends.
_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_DET_ENDS = (0.00005, 0.99)
_RATES = np.concatenate([np.geomspace(_DET_ENDS[0], 0.5, 400), np.linspace(0.501, 0.99, 200)])
_DEVIATES = [NormalDist().inv_cdf(rate) for rate in _RATES]


class Curve(NamedTuple):
    name: str
    live: Floats
    attacks: Floats
    threshold: float


def overall_curve(scores: Scores) -> Curve:
    filled = fill_non_responses(scores.values, scores.threshold)
    return Curve(
        scores.system, filled[~scores.is_attack], filled[scores.is_attack], scores.threshold
    )


def kind_curves(scores: Scores, kinds: Sequence[str]) -> list[Curve]:
    filled = fill_non_responses(scores.values, scores.threshold)
    rows = groups(scores.kinds, np.flatnonzero(scores.is_attack), "attack kinds")
    live = filled[~scores.is_attack]
    return [Curve(kind, live, filled[rows[kind]], scores.threshold) for kind in kinds]


def roc_and_det(curves: Sequence[Curve]) -> Figure:
    """A dot on each curve marks its threshold."""
    chart = new_chart(10, 4.2)
    roc, det = chart.subplots(1, 2)
    lines = []
    for _, live, attacks, threshold in curves:
        bpcer, apcer = error_curve(np.sort(live), np.sort(attacks))
        at_bpcer, at_apcer = np.mean(live >= threshold), np.mean(attacks < threshold)
        lines += roc.plot(100 * bpcer, 100 - 100 * apcer)
        colour = lines[-1].get_color()
        roc.plot(100 * at_bpcer, 100 - 100 * at_apcer, "o", color=colour, clip_on=False)
        det.plot(_deviate(apcer), _deviate(bpcer), color=colour, clip_on=False)
        det.plot(_deviate(at_apcer), _deviate(at_bpcer), "o", color=colour, clip_on=False)
    roc.set_xscale("symlog", linthresh=0.1, linscale=0.5)
    roc.set_xticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
    roc.set(title="ROC", xlim=(0, 100), ylim=(0, 101))
    roc.set(xlabel="False detections, BPCER (%)", ylabel="True detections (%)")
    ticks = _deviate(np.array(_DET_TICKS)), [f"{100 * tick:g}" for tick in _DET_TICKS]
    det.set_xticks(*ticks)
    det.set_yticks(*ticks)
    ends = _DEVIATES[0], _DEVIATES[-1]
    det.set(title="DET", xlabel="APCER (%)", ylabel="BPCER (%)", xlim=ends, ylim=ends)
    roc.grid(alpha=0.3)
    det.grid(alpha=0.3)
    add_legend(chart, lines, [curve.name for curve in curves], loc="outside lower center", ncols=3)
    return chart


def histogram(scores: Scores) -> Figure:
    chart = new_chart(10, 3)
    axes = chart.subplots()
    answered = ~np.isnan(scores.values)
    values, is_attack = scores.values[answered], scores.is_attack[answered]
    edges = np.linspace(values.min(initial=0), values.max(initial=1), 51)
    bars = [
        axes.stairs(np.histogram(own, edges)[0], edges, fill=True, alpha=0.55, color=colour)
        for own, colour in ((values[~is_attack], LIVE_COLOUR), (values[is_attack], ATTACK_COLOUR))
    ]
    line = axes.axvline(scores.threshold, color="black", linestyle="--", linewidth=1)
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(title="Scores, without non-responses", xlabel="Score", ylabel="Frames")
    add_legend(chart, [*bars, line], ["live", "attack", "threshold"], loc="outside right upper")
    return chart


def _deviate(rates: Floats | np.floating) -> Floats:
    return np.asarray(np.interp(rates, _RATES, _DEVIATES))
