"""What a camera's honest looks were like when it was commissioned, and its file."""

import hashlib
import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from edgepad.credentials import read_setting
from edgepad.daemon.figures import Figures
from edgepad.errors import EdgepadError
from edgepad.files import write_atomically

# A ratio to the median within this is never drift: a baseline may be of a single person.
_USUAL = Figures(radius=1.3, brightness=1.5, sharpness=2.0, odds=20.0)
# Nor is a score this low, however much lower the baseline's was.
_HARMLESS_ODDS = 0.05


class Drift(StrEnum):
    SMALLER = "smaller"
    LARGER = "larger"
    DARKER = "darker"
    BRIGHTER = "brighter"
    SOFTER = "softer"
    GRAINIER = "grainier"
    HIGHER_SCORES = "higher-scores"


@dataclass(frozen=True)
class Spread:
    """The 5th, 50th and 95th percentile over the looks."""

    low: float
    median: float
    high: float

    def bounds(self, ratio: float) -> tuple[float, float]:
        reach = math.sqrt(ratio)
        return min(self.low / reach, self.median / ratio), max(
            self.high * reach, self.median * ratio
        )


@dataclass(frozen=True)
class Baseline:
    format: Literal[1]
    camera: str
    time: float
    model: str
    looks: int
    radius: Spread
    brightness: Spread
    sharpness: Spread
    odds: Spread

    @classmethod
    def of(cls, camera: str, model: str, looks: Sequence[Figures]) -> Self:
        columns = np.percentile(looks, (5, 50, 95), axis=0).T
        spreads = (Spread(*map(float, column)) for column in columns)
        return cls(1, camera, round(time.time(), 3), model, len(looks), *spreads)

    def drift_of(self, figures: Figures, model: str) -> Drift | None:
        """The picture comes first, since a change in it would explain a change of scores."""
        for name, under, over in (
            ("radius", Drift.SMALLER, Drift.LARGER),
            ("brightness", Drift.DARKER, Drift.BRIGHTER),
            ("sharpness", Drift.SOFTER, Drift.GRAINIER),
        ):
            low, high = getattr(self, name).bounds(getattr(_USUAL, name))
            if not low <= (value := getattr(figures, name)) <= high:
                return under if value < low else over
        highest = max(self.odds.bounds(_USUAL.odds)[1], _HARMLESS_ODDS)
        return Drift.HIGHER_SCORES if model == self.model and figures.odds > highest else None


def read_baseline(folder: Path, camera: str) -> Baseline | None:
    path = _file(folder, camera)
    try:
        return msgspec.json.decode(read_setting(path), type=Baseline) if path.exists() else None
    except (msgspec.DecodeError, OSError) as error:
        raise EdgepadError(
            f"cannot read the baseline {path} ({error}); commission the camera again"
        ) from None


def write_baseline(folder: Path, baseline: Baseline) -> None:
    try:
        folder.mkdir(0o750, parents=True, exist_ok=True)
        text = msgspec.json.format(msgspec.json.encode(baseline))
        write_atomically(_file(folder, baseline.camera), text + b"\n", 0o640)
    except OSError as error:
        raise EdgepadError(
            f"cannot store the baseline in {folder} ({error.strerror}); set baselines in "
            "[commissioning] to a folder that the daemon may write to, reload, and finish again"
        ) from None


def _file(folder: Path, camera: str) -> Path:
    # A name may hold any character, and two may differ only in those that a file's cannot.
    plain = re.sub(r"[^A-Za-z0-9]+", "-", camera).strip("-") or "camera"
    return folder / f"{plain}.{hashlib.sha256(camera.encode()).hexdigest()[:8]}.json"
