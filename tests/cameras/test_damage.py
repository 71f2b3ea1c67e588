"""A damaged message from a camera is refused or gives a sound frame; it raises nothing else."""

import base64
import hashlib
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgepad.cameras import CameraError, Fault
from edgepad.errors import ImageError
from edgepad.images import read_picture
from edgepad_drivers.pushed import read_message
from edgepad_drivers.sbi import read_reply

# Mostly bytes that leave the JSON well formed, so that the damage gets past its parser.
BYTES = st.sampled_from(b'0123456789-.eAz=_" ') | st.integers(0, 255)


def pushed(_):
    def read(body):
        item = read_message(body, 0)
        return () if item is None or isinstance(item, Fault) else item.frames

    image = {"data": base64.b64encode(bytes(16)).decode(), "eye": "left", "width": 2, "height": 2}
    return read, {"images": [image | {"stride": 8, "bit_depth": 10}], "age_ms": 12}


def sbi(record):
    encode = base64.urlsafe_b64encode
    data = {"bioSubType": "Left", "bioValue": encode(record).decode(), "transactionId": "1"}
    chain = hashlib.sha256(hashlib.sha256().digest() + hashlib.sha256(record).digest())
    token = f"e30.{encode(json.dumps(data).encode()).decode()}.e30"
    reply = {"biometrics": [{"data": token, "hash": chain.hexdigest()}]}
    return lambda body: list(read_reply(body, "1")), reply


@pytest.mark.parametrize("protocol", [pushed, sbi])
@settings(max_examples=300)
@given(edits=st.lists(st.tuples(st.integers(0, 1000), BYTES), min_size=1, max_size=3))
def test_any_damage_is_refused_or_harmless(protocol, record, noise, edits):
    read, message = protocol(record([(2, noise(1, (4, 4)))]))
    body = bytearray(json.dumps(message).encode())
    assert len(read(bytes(body))) == 1
    for offset, value in edits:
        body[offset % len(body)] = value
    with suppress(ImageError, CameraError):
        for frame in read(bytes(body)):
            pixels = read_picture(frame.image, frame.bit_depth).pixels
            assert (pixels.ndim, pixels.dtype, pixels.flags.c_contiguous) == (2, "uint8", True)
