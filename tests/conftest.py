import csv
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings

from edgepad import Detector
from edgepad.images import read_picture
from edgepad_tools.simulate import simulate
from edgepad_tools.simulate.drawn import draw_eye

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# The hub's client overflows on a timeout of over 24 days, which some set to mean none.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("EDGEPAD_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def repo():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("EDGEPAD_DATA"):
        pytest.skip("set EDGEPAD_DATA to the folder of real frames")
    return Path(os.environ["EDGEPAD_DATA"]).resolve()


@pytest.fixture(scope="session")
def manifest(data):
    with open(data / "manifest.csv", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture(scope="session")
def live_frame(drawn_eye):
    """A 640x480 frame that is `live`."""
    return drawn_eye


@pytest.fixture(scope="session")
def spoof_frame(repo):
    """A 640x480 frame that is `spoof`."""
    return read_picture(repo / "samples/spoof/artificial-eye/drawn.png").pixels


@pytest.fixture(scope="session")
def real_eye(data):
    """A camera's frame that is `live`."""
    return read_picture(data / "live/casia-lamp/S2022L17.jpg").pixels


@pytest.fixture(scope="session")
def edgepad():
    """Runs the command line in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "edgepad", *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, **{"timeout": 300, **options}
        )

    return run


@pytest.fixture(scope="session")
def drawn_eye(repo):
    """A frame that is `live` and needs no data set."""
    return read_picture(repo / "samples/live/drawn-1.png").pixels


@pytest.fixture(scope="session")
def drawn_set(tmp_path_factory):
    """A labelled set of eight drawn people, each live and printed."""
    folder, rng = tmp_path_factory.mktemp("set"), np.random.default_rng(0)
    rows = ["path,label,attack,sensor,subject,iris_x,iris_y,iris_r,pupil_x,pupil_y,pupil_r"]
    for person in range(8):
        eye = draw_eye(rng)
        printed = simulate(eye, "print", rng, whole_frame=True, camera=False)
        circles = ",".join(map(str, (*eye.iris, *eye.pupil)))
        for name, labels, frame in (("live", "live,", eye), ("print", "spoof,print", printed)):
            cv2.imwrite(str(folder / f"{name}{person}.png"), frame.pixels)
            rows.append(f"{name}{person}.png,{labels},<b>cam{person % 2},{person},{circles}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder
