"""`edgepad adapt`, timed as a user runs it, on the usual 50 frames and on ten times that."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import cv2
import numpy as np

from edgepad_tools.bench.figure import Figure
from edgepad_tools.simulate.drawn import draw_eye

_ADAPT_AND_COST = """
import sys, time, edgepad.cli
status = edgepad.cli.main(["adapt", *sys.argv[1:]])
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def measure(quick: bool) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    sizes = {24: ""} if quick else {50: "under 120 s", 500: "in step with the frames"}
    for count, target in sizes.items():
        with tempfile.TemporaryDirectory() as name:
            for index in range(count):
                cv2.imwrite(f"{name}/{index}.png", draw_eye(rng).pixels)
            command = [sys.executable, "-c", _ADAPT_AND_COST, name, "--out", f"{name}/model"]
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True)
            seconds = time.perf_counter() - start
        # A refusal comes after all of the work, so it is timed too.
        if "ACER" not in done.stdout or "Traceback" in done.stderr:
            raise RuntimeError(done.stderr)
        cpu_seconds, kilobytes = map(float, done.stdout.split()[-2:])
        work = f"adapt, {count} frames of 640x480"
        yield Figure(work, seconds, "s", target)
        yield Figure(f"{work}, CPU time", cpu_seconds, "s")
        yield Figure(f"{work}, peak memory", kilobytes / 1024, "MB")
