"""systemd's notification protocol, as sd_notify(3) and sd_watchdog_enabled(3) describe it."""

import os
import socket
from contextlib import suppress


def notify(*lines: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            address = "\0" + address[1:] if address.startswith("@") else address
            manager.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, address)


def watchdog_period() -> float | None:
    """The seconds of silence after which systemd restarts this process, if it watches."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    own = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 if own and microseconds.isdecimal() else None
