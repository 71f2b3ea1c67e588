"""`edgepad adapt`, timed as a user runs it, on the usual 50 frames and on ten times that."""

import tempfile
from collections.abc import Iterator

import cv2
import numpy as np

from edgepad_tools.bench import Figure, cost_of
from edgepad_tools.simulate.drawn import draw_eye


def measure(quick: bool) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    sizes = {24: ""} if quick else {50: "under 120 s", 500: "in step with the frames"}
    for count, target in sizes.items():
        with tempfile.TemporaryDirectory() as name:
            for index in range(count):
                cv2.imwrite(f"{name}/{index}.png", draw_eye(rng).pixels)
            seconds, cpu_seconds, megabytes = cost_of("adapt", name, "--out", f"{name}/model")
        work = f"adapt, {count} frames of 640x480"
        yield Figure(work, seconds, "s", target)
        yield Figure(f"{work}, CPU time", cpu_seconds, "s")
        yield Figure(f"{work}, peak memory of the main process", megabytes, "MB")
