"""`edgepad capture --replay` as a user runs it: throughput, memory and start-up."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from edgepad import Detector, EdgepadError
from edgepad.images import Grey
from edgepad.model import BUNDLED
from edgepad_tools.bench import Figure
from edgepad_tools.simulate.drawn import draw_eye

_CORES = 2

# Decoding and inference alone, with every file already in memory. Prints its seconds.
_BARE_WORK = """
import sys, time, pathlib, cv2, edgepad
cv2.setNumThreads(1)
check, content = edgepad.Detector().check, pathlib.Path(sys.argv[1]).read_bytes()
check(content)
start = time.perf_counter()
for _ in range(int(sys.argv[2])):
    check(content)
print(time.perf_counter() - start)
"""
_BARE_START = """
import sys, numpy, cv2, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
sessions = [onnxruntime.InferenceSession(path, options) for path in sys.argv[1:]]
print(flush=True)
"""
_CAPTURE = [sys.executable, "-m", "edgepad", "capture", "--replay"]


def sample_frame() -> Grey:
    pixels = draw_eye(np.random.default_rng(0)).pixels
    if Detector().check(pixels).score is None:
        raise EdgepadError("the drawn eye is undecided, so it would not time every stage")
    return pixels


def measure(quick: bool) -> Iterator[Figure]:
    count, rounds = (100, 1) if quick else (10_000, 3)
    pixels = sample_frame()
    with tempfile.TemporaryDirectory() as name:
        for suffix in (".png", ".jpg"):
            original = Path(name, f"frame{suffix}")
            cv2.imwrite(str(original), pixels)
            many, few = _copies(original, count), _copies(original, count // 10)
            runs = [(_bare_work(original, count), _seconds(many)) for _ in range(rounds)]
            seconds = statistics.median(run[1] for run in runs)
            ratio = statistics.median(run[1] / run[0] for run in runs)
            work = f"capture --replay, {count:,} {suffix[1:].upper()} files, {_CORES} cores"
            yield Figure(work, count / seconds, "frames/s")
            yield Figure(f"{work}, over decoding and inference alone", ratio, "x", "1.2 or less")
        for files, folder in ((count // 10, few), (count, many)):
            work = f"capture --replay, memory, {files:,} files"
            yield Figure(work, _megabytes(folder), "MB", "under 150")

        yield from _start_up(original, 1 if quick else 21)


def _start_up(frame: Path, rounds: int) -> Iterator[Figure]:
    # Bytecode is cached, as after an install, whatever this shell says. The first round fills it.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(frame.with_name("cache"))}
    commands: list[list[str | Path]] = [
        [*_CAPTURE, frame],
        [sys.executable, "-c", _BARE_START, *sorted(BUNDLED.glob("*.onnx"))],
    ]
    times = [[_first_line(command, cache) for command in commands] for _ in range(1 + rounds)]
    ours, floor = map(statistics.median, zip(*times[1:], strict=True))
    work = "capture, process start to first decision"
    yield Figure(work, 1e3 * ours, "ms")
    yield Figure(f"{work}, over importing and opening the models", ours / floor, "x", "1.3 or less")


def _copies(original: Path, count: int) -> Path:
    folder = original.with_name(f"{count}{original.suffix[1:]}")
    folder.mkdir()
    for number in range(count):
        os.link(original, folder / f"{number}{original.suffix}")
    return folder


def _bare_work(original: Path, count: int) -> float:
    """Seconds for one process on each core to do its share, start-up left out."""
    command = [sys.executable, "-c", _BARE_WORK, str(original), str(count // _CORES)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(_CORES)]
    return statistics.mean(float(process.communicate()[0]) for process in processes)


def _command(folder: Path) -> list[str]:
    return [*_CAPTURE, str(folder), "--jobs", str(_CORES)]


def _seconds(folder: Path) -> float:
    """From process start to its end."""
    start = time.perf_counter()
    subprocess.run(_command(folder), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def _megabytes(folder: Path) -> float:
    """The peak of all that the command has resident, plus what its workers do not share."""
    peak = 0
    with subprocess.Popen(_command(folder), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):  # A process ended while it was read.
                workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                own = sum(_kilobytes(int(pid), "Private_") for pid in workers.split())
                peak = max(peak, own + _kilobytes(process.pid, "Rss:"))
            time.sleep(0.02)
    return peak / 1024


def _kilobytes(pid: int, kind: str) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(kind))


def _first_line(command: list[str | Path], settings: dict[str, str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | settings) as process:
        if not (process.stdout and process.stdout.readline()):
            raise subprocess.CalledProcessError(process.wait(), command)
        return time.perf_counter() - start
