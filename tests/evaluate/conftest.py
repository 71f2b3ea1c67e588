import json
import signal

import cv2
import pytest

from edgepad.cli import main


@pytest.fixture
def run(capfd):
    """Runs the command line in this process; gives its status, stdout and stderr."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def evaluate(run):
    """The JSON object of each system, best first."""

    def evaluate(*arguments):
        status, out, err = run("evaluate", *arguments, "--json")
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return evaluate


@pytest.fixture
def refusal(run):
    def refusal(*arguments):
        status, out, err = run(*arguments)
        assert status == 2, out
        return err

    return refusal


@pytest.fixture
def write(tmp_path):
    def write(name, text=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture(scope="session")
def eyes(tmp_path_factory, live_frame, spoof_frame):
    """Three live frames and three attacks; and in each class, one frame that gets no response."""
    folder = tmp_path_factory.mktemp("eyes")
    for name, frame in (("live", live_frame), ("spoof/artificial-eye", spoof_frame)):
        (folder / name).mkdir(parents=True)
        for shift in range(3):
            cv2.imwrite(str(folder / name / f"{shift}.png"), frame[:, shift:])
    cv2.imwrite(str(folder / "live/blank.png"), live_frame * 0)
    (folder / "spoof/print").mkdir()
    (folder / "spoof/print/damaged.png").write_text("not a picture")
    return folder


@pytest.fixture(scope="session")
def dask_client():
    """Two worker processes, reached over loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            **options, dashboard_address=None, scheduler_kwargs=scheduler
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
