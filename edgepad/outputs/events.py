"""What the daemon tells its outputs."""

from dataclasses import dataclass
from typing import Any, ClassVar

from edgepad.cameras import FeedState
from edgepad.decision import Reason
from edgepad.presentations import Presentation, Withheld


@dataclass(frozen=True, slots=True)
class Presented:
    kind: ClassVar[str] = "presentation"
    camera: str
    presentation: Presentation
    threshold: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Call it at the moment of sending: only then is it known whether a `live` still holds."""
        sent = self.presentation.for_door().to_dict()
        return {"camera": self.camera, **sent, "threshold": self.threshold}


@dataclass(frozen=True, slots=True)
class CameraStatus:
    kind: ClassVar[str] = "camera"
    camera: str
    state: FeedState
    fault: str | None = None
    waiting_for: Reason | Withheld | None = None
    # It still works, but its captures are mostly unusable or unlike its baseline.
    degraded: str | None = None

    @property
    def working(self) -> bool:
        return self.state is FeedState.RUNNING and self.fault is None

    def to_dict(self) -> dict[str, Any]:
        return {
            "camera": self.camera,
            "state": self.state.value,
            "fault": self.fault,
            "degraded": self.degraded,
            "waiting_for": self.waiting_for and self.waiting_for.value,
            "hint": self.waiting_for and self.waiting_for.hint,
        }


Event = Presented | CameraStatus
