"""Iris presentation attack detection between a camera and a door."""

from edgepad.decision import Decision, Reason, Verdict
from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.frame import Frame
from edgepad.presentations import Policy, Presentation, Presentations

__version__ = "0.1.0"
__all__ = [
    "Decision",
    "Detector",
    "EdgepadError",
    "Frame",
    "Policy",
    "Presentation",
    "Presentations",
    "Reason",
    "Verdict",
]
