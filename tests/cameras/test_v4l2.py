"""The fake gives buffers as OpenCV's V4L2 back end does with CAP_PROP_CONVERT_RGB off."""

import errno
import fcntl
import os
import struct
import time

import cv2
import numpy as np
import pytest

from edgepad.cameras import Capture, Fault, FaultKind
from edgepad.errors import ImageError
from edgepad.formats.raw import unpack_rows
from edgepad.images import read_picture
from edgepad_drivers import v4l2


class Device:
    def __init__(self, path):
        self.path, self.opened, self.released = path, [], 0
        self.unplugged = False

    def offer(self, fourcc, rows, width=64):
        self.fourcc, self.width, self.rows = fourcc, width, rows
        self.unread = True

    def connect(self, name, backend):
        self.opened.append(name)
        return self

    def isOpened(self):
        return True

    def set(self, setting, value):
        return setting != cv2.CAP_PROP_FOURCC or value == cv2.VideoWriter.fourcc(*self.fourcc)

    def ioctl(self, node, request, argument):
        assert (request, len(argument), argument[0]) == (0xC0D05604, 208, 1)
        fields = self.width, len(self.rows), self.fourcc.encode(), 1, self.rows[0].nbytes
        struct.pack_into("II4sII", argument, 8, *fields)

    def read(self):
        while not (self.unread or self.unplugged):
            time.sleep(0.005)
        if not self.unread:
            return False, None
        self.unread = False
        if self.fourcc == "MJPG":
            return True, cv2.imencode(".jpg", self.rows)[1].reshape(1, -1)
        shape = len(self.rows), self.width, *self.rows.shape[2:]
        return True, self.rows.ravel()[: np.prod(shape)].reshape(shape)

    def release(self):
        self.released += 1


@pytest.fixture
def device(monkeypatch, tmp_path, feeds):
    device = Device(tmp_path / "usb-camera-video-index0")
    for node in ("video0", "video2"):
        os.mkfifo(tmp_path / node)
    device.path.symlink_to("video0")
    monkeypatch.setattr(cv2, "VideoCapture", device.connect)
    monkeypatch.setattr(fcntl, "ioctl", device.ioctl)
    monkeypatch.setattr(v4l2, "_STABLE_FOLDERS", [tmp_path])
    yield device
    device.unplugged = True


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
    assert len(pixels) == 48 * 64 // (64 + padding)
    assert (pixels == noise()[: len(pixels)]).all()


def test_yuyv_drops_a_tint_but_keeps_true_colour(device, feeds, take, noise):
    device.offer("YUYV", np.dstack([noise(), np.full((48, 64), 150, np.uint8)]))
    feed = feeds("v4l2")
    assert (take(feed).frames[0].image == noise()).all()
    device.offer("YUYV", np.dstack([noise(1), noise(2)]))
    assert read_picture(take(feed).frames[0].image).is_colour


def test_mjpg(device, feeds, take, noise):
    device.offer("MJPG", noise())
    pixels = take(feeds("v4l2", format="mjpg")).frames[0].image
    assert abs(pixels.astype(int) - noise()).mean() < 3


def test_a_format_that_the_camera_lacks_is_named(device, feeds, take, noise):
    device.offer("GREY", noise())
    assert "gives 'GREY', not Y16" in take(feeds("v4l2", format="Y16")).message


def test_an_unplugged_camera_returns_under_another_number(device, feeds, take, noise, tmp_path):
    device.offer("GREY", noise(1))
    feed = feeds("v4l2", path=device.path)
    take(feed, Capture)
    device.path.unlink()
    device.unplugged = True
    assert "stopped giving frames" in take(feed).message
    assert "no device at" in take(feed).message
    assert device.released == 1
    device.unplugged = False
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

    monkeypatch.setattr(os, "open", deny)
    monkeypatch.setattr(type(device.path), "group", lambda _: group)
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
