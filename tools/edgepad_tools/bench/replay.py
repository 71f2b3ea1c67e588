"""`edgepad capture --replay` as a user runs it: throughput, memory and start-up."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from edgepad import Detector, EdgepadError
from edgepad.images import Grey
from edgepad.model import BUNDLED
from edgepad_tools.bench import Figure
from edgepad_tools.bench.speed import drifting
from edgepad_tools.simulate.drawn import draw_eye

# Python source, then its arguments.
type Script = Sequence[object]

_CORES = 2

# The floors: OpenCV's decoding and inference alone. Each prints its seconds, start-up left out.
_BARE_FILES = """
import sys, time, cv2, edgepad
cv2.setNumThreads(1)
check, start = edgepad.Detector().check, time.perf_counter()
for _ in range(int(sys.argv[2])):
    check(cv2.imread(sys.argv[1], cv2.IMREAD_GRAYSCALE))
print(time.perf_counter() - start)
"""
_BARE_VIDEO = """
import sys, time, cv2, edgepad
cv2.setNumThreads(1)
check, start = edgepad.Detector().stream(keep_pixels=False).check, time.perf_counter()
video = cv2.VideoCapture(sys.argv[1])
while (frame := video.read()[1]) is not None:
    check(cv2.extractChannel(frame, 1))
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
        video = _film(Path(name, "frames.mp4"), pixels, count)
        yield from _against_floor("MP4 frames", video, count, [[_BARE_VIDEO, video]], rounds)
        for suffix in ("bmp", "png", "jpeg"):
            original = Path(name, f"frame.{suffix}")
            cv2.imwrite(str(original), pixels)
            many, few = _copies(original, count), _copies(original, count // 10)
            floor = [[_BARE_FILES, original, count // _CORES]] * _CORES
            yield from _against_floor(f"{suffix.upper()} files", many, count, floor, rounds)
        for files, folder in ((count // 10, few), (count, many)):
            work = f"capture --replay, memory, {files:,} files"
            yield Figure(work, _megabytes(folder), "MB", "under 150")

        yield from _start_up(original, 1 if quick else 21)


def _against_floor(
    what: str, source: Path, count: int, floor: Sequence[Script], rounds: int
) -> Iterator[Figure]:
    runs = [(_bare_work(floor), _seconds(source)) for _ in range(rounds)]
    work = f"capture --replay, {count:,} {what}"
    yield Figure(work, count / statistics.median(ours for _, ours in runs), "frames/s")
    ratio = statistics.median(ours / bare for bare, ours in runs)
    yield Figure(f"{work}, over OpenCV's decoding and inference", ratio, "x", "1.1 or less")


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


def _film(path: Path, pixels: Grey, count: int) -> Path:
    fourcc = cv2.VideoWriter.fourcc(*"mp4v")
    video = cv2.VideoWriter(str(path), fourcc, 30, pixels.shape[::-1], isColor=False)
    for frame in islice(cycle(drifting(pixels, np.random.default_rng(0))), count):
        video.write(frame)
    video.release()
    return path


def _bare_work(scripts: Sequence[Script]) -> float:
    """The mean seconds of these, run side by side."""
    commands = ([sys.executable, "-c", *map(str, script)] for script in scripts)
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    return statistics.mean(float(process.communicate()[0]) for process in processes)


def _command(source: Path) -> list[str]:
    return [*_CAPTURE, str(source), "--jobs", str(_CORES)]


def _seconds(source: Path) -> float:
    """From process start to its end."""
    start = time.perf_counter()
    subprocess.run(_command(source), stdout=subprocess.DEVNULL, check=True)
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
