"""`GET /v1/events`: server-sent events, from the moment of connecting and with no history."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress

from aiohttp import web

from edgepad.outputs.events import Event
from edgepad.web.refusal import Refusal

MAX_LISTENERS = 32
_MAX_WAITING = 1024
_KEEPALIVE_S = 15.0


class Broadcast:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._listeners: dict[asyncio.Queue[Event], asyncio.Transport] = {}

    def send(self, event: Event) -> None:
        """For any thread."""
        if self._listeners:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._hand_out, event)

    async def serve(self, request: web.Request, first: Iterable[Event]) -> web.StreamResponse:
        if len(self._listeners) >= MAX_LISTENERS:
            raise Refusal(503, f"{MAX_LISTENERS} clients are listening already; close one")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        if (transport := request.transport) is None:
            return response
        waiting: asyncio.Queue[Event] = asyncio.Queue(_MAX_WAITING)
        self._listeners[waiting] = transport
        try:
            await response.prepare(request)
            await response.write(b": listening\n\n" + b"".join(map(_encode, first)))
            while True:
                event = None
                with suppress(TimeoutError):
                    async with asyncio.timeout(_KEEPALIVE_S):
                        event = await waiting.get()
                # The client has stopped reading. Whatever was queued for it would come late.
                if transport.get_write_buffer_size():
                    break
                await response.write(b":\n\n" if event is None else _encode(event))
        except ConnectionError:
            pass
        finally:
            del self._listeners[waiting]
            transport.abort()
        return response

    def _hand_out(self, event: Event) -> None:
        for waiting, transport in self._listeners.items():
            if waiting.full():
                transport.abort()
            else:
                waiting.put_nowait(event)


def _encode(event: Event) -> bytes:
    # No `id:` line: a client that reconnects must not ask for what it missed.
    return f"event: {event.kind}\ndata: {json.dumps(event.to_dict())}\n\n".encode()
