"""`edgepad evaluate`, timed as a user runs it, at the usual size and ten times that."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edgepad_tools.bench import Figure, cost_of
from edgepad_tools.bench.replay import sample_frame
from edgepad_tools.tables import csv_bytes

_evaluate = partial(cost_of, "evaluate")


def measure(quick: bool) -> Iterator[Figure]:
    scores, frames = (1000, 20) if quick else (100_000, 2000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (scores, 10 * scores):
            seconds, *_ = _evaluate("--scores", _score_file(folder, count))
            target = "under 5 s" if count == 1_000_000 else ""
            yield Figure(f"evaluate, {count:,} scores", seconds, "s", target)
        seconds, *_ = _evaluate(
            "--scores", folder / "scores.csv", "--report", folder / "report.html"
        )
        yield Figure(f"evaluate, {count:,} scores, with the report", seconds, "s")
        cv2.imwrite(str(folder / "frame.png"), sample_frame())
        for count in (frames, 10 * frames):
            listing = folder / "set.csv"
            listing.write_bytes(csv_bytes([("path", "label"), *[("frame.png", "live")] * count]))
            seconds, _, megabytes = _evaluate(listing)
            work = f"evaluate, {count:,} PNG frames of 640x480"
            yield Figure(work, seconds, "s", "in step with the frames")
            yield Figure(f"{work}, main process", megabytes, "MB")
        yield Figure(f"{work}, one worker", _evaluate(listing, "--jobs", "1")[0], "s")


def _score_file(folder: Path, count: int) -> Path:
    rng = np.random.default_rng(0)
    kinds = rng.choice(["live", "live", "print", "textured-lens"], count)
    is_attack = (kinds != "live").astype(int)
    values = rng.beta(2 + 3 * is_attack, 5 - 3 * is_attack)
    path = folder / "scores.csv"
    path.write_bytes(csv_bytes(zip(is_attack.tolist(), values.tolist(), kinds, strict=True)))
    return path
