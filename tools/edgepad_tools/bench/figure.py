"""One measured value of a benchmark."""

from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    value: float
    unit: str
    target: str = ""
