"""The report's charts: ROC and DET curves, and score histograms.

Each is small enough to read on a phone. Legends are the page's own text, which can wrap.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure

from edgepad_tools.charts import ATTACK_COLOUR, LIVE_COLOUR, new_chart
from edgepad_tools.evaluate.scores import Scores
from edgepad_tools.metrics import Floats, error_curve, fill_non_responses, groups

COLOURS = [*map(str, TABLEAU_COLORS.values())]
MAX_CURVES = len(COLOURS)
_INCHES = 3.8
_DASH, _DASH_WIDTH = 5, 2.5
# A DET plot's axes are normal deviates, which never reach 0 or 1: rates stop at these ends.
_DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_DET_ENDS = (0.00005, 0.99)
_RATES = np.concatenate([np.geomspace(_DET_ENDS[0], 0.5, 400), np.linspace(0.501, 0.99, 200)])
_DEVIATES = [NormalDist().inv_cdf(rate) for rate in _RATES]


class Curve(NamedTuple):
    name: str
    # At every threshold, from the lowest up.
    bpcer: Floats
    apcer: Floats
    # BPCER and APCER at the system's own.
    chosen: Floats

    @classmethod
    def of(cls, name: str, live: Floats, attacks: Floats, threshold: float) -> Curve:
        chosen = np.array([np.mean(live >= threshold), np.mean(attacks < threshold)])
        return cls(name, *error_curve(np.sort(live), np.sort(attacks)), chosen)


def overall_curve(name: str, scores: Scores) -> Curve:
    filled = fill_non_responses(scores.values, scores.threshold)
    return Curve.of(name, filled[~scores.is_attack], filled[scores.is_attack], scores.threshold)


def kind_curves(scores: Scores, kinds: Sequence[str]) -> list[Curve]:
    filled = fill_non_responses(scores.values, scores.threshold)
    rows = groups(scores.kinds, np.flatnonzero(scores.is_attack), "attack kinds")
    live = filled[~scores.is_attack]
    return [Curve.of(kind, live, filled[rows[kind]], scores.threshold) for kind in kinds]


def roc(curves: Sequence[Curve]) -> Figure:
    chart, axes = _draw(curves, lambda bpcer, apcer: (100 * bpcer, 100 - 100 * apcer), "steps-pre")
    axes.set_xscale("symlog", linthresh=0.1, linscale=0.5)
    axes.set_xticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
    axes.set(title="ROC", xlim=(0, 100), ylim=(0, 100))
    axes.set(xlabel="False detections, BPCER (%)", ylabel="True detections (%)")
    return chart


def det(curves: Sequence[Curve]) -> Figure:
    chart, axes = _draw(curves, lambda b, a: (_deviate(a), _deviate(b)), "steps-post")
    ticks = _deviate(np.array(_DET_TICKS)), [f"{100 * tick:g}" for tick in _DET_TICKS]
    axes.set_xticks(*ticks)
    axes.set_yticks(*ticks)
    ends = _DEVIATES[0], _DEVIATES[-1]
    axes.set(title="DET", xlabel="APCER (%)", ylabel="BPCER (%)", xlim=ends, ylim=ends)
    return chart


def histogram(scores: Scores) -> Figure:
    chart = new_chart(_INCHES, _INCHES)
    axes = chart.subplots()
    answered = ~np.isnan(scores.values)
    values, is_attack = scores.values[answered], scores.is_attack[answered]
    edges = np.linspace(values.min(initial=0), values.max(initial=1), 41)
    for own, colour in ((values[~is_attack], LIVE_COLOUR), (values[is_attack], ATTACK_COLOUR)):
        axes.stairs(np.histogram(own, edges)[0], edges, fill=True, alpha=0.55, color=colour)
    axes.axvline(scores.threshold, color="black", linestyle="--", linewidth=1)
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(title="Scores", xlabel="Score", ylabel="Frames")
    return chart


def _draw(
    curves: Sequence[Curve], place: Callable[[Floats, Floats], tuple[Floats, Floats]], steps: str
) -> tuple[Figure, Any]:
    """In steps, as the tables read it: no threshold gives a point between two tied scores."""
    chart = new_chart(_INCHES, _INCHES)
    axes = chart.subplots()
    axes.grid(alpha=0.3)
    axes.spines[:].set_color("0.75")
    dash = _DASH / _DASH_WIDTH  # matplotlib counts in line widths.
    for at, curve in enumerate(curves):
        style: dict[str, Any] = {"color": COLOURS[at], "clip_on": False}
        line = place(curve.bpcer, curve.apcer)
        axes.plot(*line, drawstyle=steps, linewidth=1, zorder=3, **style)
        # Curves that coincide take turns along the line, and their dots lie one within another.
        turn = (-at * dash, (dash, dash * (len(curves) - 1))) if curves[1:] else "-"
        axes.plot(*line, drawstyle=steps, linewidth=_DASH_WIDTH, linestyle=turn, zorder=4, **style)
        size = 6 + 3 * sum(np.array_equal(c.chosen, curve.chosen) for c in curves[at + 1 :])
        axes.plot(*place(*curve.chosen), "o", markersize=size, zorder=5, **style)
    return chart, axes


def _deviate(rates: Floats) -> Floats:
    return np.asarray(np.interp(rates, _RATES, _DEVIATES))
