"""Benchmarks that need the checkout or research frames. Each has `measure(quick)`."""

import os
from collections.abc import Sequence
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad_tools.bench import Figure
from edgepad_tools.labelled import Sample, read_labelled


def share(work: str, flags: Sequence[bool], target: str = "") -> Figure:
    count = sum(flags)
    return Figure(
        f"{work}: {count:,}/{len(flags):,}", 100 * count / max(len(flags), 1), "%", target
    )


def data_folder() -> Path:
    if not os.environ.get("EDGEPAD_DATA"):
        raise EdgepadError("this benchmark needs real frames; set EDGEPAD_DATA to a labelled set")
    return Path(os.environ["EDGEPAD_DATA"])


def real_frames(split: str) -> list[Sample]:
    return read_labelled(data_folder(), [split])
