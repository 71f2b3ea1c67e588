"""MOSIP SBI (MDS 0.9.5) iris devices, through the vendor's service on this machine."""

import hashlib
import http.client
import json
import select
import time
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from edgepad import Frame
from edgepad.cameras import CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.options import Port, Seconds
from edgepad.decision import Eye
from edgepad.errors import ImageError, require
from edgepad.formats.records import read_record

HOST = "127.0.0.1"
PORTS = range(4501, 4601)
MAX_REPLY_BYTES = 16 << 20

_ANSWER_S = 1.0
# What MOSIP's own client allows.
_DISCOVERY_S = 5.0
_PORTS_AT_ONCE = 16
_TICK_S = 0.25
_BOTH_EYES = 3
# No eye seen, and busy: by the specification, then as MOSIP's reference device reports them.
_NOBODY_THERE = (101, 111, 701, 703)
_SIDES: dict[str, Eye] = {"left": "left", "right": "right"}


class _Wire(msgspec.Struct, rename="camel"):
    pass


class _Error(_Wire):
    error_code: int = 0
    error_info: str | None = None


class _Device(_Wire):
    device_id: str | int = ""
    device_status: str = ""
    device_sub_id: list[int] = []
    purpose: str = ""


class _Biometric(_Wire):
    data: str | None = None
    hash: str | None = None
    error: _Error | None = None


class _Reply(_Wire):
    biometrics: list[_Biometric]


class _Data(_Wire):
    bio_value: str
    transaction_id: str
    bio_sub_type: str | None = None


@dataclass(frozen=True)
class Sbi:
    port: Port | None = None
    device_id: str | int | None = None
    env: Literal["Staging", "Developer", "Pre-Production", "Production"] = "Production"
    capture_timeout: Seconds = 5.0
    # The device's own, in PEM. If set, every capture must carry its signature.
    certificate: Path | None = None

    def captures(self) -> Captures:
        key = self.certificate and _public_key(self.certificate)
        port, device = self._find()
        while True:
            yield None
            asked_at, transaction = time.monotonic(), str(uuid.uuid4())
            request = self._request(device, transaction)
            body = yield from _call(
                port, "RCAPTURE", "/capture", request, self.capture_timeout + _ANSWER_S
            )
            try:
                frames = tuple(read_reply(body, transaction, key))
            except ImageError as error:
                yield Fault(FaultKind.UNREADABLE, str(error))
            else:
                yield Capture(frames, still=True) if frames else None
            time.sleep(max(0, asked_at + _TICK_S - time.monotonic()))

    def _find(self) -> tuple[int, _Device]:
        ports = [self.port] if self.port else PORTS
        unusable = None
        # Together, so that programs which listen in the range and never answer cost one wait.
        pool = ThreadPoolExecutor(_PORTS_AT_ONCE)
        try:
            answers = zip(ports, pool.map(_devices, ports), strict=True)
            for port, device in ((port, each) for port, devices in answers for each in devices):
                if self.device_id is not None and str(device.device_id) != str(self.device_id):
                    continue
                if device.purpose == "Registration" and device.device_status in ("Ready", "Busy"):
                    return port, device
                unusable = (
                    f"SBI device {device.device_id} is {device.device_status!r}, for "
                    f"{device.purpose!r}; plug it in and register it for Registration"
                )
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        where = f"port {ports[0]}" if len(ports) == 1 else f"ports {ports[0]} to {ports[-1]}"
        absent = f"no SBI iris device answers on {where}; start the vendor's service"
        raise CameraError(unusable or absent, FaultKind.ABSENT)

    def _request(self, device: _Device, transaction: str) -> dict[str, Any]:
        both = _BOTH_EYES in device.device_sub_id
        # Numbers go as strings, as MOSIP's client sends them; its device refuses them bare.
        bio = {
            "type": "Iris",
            "count": "2" if both else "1",
            "bioSubType": ["Left", "Right"] if both else ["UNKNOWN"],
            "exception": [],
            "requestedScore": "40",
            "deviceId": str(device.device_id),
            "deviceSubId": str(_BOTH_EYES if both else next(iter(device.device_sub_id), 0)),
            "previousHash": "",
        }
        return {
            "env": self.env,
            "purpose": "Registration",
            "specVersion": "0.9.5",
            "timeout": str(round(1e3 * self.capture_timeout)),
            "captureTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "transactionId": transaction,
            "bio": [bio],
            "customOpts": None,
        }


def _devices(port: int) -> list[_Device]:
    # Any program may be listening on a port of the range.
    with suppress(CameraError, ImageError):
        call = _call(port, "MOSIPDISC", "/device", {"type": "Iris"}, _DISCOVERY_S)
        try:
            while True:
                next(call)
        except StopIteration as done:
            return _parse(done.value, list[_Device])
    return []


def _call(
    port: int, verb: str, path: str, request: object, seconds: float
) -> Generator[None, None, bytes]:
    """Yields while the service is within its time; returns the body of its reply."""
    deadline = time.monotonic() + seconds
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=_ANSWER_S)) as connection:
            headers = {"EXT": "edgepad", "Content-Type": "application/json"}
            connection.request(verb, path, json.dumps(request), headers)
            while not select.select([connection.sock], [], [], _TICK_S)[0]:
                if time.monotonic() > deadline:
                    raise TimeoutError("no answer")
                yield None
            with connection.getresponse() as reply:
                return reply.read(MAX_REPLY_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise CameraError(
            f"the SBI service on port {port} failed ({error}); restart it",
            FaultKind.HUNG if isinstance(error, TimeoutError) else FaultKind.ABSENT,
        ) from None


def read_reply(body: bytes, transaction: str, key: Any = None) -> Iterator[Frame]:
    """Raises `ImageError` for a reply that is damaged, or is not the answer to `transaction`."""
    chain = hashlib.sha256().digest()
    for biometric in _parse(body, _Reply).biometrics:
        error = biometric.error or _Error()
        if error.error_code in _NOBODY_THERE:
            continue
        if error.error_code:
            raise CameraError(
                f"the SBI device gives error {error.error_code} ({error.error_info}); check it"
            )
        data = _parse(_payload(biometric.data or "", key), _Data)
        if data.transaction_id != transaction:
            raise _refused("it answers another request")
        record = _from_base64url(data.bio_value)
        chain = hashlib.sha256(chain + hashlib.sha256(record).digest()).digest()
        if (biometric.hash or "").lower() != chain.hex():
            raise _refused("its hash is wrong")
        side = _SIDES.get((data.bio_sub_type or "").lower())
        yield from (
            Frame(image, "", eye or side, bit_depth=bits)
            for image, eye, bits in read_record(record)
        )


def _payload(token: str, key: Any) -> bytes:
    if key:
        jwt = require("jwt", "cameras")
        try:
            return jwt.api_jws.decode(token, jwt.Key.load(key, "RS256"), algorithms=["RS256"])
        except jwt.PyJWTError as error:
            raise _refused(f"it is not signed by the pinned certificate: {error}") from None
    payload, dot, _ = token.partition(".")[2].partition(".")
    if not dot:
        raise _refused("its data is not a JWT")
    return _from_base64url(payload)


def _public_key(certificate: Path) -> Any:
    x509 = require("cryptography.x509", "cameras")
    try:
        return x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    except (OSError, ValueError) as error:
        raise CameraError(f"cannot load {certificate} ({error}); give a PEM certificate") from None


def _from_base64url(text: str) -> bytes:
    # msgspec's decoder is several times faster than the standard library's.
    padded = text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4)
    try:
        return msgspec.convert(padded, bytes)
    except msgspec.ValidationError:
        raise _refused("it is not base64") from None


def _parse[T](text: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind, strict=False)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise _refused(str(error)) from None


def _refused(why: str) -> ImageError:
    return ImageError(f"the SBI reply is refused ({why}); check the vendor's service")
