"""A real daemon with stand-in cameras, a real broker and a real OSDP controller around it.

The tests, the benchmark and the soak share it. Everything stays on this machine.
"""

import time
from collections.abc import Callable
from pathlib import Path

from edgepad import Detector, EdgepadError
from edgepad.images import Grey, read_picture

CHECKOUT = Path(__file__).parents[2]


def wait_for[T](condition: Callable[[], T | None], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not hold within {seconds} s")
        time.sleep(0.02)
    return result


def sample_frames(detector: Detector) -> dict[str, Grey]:
    """The clearest `live` and `spoof` among the drawn eyes of `samples/`."""
    frames = {}
    for verdict, clearest in (("live", min), ("spoof", max)):
        paths = (CHECKOUT / "samples" / verdict).rglob("*.*")
        checked = [(detector.check(path), path) for path in paths]
        scored = [(d.score or 0, path) for d, path in checked if d.verdict == verdict]
        if not scored:
            raise EdgepadError(f"no frame in samples/{verdict} is {verdict}")
        frames[verdict] = read_picture(clearest(scored)[1]).pixels
    return frames
