"""Device nodes: finds them, and explains why one cannot be opened."""

import errno
import os
from pathlib import Path

from edgepad.cameras import CameraError, FaultKind
from edgepad.cameras.camera import Finding

UDEV_RULES = Path(__file__).with_name("70-edgepad.rules")


def open_node(path: Path) -> int:
    """A descriptor of the device that `path` links to now."""
    try:
        return os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    except PermissionError:
        raise denied(path) from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            message = f"there is no device at {path}; plug it in, or run edgepad doctor"
            raise CameraError(message, FaultKind.ABSENT) from None
        raise CameraError(f"cannot open {path} ({error.strerror}); check the path") from None


def access(path: Path) -> Finding:
    """Whether this user may open a device. It is not opened: that would reset some."""
    if os.access(path, os.R_OK | os.W_OK):
        return Finding(f"found {path}")
    return Finding(str(denied(path)), failed=True)


def denied(path: Path) -> CameraError:
    try:
        group = path.group()
    except OSError, KeyError:
        group = None
    if group in (None, "root"):
        fix = f"copy {UDEV_RULES} to /etc/udev/rules.d, join the group edgepad and plug it in again"
    else:
        fix = f"join its group (sudo usermod -aG {group} USER, or SupplementaryGroups={group})"
    return CameraError(f"this user may not open {path}; {fix}", FaultKind.DENIED)
