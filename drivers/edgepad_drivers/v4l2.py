"""Any UVC or Video4Linux near-infrared camera, through OpenCV."""

import os
import struct
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import cv2
from msgspec import Meta
from numpy.typing import NDArray

from edgepad import Frame
from edgepad.cameras import CameraError, Capture, Captures, FaultKind
from edgepad.cameras.camera import Finding
from edgepad.cameras.options import BitDepth, Fps, Side
from edgepad.cameras.recordings import open_video
from edgepad.decision import Eye
from edgepad.formats.raw import unpack_rows
from edgepad_drivers.devices import access, open_node
from edgepad_drivers.replay import Replay

_STABLE_FOLDERS = (Path("/dev/v4l/by-id"), Path("/dev/v4l/by-path"))
_DEPTHS = {"GREY": 8, "Y10 ": 10, "Y12 ": 12, "Y16 ": 16}
_BEST_FIRST = ("GREY", "Y16 ", "Y12 ", "Y10 ", "YUYV", "MJPG")
_FLAT_CHROMA = 4


class Format(NamedTuple):
    width: int
    height: int
    fourcc: str
    stride: int


def granted_format(node: int) -> Format:
    """VIDIOC_G_FMT. OpenCV neither honours nor reveals the stride, so the kernel is asked."""
    import fcntl

    union_at = struct.calcsize("P")
    request = bytearray(union_at + 200)
    struct.pack_into("I", request, 0, 1)  # V4L2_BUF_TYPE_VIDEO_CAPTURE
    fcntl.ioctl(node, 0xC0005604 | len(request) << 16, request)
    width, height, fourcc, _, stride = struct.unpack_from("II4sII", request, union_at)
    return Format(width, height, fourcc.decode("latin-1"), stride)


def stable_names() -> list[Path]:
    """One for each camera. Nodes past index 0 usually carry metadata."""
    links = [link for folder in _STABLE_FOLDERS for link in sorted(folder.glob("*-index0"))]
    return sorted({link.resolve(): link for link in reversed(links)}.values())


@dataclass(frozen=True)
class V4l2:
    path: Path | None = None
    format: Annotated[str, Meta(pattern="(?i)^(GREY|Y1[026] ?|YUYV|MJPG)$")] | None = None
    width: Side = 640
    height: Side = 480
    fps: Fps = 30.0
    bit_depth: BitDepth | None = None
    eye: Eye | None = None

    @staticmethod
    def diagnose() -> list[Finding]:
        return [access(path) for path in stable_names()] or [Finding("none is plugged in")]

    def captures(self) -> Captures:
        path = self.path or self._only_camera()
        if path.is_file():
            yield from Replay(path, self.fps).captures()
            return
        with ExitStack() as stack:
            node = open_node(path)
            stack.callback(os.close, node)
            camera = open_video(os.path.realpath(path), cv2.CAP_V4L2)
            stack.callback(camera.release)
            if not camera.isOpened():
                raise CameraError(
                    f"{path} gives no video; close any program that uses it, "
                    "or choose the node whose name ends in index0"
                )
            granted = self._negotiate(camera, node)
            depth = self.bit_depth or _DEPTHS.get(granted.fourcc)
            while (buffer := camera.read()[1]) is not None:
                yield Capture((Frame(to_image(buffer, granted), "", self.eye, bit_depth=depth),))
        raise CameraError(f"{path} stopped giving frames; check its cable", FaultKind.ABSENT)

    def _only_camera(self) -> Path:
        found = stable_names()
        if len(found) == 1:
            return found[0]
        if found:
            raise CameraError(f"set the option path to one of {', '.join(map(str, found))}")
        raise CameraError("no V4L2 camera is plugged in; connect one", FaultKind.ABSENT)

    def _negotiate(self, camera: cv2.VideoCapture, node: int) -> Format:
        wanted = [self.format.upper().ljust(4)] if self.format else _BEST_FIRST
        for fourcc in wanted:
            if camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*fourcc)):
                break
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, self.width)
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, self.height)
        if self.fps:
            camera.set(cv2.CAP_PROP_FPS, self.fps)
        camera.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        granted = granted_format(node)
        if granted.fourcc not in wanted:
            raise CameraError(
                f"the camera gives {granted.fourcc!r}, not {' or '.join(map(str.strip, wanted))}; "
                "see what it offers with v4l2-ctl --list-formats"
            )
        return granted


def to_image(buffer: NDArray[Any], granted: Format) -> NDArray[Any] | bytes:
    if granted.fourcc == "MJPG":
        return buffer.tobytes()
    width, height, fourcc, stride = granted
    data = buffer.data.cast("B")
    word = 1 if fourcc == "GREY" else 2
    if len(data) == width * height * word < stride * height:
        # OpenCV copied that many bytes, padding and all, so the last few rows are lost.
        height = len(data) // stride
        data = data[: height * stride]
    pixels = unpack_rows(data, width, height, word, stride)
    if fourcc != "YUYV":
        return pixels
    pairs = pixels.view("u1").reshape(height, width, 2)
    chroma = pairs[::16, :, 1]
    # A tint is the lamp's. Varied colour is kept, so that the detector refuses a colour camera.
    if max(chroma[:, 0::16].std(), chroma[:, 1::16].std()) > _FLAT_CHROMA:
        return cv2.cvtColor(pairs, cv2.COLOR_YUV2BGR_YUYV)
    return cv2.extractChannel(pairs, 0)
