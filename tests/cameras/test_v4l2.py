"""The stand-in answers the kernel's ioctls, in their 64-bit layout, as a UVC driver does."""

import ctypes
import errno
import fcntl
import mmap
import os
import shutil
import struct
import subprocess
from collections import deque
from contextlib import suppress

import cv2
import numpy as np
import pytest

from edgepad.cameras import Capture, Fault, FaultKind
from edgepad.errors import ImageError
from edgepad.formats.raw import unpack_rows
from edgepad.images import read_picture
from edgepad_drivers import v4l2, videodev

REQUESTS = {
    0x80685600: "QUERYCAP",
    0xC0405602: "ENUM_FMT",
    0xC0D05605: "S_FMT",
    0xC0CC5616: "S_PARM",
    0xC0145608: "REQBUFS",
    0xC0585609: "QUERYBUF",
    0xC058560F: "QBUF",
    0xC0585611: "DQBUF",
    0x40045612: "STREAMON",
}
BUFFER_BYTES = 1 << 14
real_mmap = mmap.mmap


def fail(number):
    raise OSError(number, os.strerror(number))


class Device:
    """Its nodes are FIFOs, which hold a byte while a frame is ready, so that `poll` works."""

    def __init__(self, path, memory):
        self.path, self.memory, self.opened, self.maps = path, memory, [], []
        self.formats, self.frames = [], deque()
        self.capabilities, self.error, self.node = 0x4000001, None, None

    def offer(self, fourcc, rows, others=(), flags=0, cut=0):
        self.formats, self.stride = [*others, fourcc], rows[0].nbytes
        data = (cv2.imencode(".jpg", rows)[1] if fourcc == "MJPG" else rows).tobytes()
        self.frames.append((data[: len(data) - cut], flags))
        self.wake()

    def wake(self):
        for node in self.path.parent.glob("video*"):
            descriptor = os.open(node, os.O_RDWR)
            os.write(descriptor, b"1")
            os.close(descriptor)

    def mmap(self, node, length, prot, offset):
        self.maps.append(real_mmap(self.memory.fileno(), length, prot=prot, offset=offset))
        return self.maps[-1]

    def ioctl(self, node, request, argument):
        if self.error:
            fail(self.error)
        self.node = node
        getattr(self, REQUESTS[request])(memoryview(argument).cast("B").cast("I"))

    def QUERYCAP(self, words):
        self.opened.append(os.readlink(f"/proc/self/fd/{self.node}"))
        self.queued, self.streaming = deque(), False
        # The first is of the whole camera, and the second of this node.
        words[21], words[22] = 0x84A00001, self.capabilities

    def ENUM_FMT(self, words):
        if words[1] != 1 or words[0] >= len(self.formats):
            fail(errno.EINVAL)
        words[11] = cv2.VideoWriter.fourcc(*self.formats[words[0]])

    def S_FMT(self, words):
        asked = struct.pack("I", words[4]).decode()
        self.granted = asked if asked in self.formats else self.formats[0]
        assert words[0] == 1
        words[2], words[3], words[6] = 64, 48, self.stride
        words[4] = cv2.VideoWriter.fourcc(*self.granted)

    def S_PARM(self, words):
        self.fps = words[4] / words[3]

    def REQBUFS(self, words):
        assert (words[1], words[2]) == (1, 1)
        words[0] = 2

    def QUERYBUF(self, words):
        assert (words[0] < 2, words[1], words[15]) == (True, 1, 1)
        words[16], words[18] = words[0] * BUFFER_BYTES, BUFFER_BYTES

    def QBUF(self, words):
        assert words[0] not in self.queued
        # From now on the camera may write to it.
        os.pwrite(self.memory.fileno(), bytes(BUFFER_BYTES), words[0] * BUFFER_BYTES)
        self.queued.append(words[0])

    def STREAMON(self, words):
        self.streaming = words[0] == 1

    def DQBUF(self, words):
        assert self.streaming
        with suppress(BlockingIOError):
            os.read(self.node, 1)
        if self.error or not self.frames:
            fail(self.error or errno.EAGAIN)
        (data, words[3]), words[0] = self.frames.popleft(), self.queued.popleft()
        words[2] = os.pwrite(self.memory.fileno(), data, words[0] * BUFFER_BYTES)


@pytest.fixture
def device(monkeypatch, tmp_path, feeds, until):
    with open(tmp_path / "memory", "w+b") as memory:
        memory.truncate(2 * BUFFER_BYTES)
        device = Device(tmp_path / "usb-camera-video-index0", memory)
        for node in ("video0", "video2"):
            os.mkfifo(tmp_path / node)
        device.path.symlink_to("video0")
        monkeypatch.setattr(mmap, "mmap", device.mmap)
        monkeypatch.setattr(fcntl, "ioctl", device.ioctl)
        monkeypatch.setattr(v4l2, "_STABLE_FOLDERS", [tmp_path])
        monkeypatch.setattr(v4l2, "_SILENCE_S", 60)
        yield device
        device.error = errno.ENODEV
        device.wake()
        until(lambda: all(memory.closed for memory in device.maps))


def test_the_layouts_are_those_of_the_kernels_header():
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    structs = {
        "capability": (
            videodev._Capability,
            {"capabilities": "capabilities", "device_caps": "device_caps"},
        ),
        "fmtdesc": (videodev._Description, {"fourcc": "pixelformat"}),
        "format": (
            videodev._Format,
            {
                "width": "fmt.pix.width",
                "fourcc": "fmt.pix.pixelformat",
                "stride": "fmt.pix.bytesperline",
            },
        ),
        "streamparm": (videodev._Timing, {"numerator": "parm.capture.timeperframe.numerator"}),
        "requestbuffers": (videodev._Request, {"memory": "memory"}),
        "buffer": (
            videodev._Buffer,
            {
                "used": "bytesused",
                "flags": "flags",
                "memory": "memory",
                "place": "m",
                "length": "length",
            },
        ),
    }
    claims = [f"VIDIOC_{name} == {number}" for number, name in REQUESTS.items()]
    claims += [f"V4L2_BUF_FLAG_ERROR == {videodev._DAMAGED}"]
    claims += [f"V4L2_CAP_VIDEO_CAPTURE_MPLANE == {videodev.CAN_CAPTURE_PLANES}"]
    for name, (ours, fields) in structs.items():
        claims.append(f"sizeof(struct v4l2_{name}) == {ctypes.sizeof(ours)}")
        for field, theirs in fields.items():
            claims.append(
                f"offsetof(struct v4l2_{name}, {theirs}) == {getattr(ours, field).offset}"
            )
    source = "#include <stddef.h>\n#include <linux/videodev2.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    subprocess.run(["gcc", "-fsyntax-only", "-xc", "-"], input=source.encode(), check=True)


@pytest.mark.parametrize(
    ("fourcc", "bits", "options"),
    [
        ("GREY", 8, {}),
        ("Y10 ", 10, {}),
        ("Y12 ", 12, {}),
        ("Y16 ", 16, {}),
        ("Y16 ", 10, {"bit_depth": "10"}),
    ],
)
@pytest.mark.parametrize("padding", [0, 8])
def test_depths_and_padded_rows(device, feeds, take, noise, fourcc, bits, options, padding):
    scene = noise().astype(np.uint8 if bits == 8 else np.uint16) << (bits - 8)
    device.offer(fourcc, np.hstack([scene, noise(1, (48, padding))]))
    pixels = take(feeds("v4l2", path=device.path, **options)).frames[0].image
    assert np.array_equal(pixels, noise())


@pytest.mark.parametrize(
    ("best", "others"), [("Y10 ", ["MJPG"]), ("Y16 ", ["UYVY"]), ("Y12 ", ["RGB3", "YUYV"])]
)
def test_the_best_format_that_the_camera_has_is_taken(device, feeds, take, noise, best, others):
    device.offer(best, noise().astype(np.uint16) << (int(best[1:]) - 8), others)
    assert np.array_equal(take(feeds("v4l2", fps=7.5)).frames[0].image, noise())
    assert (device.granted, device.fps) == (best, 7.5)


@pytest.mark.parametrize("fourcc", ["GREY", "MJPG"])
@pytest.mark.parametrize("damage", [{"flags": 0x40}, {"cut": 500}], ids=["flagged", "short"])
def test_a_bad_frame_is_not_judged_and_does_not_end_the_stream(
    device, feeds, take, noise, fourcc, damage
):
    device.offer(fourcc, noise(1), **damage)
    feed = feeds("v4l2")
    assert take(feed).kind is FaultKind.UNREADABLE
    device.offer(fourcc, noise(2))
    assert abs(take(feed).frames[0].image.astype(int) - noise(2)).mean() < 3
    assert len(device.opened) == 1


def test_a_camera_that_gives_only_bad_frames_is_faulty(device, feeds, take, noise):
    for _ in range(v4l2._MOST_DAMAGED):
        device.offer("GREY", noise(), flags=0x40)
    feed = feeds("v4l2")
    kinds = [take(feed).kind for _ in range(v4l2._MOST_DAMAGED)]
    assert kinds == [FaultKind.UNREADABLE] * (v4l2._MOST_DAMAGED - 1) + [FaultKind.FAILED]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"capabilities": 0x4001000}, "is a multi-planar device"),
        ({"capabilities": 0x4800000}, "ends in index0"),
        ({"error": errno.EBUSY}, "close the program that uses it"),
        ({"error": errno.ENOTTY}, "no V4L2 camera"),
    ],
)
def test_a_node_that_cannot_be_used_is_explained(device, feeds, take, state, message):
    vars(device).update(state)
    assert message in take(feeds("v4l2")).message


@pytest.mark.parametrize(("fourcc", "order"), [("YUYV", 1), ("UYVY", -1)])
def test_yuv_drops_a_tint_but_keeps_true_colour(device, feeds, take, noise, fourcc, order):
    device.offer(fourcc, np.dstack([noise(), np.full((48, 64), 150, np.uint8)][::order]))
    feed = feeds("v4l2")
    assert (take(feed).frames[0].image == noise()).all()
    device.offer(fourcc, np.dstack([noise(1), noise(2)][::order]))
    assert read_picture(take(feed).frames[0].image).is_colour


def test_mjpg(device, feeds, take, noise):
    device.offer("MJPG", noise())
    pixels = take(feeds("v4l2", format="mjpg")).frames[0].image
    assert abs(pixels.astype(int) - noise()).mean() < 3


def test_a_format_that_the_camera_lacks_is_named(device, feeds, take, noise):
    device.offer("GREY", noise())
    assert "offers GREY, and will not give Y16" in take(feeds("v4l2", format="Y16")).message


def test_an_unplugged_camera_returns_under_another_number(device, feeds, take, noise, tmp_path):
    device.offer("GREY", noise(1))
    feed = feeds("v4l2", path=device.path)
    take(feed, Capture)
    device.path.unlink()
    device.error = errno.ENODEV
    device.wake()
    assert "stopped giving frames" in take(feed).message
    assert "no device at" in take(feed).message
    assert [memory.closed for memory in device.maps] == [True, True]
    device.error = None
    device.offer("GREY", noise(2))
    device.path.symlink_to("video2")
    assert (take(feed, Capture).frames[0].image == noise(2)).all()
    assert device.opened == [str(tmp_path / "video0"), str(tmp_path / "video2")]


def test_two_cameras_are_never_guessed_between(device, feeds, take, tmp_path):
    (tmp_path / "usb-colour-video-index0").symlink_to("video2")
    assert "set the option path to one of" in take(feeds("v4l2")).message


@pytest.mark.parametrize(
    ("group", "fix"), [("video", "usermod -aG video"), ("root", "70-edgepad.rules")]
)
def test_a_denied_camera_names_device_group_and_fix(device, feeds, take, monkeypatch, group, fix):
    def deny(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", deny)
        patch.setattr(type(device.path), "group", lambda _: group)
        fault = take(feeds("v4l2", path=device.path), Fault)
    assert fault.kind is FaultKind.DENIED
    assert str(device.path) in fault.message
    assert fix in fault.message


def test_a_video_file_stands_in_as_a_recording(feeds, take, noise, write_video, tmp_path):
    feed = feeds("v4l2", path=write_video(tmp_path / "a.avi", [noise(1), noise(2)]))
    for seed in (1, 2):
        (frame,) = take(feed).frames
        assert frame.replayed
        assert (frame.image == noise(seed)).all()
    assert take(feed).end


@pytest.mark.parametrize(
    ("size", "stride"), [(1952 * 3 + 1943, 1952), (1952 * 4 + 1, 1952), (1900 * 4, 1900)]
)
def test_a_buffer_of_the_wrong_length_is_refused(size, stride):
    with pytest.raises(ImageError, match="check the width"):
        unpack_rows(bytes(size), 1944, 4, 1, stride)
