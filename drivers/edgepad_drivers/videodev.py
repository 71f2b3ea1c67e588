"""Linux's video capture interface, as `linux/videodev2.h` declares it."""

import ctypes
import errno
import mmap
import select
from collections.abc import Generator
from contextlib import ExitStack, suppress
from ctypes import c_char, c_long, c_uint8, c_uint32, c_ulong, c_void_p
from itertools import count
from typing import NamedTuple

_CAPTURE, _MMAP = 1, 1
CAN_CAPTURE, CAN_CAPTURE_PLANES, CAN_STREAM = 0x1, 0x1000, 0x4000000
_HAS_DEVICE_CAPS = 0x80000000
_DAMAGED = 0x40
_BUFFERS = 4
_READ, _WRITE = 2, 1


def _words(names: str) -> list[tuple[str, type]]:
    return [(name, c_uint32) for name in names.split()]


class _Capability(ctypes.Structure):
    _fields_ = (
        ("names", c_char * 80),
        *_words("version capabilities device_caps"),
        ("reserved", c_uint32 * 3),
    )


class _Description(ctypes.Structure):
    _fields_ = (
        *_words("index type flags"),
        ("text", c_char * 32),
        ("fourcc", c_char * 4),
        ("reserved", c_uint32 * 4),
    )


class _Format(ctypes.Structure):
    _fields_ = (
        *_words("type"),
        # The union that follows holds pointers, and is aligned for them.
        ("alignment", c_void_p * 0),
        *_words("width height"),
        ("fourcc", c_char * 4),
        *_words("field stride size"),
        ("rest", c_uint8 * 176),
    )


class _Timing(ctypes.Structure):
    _fields_ = (*_words("type capability mode numerator denominator"), ("rest", c_uint8 * 184))


class _Request(ctypes.Structure):
    _fields_ = (*_words("count type memory"), ("reserved", c_uint32 * 2))


class _Place(ctypes.Union):
    _fields_ = (("offset", c_uint32), ("pointer", c_ulong))


class _Buffer(ctypes.Structure):
    _fields_ = (
        *_words("index type used flags field"),
        ("timestamp", c_long * 2),
        ("timecode", c_uint32 * 4),
        *_words("sequence memory"),
        ("place", _Place),
        *_words("length reserved request"),
    )


class Format(NamedTuple):
    width: int
    height: int
    fourcc: str
    stride: int


class Device:
    """An open node. Each method raises `OSError` with the kernel's answer."""

    def __init__(self, node: int) -> None:
        self._node = node

    def capabilities(self) -> int:
        self._ask(0, found := _Capability(), _READ)  # VIDIOC_QUERYCAP
        return found.device_caps if found.capabilities & _HAS_DEVICE_CAPS else found.capabilities

    def formats(self) -> list[str]:
        names = []
        for index in count():
            try:
                self._ask(2, found := _Description(index, _CAPTURE))  # VIDIOC_ENUM_FMT
            except OSError as error:
                if error.errno == errno.EINVAL:
                    break
                raise
            names.append(found.fourcc.decode("latin-1"))
        return names

    def set_format(self, width: int, height: int, fourcc: str) -> Format:
        """The kernel refuses none: it answers with what the camera will give."""
        granted = _Format(type=_CAPTURE, width=width, height=height, fourcc=fourcc.encode())
        self._ask(5, granted)  # VIDIOC_S_FMT
        return Format(
            granted.width, granted.height, granted.fourcc.decode("latin-1"), granted.stride
        )

    def set_rate(self, fps: float) -> None:
        with suppress(OSError):  # Many cameras have only one.
            self._ask(22, _Timing(_CAPTURE, 0, 0, 1000, round(1000 * fps)))  # VIDIOC_S_PARM

    def frames(self, patience_s: float) -> Generator[tuple[bytes, bool]]:
        """Each frame's bytes and whether the kernel marked it damaged, until none comes in time.

        Closing the node stops the stream and frees the buffers.
        """
        self._ask(8, request := _Request(_BUFFERS, _CAPTURE, _MMAP))  # VIDIOC_REQBUFS
        with ExitStack() as stack:
            maps = []
            for index in range(request.count):
                self._ask(9, buffer := _Buffer(index, _CAPTURE, memory=_MMAP))  # VIDIOC_QUERYBUF
                memory = mmap.mmap(
                    self._node, buffer.length, prot=mmap.PROT_READ, offset=buffer.place.offset
                )
                maps.append(stack.enter_context(memory))
                self._ask(15, buffer)  # VIDIOC_QBUF
            self._ask(18, c_uint32(_CAPTURE), _WRITE)  # VIDIOC_STREAMON
            ready = select.poll()
            ready.register(self._node, select.POLLIN)
            while True:
                try:
                    self._ask(17, buffer := _Buffer(0, _CAPTURE, memory=_MMAP))  # VIDIOC_DQBUF
                except BlockingIOError:
                    if not ready.poll(1e3 * patience_s):
                        return
                    continue
                frame = maps[buffer.index][: buffer.used], bool(buffer.flags & _DAMAGED)
                self._ask(15, buffer)  # VIDIOC_QBUF
                yield frame

    def _ask(
        self, number: int, argument: ctypes.Structure | c_uint32, way: int = _READ | _WRITE
    ) -> None:
        import fcntl  # Not at the top: `edgepad doctor` loads every driver, on Windows too.

        fcntl.ioctl(
            self._node, way << 30 | ctypes.sizeof(argument) << 16 | ord("V") << 8 | number, argument
        )
