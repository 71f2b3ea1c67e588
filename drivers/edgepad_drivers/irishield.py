"""IriTech IriShield, over USB or UART, through the owner's IDDK 2000 library."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import IO, Annotated, Any, Literal

from msgspec import Meta

from edgepad import Frame
from edgepad.cameras import CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.camera import Finding
from edgepad.errors import EdgepadError, require
from edgepad.formats.raw import unpack_rows
from edgepad_drivers.devices import access, denied, open_node

VENDOR_ID = 0x1F63
LIBRARIES = ("libEIddk2000.so", "libIddk2000.so", "Iddk2000.dll")

_WORKER = Path(__file__).with_name("iddk.py")
_OPEN_S = 8.0
_TICK_S = 0.25
_EXIT_S = 0.5
_NO_ACCESS = (2, 3, 6)
_LINK_ERRORS = (8, 9, 10)
# Recovery codes for link errors in a row: the worker's mildest, reset pipes, cycle port, reboot.
_RECOVERIES = (0, 1, 3, 4)
# After the last two, the vendor's demo waits this long before it looks for the camera again.
_REBOOT_S = 10.0
_HEALED_S = 30.0
_UNCHECKED = "the IriShield's liveness check failed to run (0x7001); try again, or unset liveness"
_RESULTS = {
    2: "not found",
    3: "cannot be opened",
    5: "already open; close the program that uses it",
    6: "access denied",
    8: "the link failed; check the cable",
    9: "the link timed out; check the cable and, on a UART, the baud rate",
    10: "the link is noisy; check the cable and, on a UART, the baud rate",
    18: "the library and the firmware do not match; update one",
    0x1004: "its licence is invalid; ask the vendor",
    0x1009: "the function is disabled; have the device's administrator allow plain images",
    0x100A: "locked; unlock it with the vendor's tool",
    0x2010: "not permitted; have the device's administrator allow plain images",
}


def usb_nodes(backend: Any = None) -> list[Path]:
    """The device nodes of the IriShields that are plugged in."""
    core = require("usb.core", "cameras")
    try:
        devices = list(core.find(find_all=True, idVendor=VENDOR_ID, backend=backend))
    except core.NoBackendError, core.USBError:
        raise EdgepadError("libusb is missing or sees no USB bus; install libusb-1.0-0") from None
    return [Path(f"/dev/bus/usb/{device.bus:03}/{device.address:03}") for device in devices]


def serial_ports() -> list[Path]:
    """Stable names where the system has them."""
    ports = require("serial.tools.list_ports", "cameras").comports()
    stable = {link.resolve(): link for link in Path("/dev/serial/by-id").glob("*")}
    return sorted(stable.get(Path(port.device), Path(port.device)) for port in ports)


@dataclass
class IriShield:
    library: Path | None = None
    # The serial port of a UART model. Without it, the `index`th camera on USB.
    port: Path | None = None
    baud: Annotated[int, Meta(ge=56_000, le=916_000)] = 115_200
    rtscts: bool = False
    index: Annotated[int, Meta(ge=0)] = 0
    seconds: Annotated[int, Meta(ge=1, le=600)] = 3
    layout: Literal["A", "B"] | None = None
    liveness: bool = False
    python: Path | None = None

    def __post_init__(self) -> None:
        self._link_errors = 0

    @staticmethod
    def diagnose() -> Iterator[Finding]:
        try:
            ports = ", ".join(map(str, serial_ports())) or "none"
            yield Finding(f"serial ports for a UART model: {ports}")
            yield from [access(node) for node in usb_nodes()] or [Finding("none is on USB")]
        except EdgepadError as error:
            yield Finding(f"not looked for: {error}")

    def captures(self) -> Captures:
        with self._start() as worker:
            messages: queue.Queue[dict[str, Any] | None] = queue.Queue(4)
            relay = threading.Thread(target=_relay, args=(worker.stdout, messages), daemon=True)
            relay.start()
            try:
                yield from self._listen(messages)
            except CameraError as error:
                # Told at once: ending a hung worker takes a while.
                yield Fault(error.kind, str(error))
                raise
            finally:
                _end(worker)
                while relay.is_alive():
                    with suppress(queue.Empty):
                        messages.get(timeout=0.01)

    def _start(self) -> subprocess.Popen[bytes]:
        # A bare name is left to the system's search, unless there is such a file here.
        library = self.library and (
            self.library.resolve() if self.library.exists() else self.library
        )
        settings = {
            **{key: getattr(self, key) for key in ("baud", "rtscts", "index", "seconds")},
            "libraries": [str(library)] if library else LIBRARIES,
            "port": self.port and self._checked_port(self.port),
            "layout": self.layout,
            "liveness": self.liveness,
            "reboot_s": _REBOOT_S,
            "recovery": _RECOVERIES[min(self._link_errors, len(_RECOVERIES) - 1)],
        }
        python = self.python or sys.executable
        try:
            return subprocess.Popen(
                [python, "-I", "-S", _WORKER, json.dumps(settings)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise CameraError(f"cannot run {python} ({error.strerror}); check the path") from None

    def _checked_port(self, port: Path) -> str:
        serial = require("serial", "cameras")
        if os.name == "posix":
            os.close(open_node(port))
            port = port.resolve()
        try:
            serial.Serial(str(port), self.baud, exclusive=True).close()
        except (serial.SerialException, ValueError) as error:
            raise CameraError(
                f"{self.port} is in use or is no serial port ({error}); see edgepad doctor"
            ) from None
        return str(port)

    def _listen(self, messages: queue.Queue[dict[str, Any] | None]) -> Captures:
        opened_at, deadline, is_open = monotonic(), monotonic() + _OPEN_S, False
        while True:
            try:
                message = messages.get(timeout=min(_TICK_S, max(0, deadline - monotonic())))
            except queue.Empty:
                if monotonic() >= deadline:
                    hung = "the IriShield or its library hangs; check the cable"
                    raise CameraError(hung, FaultKind.HUNG) from None
                if is_open:
                    yield None
                continue
            if message is None:
                raise CameraError("the IDDK library crashed; check that it fits this machine")
            if message.get("frames") or monotonic() - opened_at > _HEALED_S:
                self._link_errors = 0
            if "failed" in message:
                self._link_errors += message["result"] in _LINK_ERRORS
                error = self._explain(message["failed"], message["result"])
                yield from _while_it_recovers(messages, error, message["next_within"])
                raise error
            if message.get("unchecked"):
                yield Fault(FaultKind.UNREADABLE, _UNCHECKED)
            else:
                yield Capture(message["frames"], still=True) if message["frames"] else None
            deadline, is_open = monotonic() + message["next_within"], True

    def _explain(self, call: str, result: Any) -> CameraError:
        if call == "load":
            return CameraError(
                f"cannot load the IDDK 2000 library ({result}); get it from IriTech, "
                "and set the option library to its path",
                FaultKind.ABSENT,
            )
        if call == "setup":
            return CameraError(f"IDDK 2000: {result}")
        if result in _NO_ACCESS and not self.port:
            with suppress(EdgepadError):  # Without pyusb, the library's own word must do.
                for node in usb_nodes():
                    if node.exists() and not os.access(node, os.R_OK | os.W_OK):
                        return denied(node)
            if result == _NO_ACCESS[0]:
                return CameraError("no IriShield is plugged in; connect one", FaultKind.ABSENT)
        meaning = _RESULTS.get(result, "look the code up in the IDDK manual")
        return CameraError(f"the IriShield's {call} gave {result:#x}: {meaning}")


def _while_it_recovers(
    messages: queue.Queue[dict[str, Any] | None], error: CameraError, seconds: float
) -> Captures:
    """Until the worker ends. Each `Fault` shows the feed that this driver has not hung."""
    deadline = monotonic() + seconds
    while monotonic() < deadline:
        yield Fault(error.kind, str(error))
        with suppress(queue.Empty):
            if messages.get(timeout=_TICK_S) is None:
                return


def _relay(pipe: IO[bytes], messages: queue.Queue[dict[str, Any] | None]) -> None:
    """A message cut short by the worker's death is its end."""
    with suppress(ValueError, EdgepadError):
        while line := pipe.readline():
            message, frames = json.loads(line), []
            for image in message.get("images", ()):
                width, height = image["width"], image["height"]
                pixels = unpack_rows(pipe.read(width * height), width, height, 1)
                at = monotonic() - message["age"]
                frames.append(Frame(pixels, "", image["eye"], at, flagged_fake=image["fake"]))
            messages.put({**message, "frames": tuple(frames)})
    messages.put(None)


def _end(worker: subprocess.Popen[bytes]) -> None:
    if worker.stdin:
        worker.stdin.close()
    try:
        worker.wait(_EXIT_S)
    except subprocess.TimeoutExpired:
        worker.kill()
