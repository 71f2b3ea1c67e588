"""Measures a trained method, and keeps its scores on disk so that it need not run again."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad_tools.compare.training import Trained
from edgepad_tools.examples import Example


class Result(Struct, frozen=True, kw_only=True):
    name: str
    # Names the data, budget and trial. Only results with the same one share a table.
    conditions: str
    start: str = ""
    threshold: float = 0.5
    frames_read: int | None = None
    # Whether the loss of each of its networks levelled off; None if it trained none.
    is_level: bool | None = None
    latency_ms: float
    size_bytes: int
    # One for each frame of the trial; None where the method gave no number.
    scores: list[float | None]
    # Why the method was not trained. It then has a size and a speed, but no scores.
    failure: str | None = None

    def save(self, folder: Path) -> None:
        write_atomically(folder / f"{self.name}.json", msgspec.json.encode(self))


def load_result(folder: Path, name: str, conditions: str) -> Result | None:
    path = folder / f"{name}.json"
    try:
        result = msgspec.json.decode(path.read_bytes(), type=Result)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise EdgepadError(f"{path} is not a result ({error}); move it, or change --out") from error
    return result if result.conditions == conditions else None


def measure_method(
    name: str, conditions: str, trained: Trained, examples: Sequence[Example]
) -> Result:
    """Latency is CPU time, which other work on the machine disturbs less than the clock."""
    scores: list[float | None] = []
    seconds = []
    for example in examples:
        started = time.process_time()
        scores.append(trained.score(example.eye))
        seconds.append(time.process_time() - started)
    return Result(
        name=name,
        conditions=conditions,
        latency_ms=1e3 * statistics.median(seconds),
        size_bytes=trained.size_bytes,
        scores=scores,
    )
