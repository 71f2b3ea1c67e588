"""Cameras: the interface that drivers implement, and the `Feed` that supervises one."""

from typing import TYPE_CHECKING

from edgepad.cameras.camera import Camera, CameraError, Capture, Captures, Fault, FaultKind

if TYPE_CHECKING:
    from edgepad.cameras.feed import Feed, FeedState
else:

    def __getattr__(name):
        # Imported on use: a replay of files needs no feed, and starts sooner without.
        if name not in __all__:
            raise AttributeError(name)
        from edgepad.cameras import feed

        return getattr(feed, name)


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
