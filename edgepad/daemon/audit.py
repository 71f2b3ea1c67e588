"""What the decision log says of the settings in force, and of who asked for an action."""

import dataclasses
import socket
import struct
from typing import Any

from aiohttp import web

from edgepad import __version__
from edgepad.daemon.config import Config
from edgepad.daemon.detectors import Detectors
from edgepad.detector import Detector

_PEER = struct.Struct("iII")


def describe_settings(config: Config, detectors: Detectors) -> dict[str, Any]:
    """Secrets are in files that the settings only name, so none is here."""
    return {
        "version": __version__,
        **_judge(detectors.default),
        "cameras": {name: _judge(detector) for name, detector in detectors.by_name.items()},
        "settings": _plain(config),
    }


def describe_caller(request: web.Request) -> str:
    """All share one token, so an address or a user id is the most that is known."""
    peer = request.get_extra_info("socket")
    if peer is None or peer.family != socket.AF_UNIX:
        return f"address {request.remote}"
    if not hasattr(socket, "SO_PEERCRED"):
        return "a local user"
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER.size)
    return f"uid {_PEER.unpack(credentials)[1]}"


def _judge(detector: Detector) -> dict[str, Any]:
    return {"model": detector.model, "threshold": detector.threshold}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        # `repr=False` is how a driver marks an option as secret.
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        fields = ((name, getattr(value, name)) for name in shown)
        return {name: _plain(field) for name, field in fields if field is not None}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else str(value)
