"""Runs an IriShield through the vendor's IDDK 2000 library, as a process of its own.

A hung or crashed C call cannot be interrupted, so `irishield.py` starts this file and may kill it.
It needs only the standard library: a 32-bit Python can run it for a 32-bit IDDK.

The one argument is the settings, in JSON. Each message is a line of JSON, then its images' bytes.
"""

import ctypes
import json
import os
import signal
import sys
import threading
import time
from ctypes import POINTER, byref, c_char_p, c_int, c_ubyte, c_uint, c_void_p
from typing import Any, BinaryIO

_POLL_S = 0.06
_STREAM_POLL_S = 0.03
_CALL_S = 1.2
_RECOVERY_S = 10.0
_REBOOTS = (3, 4)
_MAX_SIDE = 4096

_USB, _UART = 1, 2
_COMPLETE, _ABORT = 3, 5
_ORIGINAL, _RAW = 1, 2
_CHECK_LIVENESS, _EYE_REAL = 1, 1
_NOT_FOUND, _STREAM_OFF, _NO_FRAME, _NO_GOOD_FRAME = 2, 0x1009, 0x3005, 0x3006
_RIGHT_BAD, _LEFT_BAD, _CHECK_FAILED = 0x3007, 0x3008, 0x7001
IO_FAILED, IO_TIMEOUT, IO_INVALID = 8, 9, 10

_INT, _ARRAY = POINTER(c_int), POINTER(c_void_p)
# Without these, ctypes would cut 64-bit handles to 32 bits.
_PARAMETERS: dict[str, list[Any]] = {
    "GetSdkConfig": [c_void_p],
    "SetSdkConfig": [c_void_p],
    "ScanDevices": [POINTER(POINTER(c_char_p)), _INT],
    "OpenDevice": [c_char_p, _ARRAY],
    "GetDeviceInfo": [c_void_p, c_void_p],
    "InitCamera": [c_void_p, _INT, _INT],
    "StartCapture": [c_void_p, *[c_int] * 5, c_ubyte, c_void_p, c_void_p],
    "GetCaptureStatus": [c_void_p, _INT],
    "GetStreamImage": [c_void_p, _ARRAY, _INT, _INT],
    "GetResultQuality": [c_void_p, _ARRAY, _INT],
    # Only layout B has the last parameter; under cdecl, A ignores it.
    "GetResultImage": [c_void_p, c_int, c_int, c_ubyte, _ARRAY, _INT, c_int],
    "ClearCapture": [c_void_p, c_int],
    "Recovery": [c_void_p, c_int],
    "StopCapture": [c_void_p],
    "DeinitCamera": [c_void_p],
    "CloseDevice": [c_void_p],
}


class _Config(ctypes.Structure):
    _fields_ = (
        ("link", c_int),
        ("log", c_ubyte),
        ("baud", c_uint),
        ("flow_control", c_int),
        ("reset_on_open", c_ubyte),
    )


class _ImageA(ctypes.Structure):
    _fields_ = (
        ("kind", c_ubyte),
        ("format", c_ubyte),
        ("width", c_int),
        ("height", c_int),
        ("data", c_void_p),
        ("length", c_int),
    )


class _ImageB(ctypes.Structure):
    _fields_ = (*_ImageA._fields_, ("liveness", c_int), ("side", c_int), ("flip", ctypes.c_bool))


class _Failure(Exception):
    """Its arguments are the call that failed, and the result code or a text."""


class _Session:
    def __init__(self, settings: dict[str, Any], output: BinaryIO) -> None:
        self.stop = threading.Event()
        self._settings, self._output = settings, output
        self._handle = c_void_p()
        self._library: Any = None
        self._binocular = False

    def run(self) -> None:
        try:
            self._open()
            while not self.stop.is_set():
                self._capture()
        except _Failure as failure:
            self._fail(*failure.args)
        finally:
            if self._handle:
                self._try("StopCapture")
                self._try("ClearCapture", 0)
                self._try("DeinitCamera")
                self._try("CloseDevice")

    def _fail(self, call: str, result: Any) -> None:
        if not (self._handle and result in (IO_FAILED, IO_TIMEOUT, IO_INVALID)):
            self._send({"failed": call, "result": result, "next_within": _CALL_S})
            return
        code = self._settings["recovery"] or int(result != IO_INVALID)
        pause = self._settings["reboot_s"] * (code in _REBOOTS)
        self._send({"failed": call, "result": result, "next_within": _RECOVERY_S + pause})
        if self._try("Recovery", code) == 0:
            self.stop.wait(pause)

    def _open(self) -> None:
        self._load()
        port = self._settings["port"]
        config = _Config()
        self._check("GetSdkConfig", self._library.Iddk_GetSdkConfig(byref(config)))
        config.link, config.log = _UART if port else _USB, 0
        if port:
            config.baud, config.flow_control = self._settings["baud"], self._settings["rtscts"]
            config.reset_on_open = 1
        self._check("SetSdkConfig", self._library.Iddk_SetSdkConfig(byref(config)))
        name = os.fsencode(port) if port else self._scan()
        self._check("OpenDevice", self._library.Iddk_OpenDevice(name, byref(self._handle)))
        info = ctypes.create_string_buffer(512)
        self._call("GetDeviceInfo", info)
        # Layout B begins with a product code, and A with the product's name.
        begins_with_code = 0 < c_uint.from_buffer(info).value < 0x10000
        self._binocular = bool(info.raw[68 if begins_with_code else 64])
        self._call("InitCamera", byref(c_int()), byref(c_int()))

    def _load(self) -> None:
        errors = []
        for name in self._settings["libraries"]:
            try:
                self._library = library = ctypes.CDLL(name)
                for function, parameters in _PARAMETERS.items():
                    getattr(library, f"Iddk_{function}").argtypes = parameters
            except (OSError, AttributeError) as error:
                errors.append(str(error))
                continue
            layout = self._settings["layout"] or "AB"[hasattr(library, "Iddk_GetDeviceInfoEx")]
            self._image = _ImageB if layout == "B" else _ImageA
            if self._settings["liveness"] and layout == "A":
                raise _Failure("setup", "this library has no liveness check; unset that option")
            return
        raise _Failure("load", errors[0])

    def _scan(self) -> bytes:
        names, count = POINTER(c_char_p)(), c_int()
        self._check("ScanDevices", self._library.Iddk_ScanDevices(byref(names), byref(count)))
        if self._settings["index"] >= count.value:
            raise _Failure("ScanDevices", _NOT_FOUND)
        return names[self._settings["index"]]

    def _capture(self) -> None:
        # Timed from the first sight of an iris, normal quality, automatic, any eye, lamps on.
        self._call("StartCapture", 1, self._settings["seconds"], 1, 1, 0, 1, None, None)
        status = c_int()
        # Stream frames are never scored, and a UART has no time for them.
        streaming = not self._settings["port"]
        while status.value not in (_COMPLETE, _ABORT):
            result = _STREAM_OFF
            if streaming:
                arguments = byref(c_void_p()), byref(c_int()), byref(status)
                result = self._call("GetStreamImage", *arguments, allow=(_NO_FRAME, _STREAM_OFF))
                streaming = result != _STREAM_OFF
            if result:
                self._call("GetCaptureStatus", byref(status))
            self._send({"next_within": _CALL_S})
            if status.value != _COMPLETE and self.stop.wait(_POLL_S if result else _STREAM_POLL_S):
                return
        captured_at = time.monotonic()
        self._call("StopCapture")
        if status.value == _COMPLETE:
            self._fetch(captured_at)
        self._call("ClearCapture", 0)

    def _fetch(self, captured_at: float) -> None:
        if self._settings["port"]:
            bits = 10 * 640 * 480 * (1 + self._binocular)
            self._send({"next_within": _CALL_S + 1.5 * bits / self._settings["baud"]})
        else:
            self._send({"next_within": _CALL_S * (1 + self._binocular)})
        array, count = c_void_p(), c_int()
        allowed = (_NO_GOOD_FRAME, _RIGHT_BAD, _LEFT_BAD)
        if self._call("GetResultQuality", byref(array), byref(count), allow=allowed) == allowed[0]:
            return
        array, count = c_void_p(), c_int()
        options = _CHECK_LIVENESS * self._settings["liveness"]
        arguments = _ORIGINAL, _RAW, 1, byref(array), byref(count), options
        result = self._call("GetResultImage", *arguments, allow=(*allowed, _CHECK_FAILED))
        if result == _CHECK_FAILED:  # The check did not run, which says nothing of the eye.
            self._send({"next_within": _CALL_S, "unchecked": True})
            return
        if result == _NO_GOOD_FRAME or not array.value or count.value not in (1, 2):
            return
        eyes = ("right", "left") if count.value == 2 else (None,)
        unqualified = {_RIGHT_BAD: "right", _LEFT_BAD: "left"}.get(result, "")
        images, pixels = [], []
        entries = (self._image * count.value).from_address(array.value)
        for eye, entry in zip(eyes, entries, strict=True):
            if not entry.data or eye == unqualified:
                continue
            sides_fit = 0 < entry.width <= _MAX_SIDE and 0 < entry.height <= _MAX_SIDE
            if not sides_fit or entry.length != entry.width * entry.height:
                raise _Failure("setup", "its images make no sense; set the option layout to A or B")
            fake = bool(options) and entry.liveness != _EYE_REAL
            images.append({"eye": eye, "width": entry.width, "height": entry.height, "fake": fake})
            # The library owns the buffer, and may use it again at the next call.
            pixels.append(ctypes.string_at(entry.data, entry.length))
        age = time.monotonic() - captured_at
        self._send({"next_within": _CALL_S, "images": images, "age": age}, *pixels)

    def _try(self, function: str, *arguments: object) -> int:
        return getattr(self._library, f"Iddk_{function}")(self._handle, *arguments)

    def _call(self, function: str, *arguments: object, allow: tuple[int, ...] = ()) -> int:
        result = self._try(function, *arguments)
        self._check(function, 0 if result in allow else result)
        return result

    def _check(self, function: str, result: int) -> None:
        if result:
            raise _Failure(function, result)

    def _send(self, message: dict[str, Any], *pixels: bytes) -> None:
        self._output.writelines([json.dumps(message).encode() + b"\n", *pixels])
        self._output.flush()


def main() -> None:
    # Whatever the library prints must not pass for a message.
    output = open(os.dup(1), "wb")  # noqa: SIM115 (it lasts as long as the process)
    os.dup2(2, 1)
    # A supervisor may signal every process at once. This one ends with its parent, camera wiped.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    session = _Session(json.loads(sys.argv[1]), output)

    def end_with_parent() -> None:
        os.read(0, 1)
        session.stop.set()
        time.sleep(_CALL_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    session.run()


if __name__ == "__main__":
    main()
