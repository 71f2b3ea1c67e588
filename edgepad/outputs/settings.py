"""The outputs' tables of the configuration. Reading them needs none of the outputs' libraries."""

import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from edgepad.cameras.options import Port
from edgepad.credentials import is_loopback

Name = Annotated[str, Meta(min_length=1, max_length=64)]
Host = Annotated[str, Meta(pattern=r"^[\w:%-]{1,63}(\.[\w:%-]{1,63})*\.?\Z", max_length=253)]


@dataclass(frozen=True)
class LogSettings:
    path: Path
    max_bytes: Annotated[int, Meta(ge=4096)] = 10_000_000
    keep: Annotated[int, Meta(ge=1, le=1000)] = 5
    checks: bool = True


@dataclass(frozen=True)
class AlarmSettings:
    path: Path
    # Seconds.
    max_age: Annotated[float, Meta(ge=1, le=366 * 86400)] = 7 * 86400
    max_bytes: Annotated[int, Meta(ge=100_000)] = 100_000_000


@dataclass(frozen=True)
class MqttSettings:
    host: Host
    port: Port | None = None
    node: Name = field(default_factory=socket.gethostname)
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: Name | None = None
    password_file: Path | None = None

    def __post_init__(self) -> None:
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates need TLS; remove them, or remove `tls = false`")

    @property
    def uses_tls(self) -> bool:
        if self.tls is None:
            return bool(self.ca_file or self.cert_file) or not is_loopback(self.host)
        return self.tls


@dataclass(frozen=True)
class OsdpSettings:
    port: Path
    key_file: Path
    address: Annotated[int, Meta(ge=0, le=126)] = 0
    baud: Literal[9600, 19200, 38400, 57600, 115200, 230400] = 9600
    # edgepad owns no IEEE OUI, so the default is from the locally administered range.
    vendor_code: Annotated[int, Meta(ge=0, le=0xFFFFFF)] = 0x02ED9A
    serial_number: Annotated[int, Meta(ge=0, le=0xFFFFFFFF)] | None = None
