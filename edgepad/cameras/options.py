"""The options of sensors, with the ranges that `Feed.open` enforces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from edgepad.mounting import Mounting

Seconds = Annotated[float, Meta(gt=0, le=3600)]
# 0 means as fast as the frames are taken.
Fps = Annotated[float, Meta(ge=0, le=10_000)]
BitDepth = Annotated[int, Meta(ge=8, le=16)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Side = Annotated[int, Meta(ge=1, le=1 << 15)]


@dataclass(frozen=True)
class Supervision(Mounting):
    """The options that every sensor takes."""

    read_timeout: Seconds = 1.5
    open_timeout: Seconds = 10.0
    max_age: Seconds = 5.0
    fallback_replay: Path | None = None
    fallback_fps: Fps = 5.0
    fallback_loop: bool = True
