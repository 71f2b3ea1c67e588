"""Any UVC or Video4Linux near-infrared camera."""

import errno
import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import cv2
from msgspec import Meta
from numpy.typing import NDArray

from edgepad import Frame
from edgepad.cameras import CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.camera import Finding
from edgepad.cameras.options import BitDepth, Fps, Side
from edgepad.decision import Eye
from edgepad.errors import ImageError
from edgepad.formats.raw import unpack_rows
from edgepad_drivers.devices import access, open_node
from edgepad_drivers.replay import Replay
from edgepad_drivers.videodev import CAN_CAPTURE, CAN_CAPTURE_PLANES, CAN_STREAM, Device, Format

_STABLE_FOLDERS = (Path("/dev/v4l/by-id"), Path("/dev/v4l/by-path"))
_DEPTHS = {"GREY": 8, "Y10 ": 10, "Y12 ": 12, "Y16 ": 16}
_BEST_FIRST = ("GREY", "Y16 ", "Y12 ", "Y10 ", "YUYV", "UYVY", "MJPG")
_FLAT_CHROMA = 4
# The feed reports a silent camera sooner; this frees the node, so that it can be opened again.
_SILENCE_S = 10.0
_MOST_DAMAGED = 30


def stable_names() -> list[Path]:
    """One for each camera. Nodes past index 0 usually carry metadata."""
    links = [link for folder in _STABLE_FOLDERS for link in sorted(folder.glob("*-index0"))]
    return sorted({link.resolve(): link for link in reversed(links)}.values())


@dataclass(frozen=True)
class V4l2:
    path: Path | None = None
    format: Annotated[str, Meta(pattern="(?i)^(GREY|Y1[026] ?|YUYV|UYVY|MJPG)$")] | None = None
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
        node = open_node(path)
        try:
            yield from self._stream(Device(node), path)
        except OSError as error:
            raise _explain(error, path) from None
        finally:
            os.close(node)

    def _stream(self, device: Device, path: Path) -> Captures:
        granted = self._negotiate(device, path)
        depth, damaged_in_a_row = self.bit_depth or _DEPTHS.get(granted.fourcc), 0
        with closing(device.frames(_SILENCE_S)) as frames:
            for data, is_damaged in frames:
                try:
                    if is_damaged:
                        raise ImageError("the kernel marks the frame as damaged; check the cable")
                    image = to_image(data, granted)
                except ImageError as error:
                    if (damaged_in_a_row := damaged_in_a_row + 1) == _MOST_DAMAGED:
                        raise CameraError(f"{path} gives only bad frames: {error}") from None
                    yield Fault(FaultKind.UNREADABLE, str(error))
                else:
                    damaged_in_a_row = 0
                    yield Capture((Frame(image, "", self.eye, bit_depth=depth),))
        raise CameraError(f"{path} stopped giving frames; check its cable", FaultKind.HUNG)

    def _only_camera(self) -> Path:
        found = stable_names()
        if len(found) == 1:
            return found[0]
        if found:
            raise CameraError(f"set the option path to one of {', '.join(map(str, found))}")
        raise CameraError("no V4L2 camera is plugged in; connect one", FaultKind.ABSENT)

    def _negotiate(self, device: Device, path: Path) -> Format:
        able = device.capabilities()
        if able & CAN_CAPTURE_PLANES and not able & CAN_CAPTURE:
            raise CameraError(
                f"{path} is a multi-planar device, which edgepad cannot read; "
                "use a UVC camera, or have another program save or push its frames"
            )
        if not (able & CAN_CAPTURE and able & CAN_STREAM):
            raise CameraError(f"{path} gives no video; choose the node whose name ends in index0")
        offered = device.formats()
        wanted = [self.format.upper().ljust(4)] if self.format else _BEST_FIRST
        for fourcc in filter(offered.__contains__, wanted):
            if (granted := device.set_format(self.width, self.height, fourcc)).fourcc == fourcc:
                if self.fps:
                    device.set_rate(self.fps)
                return granted
        raise CameraError(
            f"{path} offers {', '.join(map(str.strip, offered))}, and will not give "
            f"{' or '.join(map(str.strip, wanted))}; set another format, or use another camera"
        )


def _explain(error: OSError, path: Path) -> CameraError:
    if error.errno == errno.ENODEV:
        return CameraError(f"{path} stopped giving frames; check its cable", FaultKind.ABSENT)
    fix = {
        errno.EBUSY: "close the program that uses it",
        errno.ENOTTY: "it is no V4L2 camera, so check the path",
        errno.ENOSPC: "its USB bus is full, so lower width, height or fps",
    }.get(error.errno or 0, "check its cable")
    return CameraError(f"{path} gives no video ({error.strerror}); {fix}")


def to_image(data: bytes, granted: Format) -> NDArray[Any] | bytes:
    """Raises `ImageError` for a short frame."""
    width, height, fourcc, stride = granted
    if fourcc == "MJPG":
        return data
    word = 1 if fourcc == "GREY" else 2
    stride = stride or width * word
    # Some drivers count the padding that follows the last row.
    pixels = unpack_rows(memoryview(data)[: stride * height], width, height, word, stride)
    if fourcc not in ("YUYV", "UYVY"):
        return pixels
    pairs, luma = pixels.view("u1").reshape(height, width, 2), fourcc.index("Y")
    chroma = pairs[::16, :, 1 - luma]
    # A tint is the lamp's. Varied colour is kept, so that the detector refuses a colour camera.
    if max(chroma[:, 0::16].std(), chroma[:, 1::16].std()) > _FLAT_CHROMA:
        return cv2.cvtColor(pairs, cv2.COLOR_YUV2BGR_UYVY if luma else cv2.COLOR_YUV2BGR_YUYV)
    return cv2.extractChannel(pairs, luma)
