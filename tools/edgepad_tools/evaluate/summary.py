"""Lays figures out as tables of text, for the terminal and the report alike."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from edgepad.text import for_terminal
from edgepad_tools.evaluate.scores import Scores
from edgepad_tools.metrics import Figures, OperatingPoint

LEGEND = "In brackets: count/total; 95% Wilson interval. A non-response is an attack verdict."


class Result(NamedTuple):
    scores: Scores
    figures: Figures


class Sheet(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [[*map(for_terminal, row)] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def ranked(results: Sequence[Result], by: str) -> list[Result]:
    def key(result: Result) -> tuple[float, float]:
        figures = result.figures
        errors = (figures.apcer or 0) + (figures.bpcer or 0)
        return (errors, -(figures.auroc or 0)) if by == "acer" else (-(figures.auroc or 0), errors)

    return sorted(results, key=key)


def sheets(results: Sequence[Result]) -> Iterator[Sheet]:
    """One column for each system."""
    systems = [result.scores.system for result in results]
    if len(results) > 1:
        systems = [f"{rank}. {system}" for rank, system in enumerate(systems, 1)]
    parts: dict[str, Callable[[Figures], dict[str, str]]] = {
        "Overall": _overall,
        "APCER by attack kind": lambda f: {kind: str(e.apcer) for kind, e in f.by_kind.items()},
        "At other thresholds": _operating_points,
        "Non-response": _non_response,
        "By sensor": _by_sensor,
    }
    for title, part in parts.items():
        columns = [part(result.figures) for result in results]
        names = dict.fromkeys(name for column in columns for name in column)
        rows = [[name, *(column.get(name, "-") for column in columns)] for name in names]
        if rows:
            yield Sheet([title, *systems], rows)


def notes(results: Sequence[Result]) -> list[str]:
    found = [
        f"{result.scores.system}: {note}" if len(results) > 1 else note
        for result in results
        for note in _own_notes(result)
    ]
    sizes = {(f.counts.apcer.total, f.counts.bpcer.total) for _, f in results}
    if len(sizes) > 1:
        found.append("These systems did not score the same frames, so their ranks do not compare.")
    return found


def to_json(result: Result, rank: int) -> str:
    figures = msgspec.to_builtins(result.figures)
    return json.dumps(
        {"system": result.scores.system, "rank": rank, **figures, "notes": notes([result])}
    )


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.2%}"


def point_cell(point: OperatingPoint, frames: str) -> str:
    if point.supported:
        return str(point.rate)
    return f"{percent(point.rate.value)} (set too small: needs {point.needs:,} {frames})"


def _own_notes(result: Result) -> Iterator[str]:
    yield from result.scores.notes
    figures = result.figures
    if figures.auroc is None:
        missing = "attacks" if figures.apcer is None else "live frames"
        yield f"There are no {missing}, so figures that need them are left out."
    elif figures.auroc < 0.5:
        yield "Attacks score lower than live frames here; check that high means attack."


def _overall(figures: Figures) -> dict[str, str]:
    worst = figures.worst_kind
    return {
        "Threshold": f"{figures.threshold:g}",
        "APCER": str(figures.counts.apcer),
        "APCER, worst kind": f"{percent(figures.worst_apcer)} ({worst})" if worst else "-",
        "BPCER": str(figures.counts.bpcer),
        "ACER": percent(figures.acer),
        "Non-response rate": str(figures.counts.non_response),
        "AUROC": "-" if figures.auroc is None else f"{figures.auroc:.4f}",
        "EER": percent(figures.eer),
        "d-prime": "-" if figures.d_prime is None else f"{figures.d_prime:.2f}",
    }


def _operating_points(figures: Figures) -> dict[str, str]:
    worst = figures.bpcer_at_worst_apcer if len(figures.by_kind) > 1 else []
    return {
        title.format(f"{100 * point.at:g}%"): point_cell(point, frames)
        for title, points, frames in (
            ("TDR at {} false detections", figures.tdr_at_fdr, "live"),
            ("BPCER at {} APCER", figures.bpcer_at_apcer, "attacks"),
            ("BPCER at {} worst APCER", worst, "a kind"),
        )
        for point in points
    }


def _non_response(figures: Figures) -> dict[str, str]:
    rates = {
        "Among live frames": figures.live_non_response,
        "Among attacks": figures.attack_non_response,
        "APCER without them": figures.answered.apcer,
        "BPCER without them": figures.answered.bpcer,
    }
    return {name: str(rate) for name, rate in rates.items()} if figures.non_response_rate else {}


def _by_sensor(figures: Figures) -> dict[str, str]:
    return {
        f"{sensor}, {name}": str(rate)
        for sensor, errors in figures.by_sensor.items()
        for name, rate, shown in (
            ("APCER", errors.apcer, errors.apcer.total),
            ("BPCER", errors.bpcer, errors.bpcer.total),
            ("non-response", errors.non_response, errors.non_response.count),
        )
        if shown
    }
