"""Loads the model of each camera and door, and each model folder only once."""

import copy
import os
from pathlib import Path

from edgepad.daemon.config import Config
from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.model import BUNDLED


class Detectors:
    def __init__(self, config: Config) -> None:
        self._settings = config.model
        self._loaded: dict[str, Detector] = {}
        self.default = self._with(None, None)
        self.by_name: dict[str, Detector] = {}
        for name, own in config.judging.items():
            try:
                self.by_name[name] = self._with(own.model, own.threshold)
            except EdgepadError as error:
                raise EdgepadError(f"{name}: {error}") from None

    def _with(self, path: Path | None, threshold: float | None) -> Detector:
        path = path or self._settings.path
        folder = os.path.realpath(path or BUNDLED)
        if folder not in self._loaded:
            self._loaded[folder] = Detector(
                path,
                backend=self._settings.backend.lower(),
                threads=self._settings.threads,
                accelerators=self._settings.accelerators,
            )
        # A shallow copy shares the pool of networks, and has a threshold of its own.
        detector = copy.copy(self._loaded[folder])
        detector.threshold = threshold or self._settings.threshold or detector.threshold
        return detector
