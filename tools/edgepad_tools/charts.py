"""What every chart shares: no pyplot state, and users' names drawn as plain text."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from edgepad.text import for_terminal

LIVE_COLOUR, ATTACK_COLOUR = "#0072b2", "#d55e00"
_MAX_NAME = 40


def new_chart(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def add_legend(axes: Any, handles: Sequence[Any], names: Sequence[str], **options: Any) -> None:
    shown = [*map(_shown, names)]
    if len(set(shown)) < len(shown):
        shown = [f"{number}. {name}" for number, name in enumerate(shown, 1)]
    # The space keeps a leading underscore from hiding an entry in older matplotlib.
    labels = [f" {name}" for name in shown]
    for text in axes.legend(handles, labels, fontsize="small", **options).get_texts():
        text.set_parse_math(False)


def add_title(axes: Any, name: str) -> None:
    axes.set_title(_shown(name), fontsize="medium", parse_math=False)


def render(chart: Figure, file_format: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        chart.savefig(content, format=file_format, dpi=130)
    return content.getvalue()


def _shown(name: str) -> str:
    return for_terminal(name if len(name) <= _MAX_NAME else f"...{name[3 - _MAX_NAME :]}")
