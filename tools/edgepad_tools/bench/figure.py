"""One measured value of a benchmark, and the real frames that some are measured on."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgepad.errors import EdgepadError
from edgepad_tools.labelled import Sample, read_labelled


class Figure(NamedTuple):
    work: str
    value: float
    unit: str
    target: str = ""


def share(work: str, flags: Sequence[bool], target: str = "") -> Figure:
    count = sum(flags)
    return Figure(
        f"{work}: {count:,}/{len(flags):,}", 100 * count / max(len(flags), 1), "%", target
    )


def real_frames(split: str) -> list[Sample]:
    if not os.environ.get("EDGEPAD_DATA"):
        raise EdgepadError("this benchmark needs real frames; set EDGEPAD_DATA to a labelled set")
    return read_labelled(Path(os.environ["EDGEPAD_DATA"]), [split])
