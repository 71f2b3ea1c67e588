"""Where a program pushes its captures to edgepad, and the message in which it does."""

import ipaddress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from edgepad import Frame
from edgepad.cameras import Capture, Captures, Fault, FaultKind
from edgepad.cameras.options import BitDepth, Port, Side
from edgepad.decision import Eye
from edgepad.errors import ImageError, require
from edgepad.formats.raw import unpack_rows
from edgepad.ref import REF_RULE, is_ref

MAX_IMAGES = 4


@dataclass(kw_only=True)
class ReceiverOptions:
    host: str = "127.0.0.1"
    port: Port = 8471
    token_file: Path | None = None
    certificate: Path | None = None
    private_key: Path | None = None
    # Whether silence is a fault.
    heartbeat: bool = False

    def check_receiver(self) -> None:
        if self.token_file is None:
            raise ValueError("set token_file to a file with the secret that the sender presents")
        if not (ipaddress.ip_address(self.host).is_loopback or self.certificate):
            raise ValueError(f"set certificate: on {self.host}, iris images must travel under TLS")

    def receive(self) -> Captures:
        return require("edgepad_drivers.receiver", "cameras").receive(self)


# Unknown keys are refused: a mistyped "fake" must not read as "not fake".
class _Image(Struct, forbid_unknown_fields=True):
    data: Annotated[bytes, Meta(min_length=1)]
    eye: Eye | None = None
    fake: bool = False
    # With these two, `data` is bare pixels; without, an image file.
    width: Side | None = None
    height: Side | None = None
    stride: Annotated[int, Meta(ge=1, le=1 << 20)] | None = None
    bit_depth: BitDepth | None = None

    def to_frame(self, captured_at: float) -> Frame:
        if self.width and self.height:
            word = 1 if self.bit_depth in (None, 8) else 2
            pixels = unpack_rows(self.data, self.width, self.height, word, self.stride)
            return Frame(pixels, "", self.eye, captured_at, False, self.fake, self.bit_depth)
        if self.width or self.height or self.stride:
            raise ImageError("bare pixels need both width and height")
        return Frame(self.data, "", self.eye, captured_at, False, self.fake, self.bit_depth)


class _Message(Struct, forbid_unknown_fields=True):
    images: Annotated[tuple[_Image, ...], Meta(max_length=MAX_IMAGES)] = ()
    # An age, not a time, so that the two machines' clocks need not agree.
    age_ms: Annotated[float, Meta(ge=0, le=1e9)] = 0.0
    fault: Annotated[str, Meta(min_length=1, max_length=500)] | None = None
    ref: str | None = None

    def __post_init__(self) -> None:
        if self.ref is not None and not is_ref(self.ref):
            raise ValueError(REF_RULE)


_DECODER = msgspec.json.Decoder(_Message)


def read_message(body: bytes, received_at: float) -> Capture | Fault | None:
    """None is a heartbeat. Raises `ImageError` for a message that is not true to its form."""
    try:
        message = _DECODER.decode(body)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise ImageError(f"the pushed message is wrong: {str(error)[:200]}") from None
    if message.fault:
        return Fault(FaultKind.FAILED, message.fault)
    captured_at = received_at - message.age_ms / 1e3
    frames = tuple(
        replace(image.to_frame(captured_at), ref=message.ref) for image in message.images
    )
    return Capture(frames, still=True) if frames else None
