"""The research frames that benchmarks are measured on, and counts over them."""

import os
from collections.abc import Sequence
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad_tools.bench.figure import Figure
from edgepad_tools.labelled import Sample, read_labelled


def share(work: str, flags: Sequence[bool], target: str = "") -> Figure:
    count = sum(flags)
    return Figure(
        f"{work}: {count:,}/{len(flags):,}", 100 * count / max(len(flags), 1), "%", target
    )


def real_frames(split: str) -> list[Sample]:
    if not os.environ.get("EDGEPAD_DATA"):
        raise EdgepadError("this benchmark needs real frames; set EDGEPAD_DATA to a labelled set")
    return read_labelled(Path(os.environ["EDGEPAD_DATA"]), [split])
