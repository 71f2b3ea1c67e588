"""Reads the bodies of requests, within fixed bounds of memory and time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from edgepad.web.refusal import Refusal

MAX_BODY_BYTES = 16 << 20
MAX_HELD_BYTES = 48 << 20
# Bodies up to this size, as a camera's frames are, have room that large ones cannot take.
SMALL_BODY_BYTES = 1 << 20
_RESERVED_BYTES = 8 << 20


class Uploads:
    """Counts the bytes that have come, so that an upload which sends none keeps nobody out."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._held = 0

    @asynccontextmanager
    async def body(self, request: web.Request) -> AsyncIterator[bytes]:
        """The body counts as held until the block ends."""
        _check_size(request.content_length or 0)
        chunks, size = [], 0
        try:
            try:
                async with asyncio.timeout(self._seconds):
                    while chunk := await request.content.readany():
                        chunks.append(chunk)
                        size, self._held = size + len(chunk), self._held + len(chunk)
                        _check_size(size)
                        is_small = max(size, request.content_length or 0) <= SMALL_BODY_BYTES
                        if self._held > MAX_HELD_BYTES + _RESERVED_BYTES * is_small:
                            raise overloaded()
            except TimeoutError:
                raise Refusal(
                    408, f"the body took over {self._seconds:g} s; send it at once"
                ) from None
            except web.RequestPayloadError:
                raise Refusal(400, "the body's chunks are malformed; send it again") from None
            chunks = [b"".join(chunks)]
            yield chunks[0]
        finally:
            self._held -= size


def overloaded() -> Refusal:
    return Refusal(503, "too much work is waiting; try again in a second")


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        limit = MAX_BODY_BYTES >> 20
        raise Refusal(413, f"the body is over {limit} MiB; crop or compress the image")
