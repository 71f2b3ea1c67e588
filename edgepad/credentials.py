"""Loads tokens, keys and certificates, and the other small files that settings name."""

import re
import ssl
from ipaddress import ip_address
from pathlib import Path

from edgepad.errors import EdgepadError

MAX_SETTINGS_BYTES = 1 << 20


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


def read_token(path: Path) -> str:
    token = read_setting(path).strip()
    if not re.fullmatch(r"[ -~]{16,4096}", token):
        raise EdgepadError(
            f"{path} must hold one line of 16 to 4,096 ASCII characters; "
            "make a token with: openssl rand -hex 32"
        )
    return token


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
