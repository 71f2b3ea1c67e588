"""One self-contained HTML page of an evaluation."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from edgepad import __version__
from edgepad.errors import ImageError
from edgepad.files import write_atomically
from edgepad.images import read_picture
from edgepad.text import for_terminal
from edgepad_tools.charts import render
from edgepad_tools.evaluate import plots, summary
from edgepad_tools.evaluate.scores import Scores
from edgepad_tools.evaluate.summary import Result

WORST_ERRORS = 12
_PICTURE_SIDE = 200


class _Mistake(NamedTuple):
    name: str
    kind: str
    score: str
    picture: str | None


def write_report(path: Path, results: Sequence[Result], pictures: bool = False) -> None:
    """With `pictures` the page holds people's eyes, so only its owner may read it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    environment.filters["plain"] = for_terminal
    curves = [plots.overall_curve(scores) for scores, f in results if f.auroc is not None]
    page = environment.get_template("report.html").render(
        version=__version__,
        legend=summary.LEGEND,
        notes=summary.notes(results),
        sheets=list(summary.sheets(results)),
        curves=curves and _chart(plots.roc_and_det(curves)),
        systems=[_system(result, pictures) for result in results],
    )
    write_atomically(path, page.encode(), 0o600 if pictures else 0o644)


def _system(result: Result, pictures: bool) -> dict[str, Any]:
    scores, figures = result
    worst_first = sorted(figures.by_kind, key=lambda kind: figures.by_kind[kind].auroc or 0)
    kinds = worst_first[: plots.MAX_CURVES] if figures.auroc is not None else []
    flagged = ~(scores.values < scores.threshold)
    return {
        "name": scores.system,
        "kinds": len(kinds) > 1 and _chart(plots.roc_and_det(plots.kind_curves(scores, kinds))),
        "kinds_left_out": len(worst_first) - len(kinds),
        "histogram": _chart(plots.histogram(scores)),
        "mistakes": {
            "Attacks accepted": [*_worst(scores, scores.is_attack & ~flagged, 1, pictures)],
            "Live frames rejected": [*_worst(scores, ~scores.is_attack & flagged, -1, pictures)],
        },
    }


def _worst(scores: Scores, wrong: Any, sign: int, pictures: bool) -> Iterator[_Mistake]:
    rows = np.flatnonzero(wrong)
    for row in rows[np.argsort(sign * scores.values[rows], kind="stable")[:WORST_ERRORS]]:
        score = scores.values[row]
        yield _Mistake(
            scores.name(row),
            (scores.is_attack[row] and scores.kinds and scores.kinds[row]) or "",
            "no response" if np.isnan(score) else f"{score:.4g}",
            _picture(scores.samples[row].path) if pictures and scores.samples else None,
        )


def _picture(path: Path) -> str | None:
    try:
        pixels = read_picture(path).pixels
    except ImageError:
        return None
    size = [max(side * _PICTURE_SIDE // max(pixels.shape), 1) for side in pixels.shape[::-1]]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return _data_url("jpeg", cv2.imencode(".jpg", small)[1].tobytes())


def _chart(chart: Figure) -> str:
    return _data_url("svg+xml", render(chart, "svg"))


def _data_url(image_type: str, content: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"
