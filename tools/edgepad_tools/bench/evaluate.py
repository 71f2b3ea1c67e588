"""`edgepad evaluate`, timed as a user runs it, at the usual size and ten times that."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edgepad_tools.bench.figure import Figure
from edgepad_tools.bench.replay import sample_frame
from edgepad_tools.tables import csv_bytes

_EVALUATE_AND_PEAK = """
import sys, edgepad.cli
status = edgepad.cli.main(["evaluate", *sys.argv[1:]])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def measure(quick: bool) -> Iterator[Figure]:
    scores, frames = (1000, 20) if quick else (100_000, 2000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (scores, 10 * scores):
            seconds, _ = _run("--scores", _score_file(folder, count))
            target = "under 5 s" if count == 1_000_000 else ""
            yield Figure(f"evaluate, {count:,} scores", seconds, "s", target)
        seconds, _ = _run("--scores", folder / "scores.csv", "--report", folder / "report.html")
        yield Figure(f"evaluate, {count:,} scores, with the report", seconds, "s")
        cv2.imwrite(str(folder / "frame.png"), sample_frame())
        for count in (frames, 10 * frames):
            listing = folder / "set.csv"
            listing.write_bytes(csv_bytes([("path", "label"), *[("frame.png", "live")] * count]))
            seconds, megabytes = _run(listing)
            work = f"evaluate, {count:,} PNG frames of 640x480"
            yield Figure(work, seconds, "s", "in step with the frames")
            yield Figure(f"{work}, main process", megabytes, "MB")
        yield Figure(f"{work}, one worker", _run(listing, "--jobs", "1")[0], "s")


def _score_file(folder: Path, count: int) -> Path:
    rng = np.random.default_rng(0)
    kinds = rng.choice(["live", "live", "print", "textured-lens"], count)
    is_attack = (kinds != "live").astype(int)
    values = rng.beta(2 + 3 * is_attack, 5 - 3 * is_attack)
    path = folder / "scores.csv"
    path.write_bytes(csv_bytes(zip(is_attack.tolist(), values.tolist(), kinds, strict=True)))
    return path


def _run(*arguments: str | Path) -> tuple[float, float]:
    """Seconds from process start, and peak resident megabytes."""
    command = [sys.executable, "-c", _EVALUATE_AND_PEAK, *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) / 1024
