"""One self-contained HTML page of an evaluation."""

import base64
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from edgepad import __version__
from edgepad.errors import ImageError
from edgepad.files import write_atomically
from edgepad.images import read_pictures
from edgepad.text import for_terminal
from edgepad_tools.charts import ATTACK_COLOUR, LIVE_COLOUR, render
from edgepad_tools.evaluate import plots, summary
from edgepad_tools.evaluate.results import Result
from edgepad_tools.evaluate.scores import Scores

WORST_ERRORS = 12
_PICTURE_SIDE = 200


class _Mistake(NamedTuple):
    name: str
    kind: str
    score: str
    reason: str
    picture: str | None


def write_report(
    path: Path, results: Sequence[Result], set_path: Path | None = None, pictures: bool = False
) -> None:
    """With `pictures` the page holds people's eyes, so only its owner may read it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    environment.filters["plain"] = for_terminal
    titled = [*zip(summary.titles(results), results, strict=True)]
    drawable = [(title, result.scores) for title, result in titled if _has_curves(result)]
    curves = [plots.overall_curve(*system) for system in drawable[: plots.MAX_CURVES]]
    page = environment.get_template("report.html").render(
        facts=_facts(results, set_path),
        key=summary.LEGEND,
        notes=summary.notes(results),
        sheets=list(summary.sheets(results)),
        overall=curves and _curves(curves, len(drawable)),
        systems=[_system(title, result, pictures) for title, result in titled],
    )
    write_atomically(path, page.encode(), 0o600 if pictures else 0o644)


def _facts(results: Sequence[Result], set_path: Path | None) -> dict[str, str]:
    facts = {"Made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, by edgepad {__version__}"}
    if set_path:
        samples = next((r.scores.samples for r in results if r.scores.samples), ())
        splits = {sample.split for sample in samples}
        named = ", ".join(sorted(split or "frames with none" for split in splits))
        facts["Set"] = str(set_path.absolute())
        facts["Split"] = named if any(splits) else "the whole set"
    return facts


def _has_curves(result: Result) -> bool:
    return result.figures.auroc is not None and result.figures.non_response_rate != 1


def _curves(curves: Sequence[plots.Curve], wanted: int) -> dict[str, Any]:
    return {
        "roc": _chart(plots.roc(curves)),
        "det": _chart(plots.det(curves)),
        "legend": [(curve.name, plots.COLOURS[at]) for at, curve in enumerate(curves)],
        "left_out": wanted - len(curves),
    }


def _system(title: str, result: Result, pictures: bool) -> dict[str, Any]:
    scores, figures = result.scores, result.figures
    kinds = sorted(figures.by_kind, key=lambda kind: figures.by_kind[kind].auroc or 0)
    by_kind = len(kinds) > 1 and _has_curves(result)
    curves = plots.kind_curves(scores, kinds[: plots.MAX_CURVES]) if by_kind else []
    live, attacks = figures.counts.bpcer, figures.counts.apcer
    return {
        "title": title,
        "about": f"{scores.system}: {scores.source}. "
        f"Frames: {live.total:,} live, {attacks.total:,} attack.",
        "kinds": curves and _curves(curves, len(kinds)),
        "histogram": figures.non_response_rate != 1 and _chart(plots.histogram(scores)),
        "classes": [("live", LIVE_COLOUR)] * bool(figures.answered.bpcer.total)
        + [("attack", ATTACK_COLOUR)] * bool(figures.answered.apcer.total),
        "mistakes": [
            (heading, rate.count, [*_worst(scores, of_attacks, pictures)])
            for heading, rate, of_attacks in (
                ("Attacks accepted", attacks, True),
                ("Live frames rejected", live, False),
            )
            if rate.total
        ],
    }


def _worst(scores: Scores, of_attacks: bool, pictures: bool) -> Iterator[_Mistake]:
    rows = np.flatnonzero(scores.wrong & (scores.is_attack == of_attacks))
    order = np.argsort(scores.values[rows] * (1 if of_attacks else -1), kind="stable")
    for row in rows[order[:WORST_ERRORS]].tolist():
        score = scores.values[row]
        yield _Mistake(
            scores.name(row),
            (of_attacks and scores.kinds and scores.kinds[row]) or "",
            "no response" if np.isnan(score) else f"{score:.4g}",
            scores.reasons.get(row, "no reason given") if np.isnan(score) else "",
            _picture(scores.samples[row].path) if pictures and scores.samples else None,
        )


def _picture(path: Path) -> str | None:
    try:
        pixels = next(read_pictures(path)).pixels
    except ImageError:
        return None
    size = [max(side * _PICTURE_SIDE // max(pixels.shape), 1) for side in pixels.shape[::-1]]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return _data_url("jpeg", cv2.imencode(".jpg", small)[1].tobytes())


def _chart(chart: Figure) -> str:
    return _data_url("svg+xml", render(chart, "svg"))


def _data_url(image_type: str, content: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"
