import functools
import os
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgepad.cameras import Capture, Fault, FaultKind, FeedState
from edgepad_drivers import irishield
from edgepad_drivers.devices import UDEV_RULES

LAYOUTS = {"A": [], "B": ["-DINFO_B", "-DIMAGE_B"], "mixed": ["-DINFO_B"]}


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")

    @functools.cache
    def build(layout="A"):
        path = tmp_path_factory.mktemp("iddk") / "libIddk2000.so"
        source = Path(__file__).with_name("iddk_stand_in.c")
        subprocess.run(
            ["gcc", "-shared", "-fPIC", *LAYOUTS[layout], source, "-o", path], check=True
        )
        return path

    return build


@pytest.fixture
def device(tmp_path, monkeypatch):
    script, log = tmp_path / "script", tmp_path / "log"
    log.touch()
    monkeypatch.setenv("IDDK_SCRIPT", str(script))
    monkeypatch.setenv("IDDK_LOG", str(log))
    # The machine's own USB bus stays out of it.
    monkeypatch.setattr(irishield, "usb_nodes", list)

    def calls(name):
        return [
            int(line.split()[1]) for line in log.read_text().splitlines() if line.startswith(name)
        ]

    return SimpleNamespace(will=script.write_text, calls=calls)


def eyes(capture):
    return [(frame.eye, int(frame.image[-1, -1])) for frame in capture.frames]


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    try:
        return status.read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_eye_two_eyes_and_partial_results(feeds, take, library, device, layout, monkeypatch):
    if layout == "B":
        monkeypatch.setenv("IDDK_NO_STREAM", "1")
    device.will("12ALN")
    feed = feeds("irishield", library=library(layout))
    captures = [take(feed, Capture) for _ in range(4)]
    assert list(map(eyes, captures)) == [
        [(None, 100)],
        [("right", 101), ("left", 151)],
        [("left", 153)],
        [("right", 104)],
    ]
    assert all(c.still and not f.flagged_fake for c in captures for f in c.frames)


def test_closing_releases_the_device(feeds, until, library, device, monkeypatch):
    monkeypatch.setattr(irishield, "_EXIT_S", 30)
    device.will("")
    feed = feeds("irishield", library=library())
    until(lambda: feed.state is FeedState.RUNNING)
    feed.close()
    until(lambda: not is_running(device.calls("pid")[0]))
    assert device.calls("close")


@pytest.mark.parametrize(("layout", "claimed"), [("A", "B"), ("B", "A")])
def test_the_wrong_layout_follows_no_pointer(feeds, take, library, device, layout, claimed):
    device.will("2")
    fault = take(feeds("irishield", library=library(layout), layout=claimed))
    assert "set the option layout" in fault.message


def test_the_cameras_own_verdict_is_passed_on(feeds, take, library, device):
    device.will("F")
    capture = take(feeds("irishield", library=library("B"), liveness="true"), Capture)
    assert [frame.flagged_fake for frame in capture.frames] == [False, True]
    assert "no liveness check" in take(feeds("irishield", library=library(), liveness=True)).message


@pytest.mark.parametrize(("step", "message"), [("H", "hangs"), ("C", "crashed")])
def test_a_hung_or_crashed_library_is_replaced(feeds, take, library, device, step, message):
    device.will(f"1{step}1")
    feed = feeds("irishield", library=library())
    take(feed, Capture)
    assert message in take(feed).message
    assert eyes(take(feed, Capture)) == [(None, 102)]
    assert not is_running(device.calls("pid")[0])


def test_a_liveness_check_that_fails_to_run_accuses_nobody(feeds, take, library, device):
    device.will("E2")
    feed = feeds("irishield", library=library("B"), liveness=True)
    fault = take(feed)
    assert (fault.kind, "0x7001" in fault.message) == (FaultKind.UNREADABLE, True)
    assert [frame.flagged_fake for frame in take(feed).frames] == [False, False]
    assert len(device.calls("pid")) == 1


def test_sigterm_to_every_process_still_wipes_the_camera(start, until, library, device):
    device.will("")
    process = start("capture", "--sensor", "irishield", "--wait", "-o", f"library={library()}")
    (worker,) = until(lambda: device.calls("pid"))
    for pid in (worker, process.pid):
        os.kill(pid, signal.SIGTERM)
    until(lambda: not is_running(worker))
    assert (device.calls("clear"), device.calls("close")) == ([0], [0])


def test_the_unit_lets_a_32_bit_worker_run_and_end_in_its_turn(repo):
    lines = (repo / "systemd/edgepad.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if line[:1].isupper())
    assert unit["KillMode"] == "mixed"
    assert {"native", "arm", "x86"} <= set(unit["SystemCallArchitectures"].split())


def test_recovery_escalates_and_is_given_its_time(feeds, take, library, device, monkeypatch):
    monkeypatch.setattr(irishield, "_REBOOT_S", 0.8)
    monkeypatch.setattr(irishield, "_EXIT_S", 0.1)
    monkeypatch.setenv("IDDK_REBOOT_MS", "300")
    device.will("UUUU1")
    feed = feeds("irishield", library=library())
    assert "check the cable" in take(feed).message
    take(feed, Capture)
    assert device.calls("recovery") == [1, 1, 3, 4]
    assert device.calls("opened")[-1] - device.calls("recovered")[-1] >= 800
    assert len(device.calls("close")) == 4


def test_a_camera_that_comes_late(feeds, take, library, device):
    feed = feeds("irishield", library=library())
    assert take(feed).kind is FaultKind.ABSENT
    device.will("1")
    assert eyes(take(feed, Capture)) == [(None, 100)]


def test_a_uart_that_dies_in_mid_frame_returns_under_another_name(
    feeds, take, until, library, device, noise, tmp_path
):
    pytest.importorskip("serial")
    link = tmp_path / "by-id"

    def plug():
        master, slave = os.openpty()
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(slave))
        return master, slave

    device.will("11")
    old = plug()
    feed = feeds("irishield", library=library(), port=link, baud=230400)
    until(lambda: device.calls("step"))
    os.write(old[0], noise(1).tobytes()[:1000])
    new = plug()
    for descriptor in old:
        os.close(descriptor)
    assert "the link failed" in take(feed, Fault).message
    until(lambda: len(device.calls("step")) == 2)
    assert device.calls("close")
    os.write(new[0], noise(2).tobytes())
    assert (take(feed, Capture).frames[0].image == noise(2)).all()
    assert set(device.calls("baud")) == {230400}
    feed.close()
    for descriptor in new:
        os.close(descriptor)


def test_a_port_that_is_no_uart(feeds, take, library, device):
    pytest.importorskip("serial")
    assert (
        "is no serial port" in take(feeds("irishield", library=library(), port=os.devnull)).message
    )


def test_pyusb_finds_the_node():
    backend = pytest.importorskip("usb.backend")

    class Descriptor(SimpleNamespace):
        def __getattr__(self, name):
            return 0

    class Bus(backend.IBackend):
        def enumerate_devices(self):
            return [0x046D, 0x1F63]

        def get_device_descriptor(self, vendor):
            return Descriptor(idVendor=vendor, bus=1, address=7, port_numbers=None)

    assert irishield.usb_nodes(Bus()) == [Path("/dev/bus/usb/001/007")]
    assert 'ATTR{idVendor}=="1f63", MODE="0660"' in UDEV_RULES.read_text()


def test_a_node_without_access_is_explained(feeds, take, library, device, monkeypatch, tmp_path):
    monkeypatch.setattr(irishield, "usb_nodes", lambda: [tmp_path])
    monkeypatch.setattr(os, "access", lambda *_: False)
    fault = take(feeds("irishield", library=library()))
    assert fault.kind is FaultKind.DENIED
    assert str(tmp_path) in fault.message


def test_a_missing_library_is_a_plain_message(capture):
    status, lines, err = capture("--sensor", "irishield", "-o", "library=/no/such.so")
    assert (status, lines) == (2, [])
    assert "cannot load the IDDK 2000 library" in err


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_capture_stops_while_the_library_hangs(start, until, library, device, how, status):
    device.will("H")
    process = start("capture", "--sensor", "irishield", "--wait", "-o", f"library={library()}")
    until(lambda: device.calls("step"))
    process.send_signal(how)
    assert process.wait(30) == status
    until(lambda: not any(map(is_running, device.calls("pid"))))
