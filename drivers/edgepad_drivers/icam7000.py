"""Iris ID iCAM7000, through `icam7000_bridge.py` on a Windows machine."""

from dataclasses import dataclass

from edgepad.cameras import Captures
from edgepad_drivers.pushed import ReceiverOptions


@dataclass(kw_only=True)
class Icam7000(ReceiverOptions):
    heartbeat: bool = True

    def __post_init__(self) -> None:
        self.check_receiver()

    def captures(self) -> Captures:
        return self.receive()
