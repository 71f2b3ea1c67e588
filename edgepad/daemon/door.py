"""A door whose camera belongs to a matcher: what outlasts each of its presentations."""

from dataclasses import dataclass, field

from edgepad.cameras import FeedState
from edgepad.cameras.hygiene import Screen
from edgepad.daemon.config import DoorSettings
from edgepad.daemon.monitor import Monitor
from edgepad.outputs.events import CameraStatus
from edgepad.presentations import Presentations


@dataclass
class Door:
    settings: DoorSettings
    monitor: Monitor
    fuser: Presentations = field(default_factory=Presentations)
    screen: Screen = field(default_factory=Screen)
    published: CameraStatus | None = None

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def status(self) -> CameraStatus:
        """Only the matcher can know of a fault in its camera."""
        return CameraStatus(self.name, FeedState.RUNNING, degraded=self.monitor.degraded)
