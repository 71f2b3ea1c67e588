"""The outputs' tables of the configuration. Reading them needs none of the outputs' libraries."""

import socket
import ssl
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from edgepad.cameras.options import Port
from edgepad.errors import EdgepadError

MAX_SETTINGS_BYTES = 1 << 20

Name = Annotated[str, Meta(min_length=1, max_length=64)]
Host = Annotated[str, Meta(pattern=r"^[\w:%-]{1,63}(\.[\w:%-]{1,63})*\.?\Z", max_length=253)]


@dataclass(frozen=True)
class LogSettings:
    path: Path
    max_bytes: Annotated[int, Meta(ge=4096)] = 10_000_000
    keep: Annotated[int, Meta(ge=1, le=1000)] = 5
    checks: bool = True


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


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_setting(path: Path) -> str:
    """The text of a configuration, token, password or key file."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_SETTINGS_BYTES + 1)
        if len(content) > MAX_SETTINGS_BYTES:
            raise EdgepadError(f"{path} is over 1 MiB; check that it is the right file")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise EdgepadError(
            f"cannot read {path} ({error.strerror}); check the path and its permissions"
        ) from error
    except ValueError as error:
        raise EdgepadError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def tls_context(
    purpose: ssl.Purpose, cert_file: Path | None, key_file: Path | None, ca_file: Path | None = None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(purpose, cafile=ca_file)
        if cert_file:
            # With no password given, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
    except (OSError, ValueError) as error:
        files = ", ".join(str(file) for file in (cert_file, key_file, ca_file) if file)
        raise EdgepadError(
            f"cannot load {files} ({error}); give readable PEM files, and a key that "
            "matches the certificate and has no passphrase"
        ) from error
    return context
