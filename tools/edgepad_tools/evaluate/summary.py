"""Lays figures out as tables of text, for the terminal and the report alike."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from edgepad.text import for_terminal
from edgepad_tools.evaluate.resampling import Difference, Estimate
from edgepad_tools.evaluate.results import Result
from edgepad_tools.metrics import Errors, OperatingPoint, Rate, Worst

LEGEND = (
    "With each rate: count/total, and its 95% Wilson interval over frames.",
    "ISO figures leave non-responses out, and count them as APNRR (attacks) and BPNRR (live).",
    "The others follow LivDet: kinds are pooled, and a non-response is an attack verdict.",
)
_NAMED_KINDS = 3


class Cell(NamedTuple):
    """A figure, and what stands behind it."""

    value: str = "-"
    details: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.value} ({'; '.join(self.details)})" if self.details else self.value


class Sheet(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]

    def __str__(self) -> str:
        lines = [[for_terminal(str(cell)) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
        )


def titles(results: Sequence[Result]) -> list[str]:
    """Each system's name, after its rank if it has rivals."""
    names = [result.scores.system for result in results]
    return [f"{rank}. {name}" for rank, name in enumerate(names, 1)] if names[1:] else names


def sheets(results: Sequence[Result]) -> Iterator[Sheet]:
    """One column for each system."""
    parts: dict[str, Callable[[Result], dict[str, Cell]]] = {
        "Overall": _overall,
        "Presentations in videos": _presentations,
        "By attack kind (ISO)": _by_kind,
        "Intervals over people": _by_person,
        "Difference from the first": _against_best,
        "At other thresholds": _operating_points,
        "By sensor": lambda result: _by_group(result.figures.by_sensor),
    }
    for column in results[0].figures.by_column:
        parts[f"By {column}"] = partial(_by_column, column)
    for title, part in parts.items():
        columns = [*map(part, results)]
        names = dict.fromkeys(name for column in columns for name in column)
        rows: list[list[str | Cell]] = [
            [name, *(column.get(name, Cell()) for column in columns)] for name in names
        ]
        if rows:
            yield Sheet([title, *titles(results)], rows)


def notes(results: Sequence[Result]) -> list[str]:
    return [
        f"{title}: {note}" if len(results) > 1 else note
        for title, result in zip(titles(results), results, strict=True)
        for note in _notes(result, results[0])
    ]


def json_lines(results: Sequence[Result]) -> Iterator[str]:
    for rank, result in enumerate(results, 1):
        fields = {
            "system": result.scores.system,
            "source": result.scores.source,
            "rank": rank,
            **msgspec.structs.asdict(result.figures),
            "presentations": result.scores.presentations,
            "by_person": result.by_person,
            "against_best": result.against_best,
            "notes": [*_notes(result, results[0])],
        }
        yield json.dumps(msgspec.to_builtins(fields))


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.2%}"


def point_cell(point: OperatingPoint, frames: str) -> str:
    return str(_point(point, frames))


def _point(point: OperatingPoint, frames: str) -> Cell:
    if point.supported:
        return _rate(point.rate)
    return Cell(percent(point.rate.value), [f"set too small: needs {point.needs:,} {frames}"])


def _notes(result: Result, best: Result) -> Iterator[str]:
    scores, figures = result.scores, result.figures
    yield from scores.notes
    if figures.auroc is None:
        missing = "attacks" if figures.apcer is None else "live frames"
        yield f"There are no {missing}, so figures that need them are left out."
    elif figures.answered.auroc is not None and figures.answered.auroc < 0.5:
        yield "Attacks score lower than live frames here; check that high means attack."
    if result is best:
        return
    if result.against_best is None:
        fix = " If only the paths differ, give the set too." * bool(scores.names)
        yield f"Its frames are not the first system's, so their ranks do not compare.{fix}"
    elif not (scores.names and best.scores.names):
        yield "It is paired with the first system row by row, since a file names no frames."
    if result.against_best and not (scores.names_people or best.scores.names_people):
        yield "No people are named, so its difference takes every frame for another person."


def _rate(rate: Rate) -> Cell:
    return Cell(percent(rate.value), rate.details)


def _worst(worst: Worst | None) -> Cell:
    if worst is None:
        return Cell()
    others = len(worst.kinds) - _NAMED_KINDS
    kinds = ", ".join(worst.kinds[:_NAMED_KINDS]) + f" and {others:,} more" * (others > 0)
    return Cell(percent(worst.value), [kinds] if kinds else [])


def _threshold(value: float | None) -> str:
    return "no threshold gives it" if value is None else f"threshold {value!r}"


def _overall(result: Result) -> dict[str, Cell]:
    figures, iso = result.figures, result.figures.iso
    nearest = [] if figures.eer_threshold is None else [_threshold(figures.eer_threshold)]
    return {
        "Threshold": Cell(f"{figures.threshold:.15g}"),
        "APCER, pooled (LivDet)": _rate(figures.counts.apcer),
        "BPCER (LivDet)": _rate(figures.counts.bpcer),
        "ACER (LivDet)": Cell(percent(figures.acer)),
        "Non-response (LivDet)": _rate(figures.counts.non_response),
        "APCER, worst kind (ISO)": _worst(iso.apcer),
        "APNRR, worst kind (ISO)": _worst(iso.apnrr),
        "BPCER (ISO)": _rate(iso.bpcer),
        "BPNRR (ISO)": _rate(iso.bpnrr),
        "AUROC": Cell("-" if figures.auroc is None else f"{figures.auroc:.4f}"),
        "EER": Cell(percent(figures.eer), nearest),
        "d-prime": Cell("-" if figures.d_prime is None else f"{figures.d_prime:.2f}"),
    }


def _presentations(result: Result) -> dict[str, Cell]:
    rows: dict[str, Cell] = {}
    for label, outcomes in (result.scores.presentations or {}).items():
        if outcomes.videos:
            name, time = f"{label.capitalize()} videos", outcomes.median_ms_to_live
            rows |= {
                name: Cell(f"{outcomes.videos:,}"),
                f"{name}: live": _rate(outcomes.live),
                f"{name}: spoof": _rate(outcomes.spoof),
                f"{name}: undecided": _rate(outcomes.undecided),
                f"{name}: median time to live": Cell("-" if time is None else f"{time:,.0f} ms"),
            }
    return rows


def _by_kind(result: Result) -> dict[str, Cell]:
    iso = result.figures.iso
    return {
        f"{kind}, {name}": _rate(rates[kind])
        for kind in iso.apcer_by_kind
        for name, rates in (("APCER", iso.apcer_by_kind), ("APNRR", iso.apnrr_by_kind))
    }


def _by_person(result: Result) -> dict[str, Cell]:
    def cell(found: Estimate) -> Cell:
        return Cell(percent(found.value), [f"{found.low:.2%}-{found.high:.2%}", _people(found)])

    if not result.by_person:
        return {}
    cells = {name.upper(): cell(found) for name, found in result.by_person.rates.items()}
    if len(kinds := result.by_person.apcer_by_kind) > 1:
        cells |= {f"{kind}, APCER": cell(found) for kind, found in kinds.items()}
    return cells


def _people(found: Estimate) -> str:
    return "1 person" if found.people == 1 else f"{found.people:,} people"


def _against_best(result: Result) -> dict[str, Cell]:
    def cell(gap: Difference) -> Cell:
        chance = "p < 0.001" if gap.p < 0.001 else f"p = {gap.p:.3f}"
        return Cell(f"{gap.value:+.2%}", [f"{gap.low:+.2%} to {gap.high:+.2%}", chance])

    return {name.upper(): cell(gap) for name, gap in (result.against_best or {}).items()}


def _operating_points(result: Result) -> dict[str, Cell]:
    figures, cells = result.figures, {}
    worst = figures.bpcer_at_worst_apcer if len(figures.by_kind) > 1 else []
    for title, points, frames in (
        ("TDR at {} false detections", figures.tdr_at_fdr, "live"),
        ("BPCER at {} APCER", figures.bpcer_at_apcer, "attacks"),
        ("BPCER at {} worst APCER", worst, "a kind"),
    ):
        for point in points:
            value, details = _point(point, frames)
            name = title.format(f"{100 * point.at:g}%")
            cells[name] = Cell(value, [*details, _threshold(point.threshold)])
    return cells


def _by_column(column: str, result: Result) -> dict[str, Cell]:
    return _by_group(result.figures.by_column[column])


def _by_group(groups: Mapping[str, Errors]) -> dict[str, Cell]:
    return {
        f"{group}, {name}": _rate(rate)
        for group, errors in groups.items()
        for name, rate, shown in (
            ("APCER", errors.apcer, errors.apcer.total),
            ("BPCER", errors.bpcer, errors.bpcer.total),
            ("non-response", errors.non_response, errors.non_response.count),
        )
        if shown
    }
