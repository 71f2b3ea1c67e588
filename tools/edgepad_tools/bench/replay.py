"""`edgepad capture --replay` as a user runs it: throughput, memory and start-up."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edgepad import Detector, EdgepadError
from edgepad.images import Grey
from edgepad.model import BUNDLED
from edgepad_tools.bench.figure import Figure

_CORES = 2

# Decoding and inference alone, with every file already in memory. Prints its seconds.
_BARE_WORK = """
import sys, time, pathlib, edgepad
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
# The process reports its own peak: getrusage would count that of the process that started it.
_CAPTURE_AND_PEAK = """
import sys, edgepad.cli
status = edgepad.cli.main(["capture", "--replay", *sys.argv[1:]])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
sys.exit(status)
"""
_CAPTURE = [sys.executable, "-m", "edgepad", "capture", "--replay"]


def sample_frame() -> Grey:
    """640x480, with an eye that goes through every stage."""
    rng = np.random.default_rng(0)
    pixels = np.full((480, 640), 150, np.uint8)
    cv2.ellipse(pixels, (320, 240), (250, 135), 0, 0, 360, (200,), cv2.FILLED)
    for radius, grey in ((115, 90), (42, 15), (7, 255)):
        cv2.circle(pixels, (320, 240), radius, (grey,), cv2.FILLED)
    # Noise, so that the files cost as much to decode as a camera's.
    noisy = cv2.GaussianBlur(pixels + rng.normal(0, 10, pixels.shape), (0, 0), 1)
    frame: Grey = noisy.clip(0, 255).astype(np.uint8)
    if (decision := Detector().check(frame)).score is None:
        raise EdgepadError(f"the drawn eye is {decision.reason}, so it would not time every stage")
    return frame


def measure(quick: bool) -> Iterator[Figure]:
    count, rounds = (100, 1) if quick else (10_000, 3)
    with tempfile.TemporaryDirectory() as name:
        for suffix in (".png", ".jpg"):
            original = Path(name, f"frame{suffix}")
            cv2.imwrite(str(original), sample_frame())
            many, few = _copies(original, count), _copies(original, count // 10)
            runs = [(_bare_work(original, count), *_replay(many)) for _ in range(rounds)]
            _, seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
            ratio = statistics.median(run[1] / run[0] for run in runs)
            work = f"capture --replay, {count:,} {suffix[1:].upper()} files, {_CORES} cores"
            yield Figure(work, count / seconds, "frames/s")
            yield Figure(f"{work}, over decoding and inference alone", ratio, "x", "1.2 or less")
        yield Figure(f"capture --replay, memory, {count // 10:,} files", _replay(few)[1], "MB")
        yield Figure(f"capture --replay, memory, {count:,} files", megabytes, "MB", "under 150")

        bare = [sys.executable, "-c", _BARE_START, *sorted(BUNDLED.glob("*.onnx"))]
        starts = [
            (_first_line([*_CAPTURE, original]), _first_line(bare)) for _ in range(rounds * 7)
        ]
        ours, floor = map(statistics.median, zip(*starts, strict=True))
        work = "capture, process start to first decision"
        yield Figure(work, 1e3 * ours, "ms")
        yield Figure(f"{work}, over importing and opening models", ours / floor, "x", "1.3 or less")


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


def _replay(folder: Path) -> tuple[float, float]:
    """Seconds from process start, and peak resident megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _CAPTURE_AND_PEAK, str(folder), "--jobs", str(_CORES)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stderr) / 1024


def _first_line(command: list[str | Path]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if not (process.stdout and process.stdout.readline()):
            raise subprocess.CalledProcessError(process.wait(), command)
        return time.perf_counter() - start
