"""Types for drivers' options, with the ranges that `Feed.open` enforces."""

from typing import Annotated

from msgspec import Meta

Seconds = Annotated[float, Meta(gt=0, le=3600)]
# 0 means as fast as the frames are taken.
Fps = Annotated[float, Meta(ge=0, le=10_000)]
BitDepth = Annotated[int, Meta(ge=8, le=16)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Side = Annotated[int, Meta(ge=1, le=1 << 15)]
