"""Shows verdicts to a door controller as the inputs of an OSDP peripheral."""

import hashlib
import socket
import termios
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep

import osdp
import serial

from edgepad.credentials import read_setting
from edgepad.decision import Verdict
from edgepad.errors import EdgepadError
from edgepad.outputs.events import CameraStatus, Event
from edgepad.outputs.output import Output
from edgepad.outputs.settings import OsdpSettings

# Live, spoof and fault for each camera, in a report of at most 64 inputs.
MAX_CAMERAS = 21
_SPOOF_PULSE_S = 2.0
# The live input falls this long before the expiry, to cover a poll and its time on the wire.
_MARGIN_S = 0.08
_PULSE_TICK_S = 0.02
_IDLE_TICK_S = 0.25
_RETRY_S = 0.5
_GOODBYE_S = 0.4
_PUBLISHED_KEY = bytes(range(0x30, 0x40))
_MACHINE_ID = Path("/etc/machine-id")
_PORT_ERRORS = (OSError, termios.error)


class _Port(osdp.Channel):
    """Notes a failure instead of raising it into the library's C code."""

    def __init__(self, settings: OsdpSettings) -> None:
        self.serial = serial.Serial(
            str(settings.port), settings.baud, timeout=0, write_timeout=0.2, exclusive=True
        )
        self.failure: Exception | None = None

    def read(self, max_bytes: int) -> bytes:
        try:
            return self.serial.read(max_bytes)
        except _PORT_ERRORS as error:
            self.failure = error
            return b""

    def write(self, buf: bytes) -> int:
        try:
            return self.serial.write(buf)
        except _PORT_ERRORS as error:
            self.failure = error
            return -1

    def flush(self) -> None:
        with suppress(*_PORT_ERRORS):
            self.serial.reset_input_buffer()


class Osdp(Output[Event]):
    def __init__(self, settings: OsdpSettings, cameras: Sequence[str]) -> None:
        if not 1 <= len(cameras) <= MAX_CAMERAS:
            raise EdgepadError(
                f"[osdp] reports 1 to {MAX_CAMERAS} cameras, and {len(cameras)} are configured"
            )
        self._key, self._id = _read_key(settings), _identity(settings)
        super().__init__("osdp", (settings, self._key, tuple(cameras)))
        self.problem = "connecting"
        self._settings = settings
        self._live_until = dict.fromkeys(cameras, 0.0)
        self._spoof_until = dict.fromkeys(cameras, 0.0)
        self._faulty = dict.fromkeys(cameras, True)

    def send(self, event: Event) -> None:
        self._put(event)

    def run(self) -> None:
        # What the library would print for each bad packet shows in `problem`, once.
        osdp.set_log_handler(lambda *_: None)
        while not self._stopping.is_set():
            try:
                port = _Port(self._settings)
                with port.serial:
                    self._serve(port)
            except (*_PORT_ERRORS, ValueError) as error:
                self._report(f"{error}; check the adapter, and that the user is in group dialout")
                self._stopping.wait(_RETRY_S)
            while (event := self._take(0)) is not None:
                self._apply(event, connected=False)

    def _serve(self, port: _Port) -> None:
        settings = self._settings
        flags = [osdp.LibFlag.EnforceSecure]
        info = osdp.PDInfo(
            settings.address, port, self._key, flags=flags, baud_rate=settings.baud, id=self._id
        )
        inputs = (osdp.Capability.ContactStatusMonitoring, 1, len(self._inputs()))
        device = osdp.PeripheralDevice(
            info, osdp.PDCapabilities([inputs]), osdp.LogLevel.Emergency, self._answer
        )
        device.start()
        try:
            self._keep_reported(device, port)
            self._live_until = dict.fromkeys(self._live_until, 0.0)
            self._faulty = dict.fromkeys(self._faulty, True)
            # The controller keeps the last report, so that must not be a live one.
            if device.is_sc_active():
                _replace_report(device, self._inputs())
                sleep(_GOODBYE_S)
        finally:
            self._live_until = dict.fromkeys(self._live_until, 0.0)
            device.teardown()

    def _keep_reported(self, device: osdp.PeripheralDevice, port: _Port) -> None:
        reported: bytes | None = None
        while not self._stopping.is_set():
            pulsing = reported is not None and any(reported[0::3] + reported[1::3])
            event = self._take(_PULSE_TICK_S if pulsing else _IDLE_TICK_S)
            if port.failure:
                raise port.failure
            while device.get_command(timeout=-1):  # The library keeps every command until taken.
                pass
            connected = device.is_sc_active()
            self._report(None if connected else "no secure channel; check address, baud and key")
            if not connected:
                self._live_until = dict.fromkeys(self._live_until, 0.0)
                device.flush_events()
                reported = None
            ended = None if event is None else self._apply(event, connected)
            if connected and (ended or self._inputs() != reported):
                reported = self._inputs()
                _replace_report(device, *filter(None, (ended, reported)))

    def _apply(self, event: Event, connected: bool) -> bytes | None:
        """If a live pulse begins while one lasts, return the inputs of the gap between them."""
        camera = event.camera
        shown = connected and camera in self._faulty
        self._settle(event, lost=_raises_input(event) and not shown)
        if camera not in self._faulty:  # A reload has removed it.
            return None
        if isinstance(event, CameraStatus):
            self._faulty[camera] = not event.working
            if not event.working:
                self._live_until[camera] = 0.0
            return None
        presentation = event.presentation
        was_live = self._live_until[camera] > monotonic()
        self._live_until[camera] = 0.0
        if presentation.verdict is Verdict.SPOOF and not presentation.replayed:
            self._spoof_until[camera] = monotonic() + _SPOOF_PULSE_S
        elif presentation.is_live and connected:
            gap = self._inputs()
            self._live_until[camera] = presentation.deadline - _MARGIN_S
            self._spoof_until[camera] = 0.0
            return gap if was_live else None
        return None

    def _inputs(self) -> bytes:
        now = monotonic()
        return b"".join(
            bytes((now < self._live_until[name], now < self._spoof_until[name], faulty))
            for name, faulty in self._faulty.items()
        )

    def _answer(self, command: osdp.commands.Command) -> osdp.commands.Command | None:
        if isinstance(command, osdp.commands.Status):
            if command.type is osdp.StatusReportType.Input:
                return osdp.commands.Status(type=command.type, report=self._inputs())
            if command.type is osdp.StatusReportType.Local:  # No tamper, and no power failure.
                return osdp.commands.Status(type=command.type, report=bytes(2))
        # A new key or address would be lost at the next start; they come from the configuration.
        raise osdp.NakError(osdp.NakCode.Record)


def _raises_input(event: Event) -> bool:
    """Or would have, had it come in time."""
    if isinstance(event, CameraStatus):
        return False
    return event.presentation.verdict is not Verdict.UNDECIDED and not event.presentation.replayed


def _identity(settings: OsdpSettings) -> osdp.PdId:
    serial_number = settings.serial_number
    if serial_number is None:
        # Hashed, since the machine id is not for other devices to see.
        machine = _MACHINE_ID.read_text() if _MACHINE_ID.exists() else socket.gethostname()
        digest = hashlib.sha256(f"edgepad {machine} {settings.address}".encode()).digest()
        serial_number = int.from_bytes(digest[:4])
    # The library sends the low byte first, and an OUI's first octet must lead.
    vendor_code = int.from_bytes(settings.vendor_code.to_bytes(3), "little")
    return osdp.PdId(vendor_code=vendor_code, serial_number=serial_number)


def _replace_report(device: osdp.PeripheralDevice, *reports: bytes) -> None:
    """Reports wait for a poll however long it takes, so older ones are withdrawn."""
    with device.lock:
        device.flush_events()
        for report in reports:
            device.submit_event(osdp.events.Status(type=osdp.StatusReportType.Input, report=report))


def _read_key(settings: OsdpSettings) -> bytes:
    with suppress(ValueError):
        key = bytes.fromhex(read_setting(settings.key_file))
        if len(key) == 16 and key != _PUBLISHED_KEY and len(set(key)) > 1:
            return key
    raise EdgepadError(
        f"{settings.key_file} must hold a secret key of 32 hexadecimal digits; "
        "make one with: openssl rand -hex 16"
    )
