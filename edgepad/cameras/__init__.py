"""Cameras: the interface that drivers implement, and the `Feed` that supervises one."""

from edgepad.cameras.camera import Camera, CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.feed import Feed, FeedState

__all__ = [
    "Camera",
    "CameraError",
    "Capture",
    "Captures",
    "Fault",
    "FaultKind",
    "Feed",
    "FeedState",
]
