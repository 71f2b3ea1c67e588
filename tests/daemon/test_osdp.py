import time

import cv2
import osdp
import pytest

from edgepad.outputs import osdp as output
from edgepad.outputs.settings import OsdpSettings
from tests.rig import wait_for
from tests.rig.peers import Controller

KEY = bytes(range(16))
QUIET, LIVE, SPOOF, FAULT = b"\0\0\0", b"\1\0\0", b"\0\1\0", b"\0\0\1"


@pytest.fixture
def plug(daemon, closed):
    def plug(key=KEY):
        controller = closed(Controller(daemon.folder / "tty", key))
        controller.panel.start()
        return controller

    return plug


@pytest.fixture
def table(daemon):
    (daemon.folder / "key").write_text(KEY.hex())
    return f'[osdp]\nport = "tty"\nkey_file = "key"\naddress = {Controller.ADDRESS}\n'


def until(controller, inputs):
    wait_for(lambda: controller.reports[-1:] == [inputs])


def test_inputs_follow_each_camera_over_the_secure_channel(daemon, table, plug):
    config = table + daemon.camera("door") + daemon.camera("gate")
    daemon.start(config)
    controller = plug()
    until(controller, QUIET + QUIET)
    assert controller.panel.is_sc_active(Controller.ADDRESS)
    daemon.show("door", "live")
    until(controller, LIVE + QUIET)
    until(controller, QUIET + QUIET)
    daemon.show("door", "unplug")
    until(controller, FAULT + QUIET)

    controller.reports.clear()
    query = osdp.commands.Status(type=osdp.StatusReportType.Input)
    controller.panel.submit_command(Controller.ADDRESS, query)
    until(controller, FAULT + QUIET)

    assert daemon.reload("[model]\nthreshold = 0.45\n" + config)
    daemon.show("gate", "spoof")
    until(controller, FAULT + SPOOF)


def test_each_unit_has_an_identity_of_its_own_or_the_one_that_is_set(daemon, table, plug):
    daemon.start(f"{table}vendor_code = 0x0A0B0C\nserial_number = 77\n{daemon.camera('door')}")
    controller = plug()
    until(controller, QUIET)
    identity = controller.panel.get_pd_id(Controller.ADDRESS)
    # The library takes the first octet on the wire as the low byte.
    assert (identity.vendor_code, identity.serial_number) == (0x0C0B0A, 77)


def test_the_default_serial_number_follows_machine_and_address(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_MACHINE_ID", tmp_path / "machine-id")

    def identity(machine, address):
        (tmp_path / "machine-id").write_text(machine)
        return output._identity(OsdpSettings(tmp_path, tmp_path, address))

    assert identity("a", 1) == identity("a", 1)
    assert len({identity(*unit).serial_number for unit in (("a", 1), ("b", 1), ("a", 2))}) == 3
    # The first octet marks it as locally administered, so it is no company's.
    assert identity("a", 1).vendor_code & 0x0F == 2


def test_each_live_is_a_rising_edge_and_a_fault_or_a_stop_ends_it(daemon, table, plug):
    daemon.start("[presentation]\nlive_for = 60\n" + table + daemon.camera("door"))
    controller = plug()
    until(controller, QUIET)
    controller.reports.clear()
    daemon.show("door", "live " * 10 + "nobody " * 30)
    wait_for(lambda: controller.reports[:3] == [LIVE, QUIET, LIVE])
    daemon.show("door", "unplug")
    until(controller, FAULT)
    daemon.show("door", "nobody")
    until(controller, QUIET)
    daemon.show("door", "live " * 10 + "nobody " * 30)
    until(controller, LIVE)
    daemon.process.terminate()
    until(controller, FAULT)


def test_no_live_waits_for_a_silent_or_unplugged_controller(daemon, table, plug, listen):
    daemon.start(table + daemon.camera("door"))
    controller, listener = plug(), listen()
    until(controller, QUIET)
    controller.panel.stop()
    daemon.show("door", "live")
    (live,) = wait_for(lambda: listener.presentations)
    time.sleep(max(0, live["expires_at"] - time.time()))
    controller.reports.clear()
    controller.panel.start()
    until(controller, QUIET)
    assert LIVE not in controller.reports

    controller.close()
    wait_for(lambda: "check the adapter" in str(daemon.ask("/healthz").json()))
    assert daemon.reload("[presentation]\nlive_for = 60\n" + table + daemon.camera("door"))
    daemon.show("door", "live " * 10 + "nobody " * 30)
    wait_for(lambda: daemon.metric("edgepad_output_dropped_total", output="osdp"))
    daemon.show("door", "nobody")
    controller = plug()
    until(controller, QUIET)
    assert controller.reports == [QUIET]


def test_a_recording_raises_no_live_input(daemon, table, plug, live_frame):
    cv2.imwrite(str(daemon.folder / "live.png"), live_frame)
    daemon.start(table + '[[camera]]\nsensor = "replay"\npath = "live.png"\nloop = true\n')
    controller = plug()
    wait_for(lambda: controller.reports)
    seen = daemon.metric("edgepad_presentations_total")
    wait_for(lambda: daemon.metric("edgepad_presentations_total") > seen + 20)
    assert not any(report[0] for report in controller.reports)


@pytest.mark.parametrize("key", [None, bytes(range(1, 17))], ids=["plain", "wrong"])
def test_a_controller_without_the_key_learns_nothing(daemon, table, plug, key):
    daemon.start(table + daemon.camera("door", "live " * 10 + "nobody " * 30))
    controller = plug(key)
    query = osdp.commands.Status(type=osdp.StatusReportType.Input)
    controller.panel.online_wait(Controller.ADDRESS, 1)
    controller.panel.submit_command(Controller.ADDRESS, query)
    wait_for(lambda: daemon.metric("edgepad_output_dropped_total", output="osdp") >= 2)
    assert controller.reports == []
    assert "no secure channel" in str(daemon.ask("/healthz").json())
