"""Iris presentation attack detection between a camera and a door."""

import importlib
import os
from typing import TYPE_CHECKING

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

# onnxruntime reads this when it is imported. Otherwise it stores a device id and uploads events.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from edgepad.decision import Decision, Reason, Verdict
    from edgepad.detector import Detector
    from edgepad.errors import EdgepadError
    from edgepad.frame import Frame
    from edgepad.presentations import Policy, Presentation, Presentations
else:

    def __getattr__(name):
        # Imported on use, so that each command starts with only what it needs.
        if name in __all__:
            for module in ("errors", "decision", "frame", "detector", "presentations"):
                if found := getattr(importlib.import_module(f"edgepad.{module}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'edgepad' has no attribute {name!r}")
