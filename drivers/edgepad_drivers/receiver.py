"""Listens for captures that a program on this machine or another pushes over HTTP."""

import asyncio
import queue
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import cast

from aiohttp import web

from edgepad.cameras import Capture, Captures, Fault, FaultKind
from edgepad.credentials import read_token, tls_context
from edgepad.errors import ImageError
from edgepad.presentations import Presentation
from edgepad.web.listeners import Limits
from edgepad.web.refusal import Refusal
from edgepad.web.server import Server
from edgepad.web.uploads import Uploads
from edgepad_drivers.pushed import ReceiverOptions, read_message

_ROUTE = "/v1/frames"
_MOST_WAITING = 16
_TICK_S = 0.2
_SILENCE_S = 1.1
# For each request to begin, and for its body. It also bounds how long somebody on the wire can
# hold a capture back.
_REQUEST_S = 3.0
_VERDICT_S = 3.0

_Arrivals = queue.Queue[Capture | Fault | None]


def receive(options: ReceiverOptions) -> Captures:
    arrivals, uploads = _Arrivals(_MOST_WAITING), Uploads(_REQUEST_S)

    async def take(request: web.Request) -> web.Response:
        received_at = monotonic()
        try:
            async with uploads.body(request) as body:
                item = read_message(body, received_at)
                if isinstance(item, Capture) and item.frames[0].ref:
                    return await _answer_with_verdict(item, arrivals)
                arrivals.put_nowait(item)
        except ImageError as error:
            with suppress(queue.Full):
                arrivals.put_nowait(Fault(FaultKind.UNREADABLE, str(error)))
            raise Refusal(400, str(error)) from None
        except queue.Full:
            raise Refusal(503, "edgepad is behind; push fewer captures") from None
        return web.Response(status=204)

    server = Server([web.post(_ROUTE, take)], Limits(_REQUEST_S, _REQUEST_S), f"post to {_ROUTE}")
    with _running(server, options):
        yield from _captures(arrivals, options)


async def _answer_with_verdict(capture: Capture, arrivals: _Arrivals) -> web.Response:
    loop, verdicts = asyncio.get_running_loop(), asyncio.Queue[Presentation]()

    def reply(presentation: Presentation) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(verdicts.put_nowait, presentation)

    arrivals.put_nowait(replace(capture, reply=reply))
    try:
        async with asyncio.timeout(_VERDICT_S):
            return web.json_response((await verdicts.get()).for_door().to_dict())
    except TimeoutError:
        return web.json_response({"ref": capture.frames[0].ref}, status=202)


@contextmanager
def _running(server: Server, options: ReceiverOptions) -> Iterator[None]:
    """On a thread of its own, so that a capture's age counts while nobody takes it."""
    token, tls = read_token(cast(Path, options.token_file)), None
    if options.certificate:
        tls = tls_context(ssl.Purpose.CLIENT_AUTH, options.certificate, options.private_key)
    # Windows' default loop cannot watch a listening socket.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        loop = runner.get_loop()
        loop.run_until_complete(server.start())
        server.listen([(options.host, options.port)], tls, token)
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.run_until_complete(server.close())


def _captures(arrivals: _Arrivals, options: ReceiverOptions) -> Captures:
    where = f"{options.host} port {options.port}"
    silence = Fault(FaultKind.ABSENT, f"nothing is heard on {where}; start the sender")
    heard_at = monotonic()
    lasting: Fault | None = None
    while True:
        try:
            item = arrivals.get(timeout=_TICK_S)
        except queue.Empty:
            if not options.heartbeat:
                yield lasting
            elif monotonic() - heard_at > _SILENCE_S:
                yield silence
        else:
            # The fault that a sender reports lasts until its next message.
            lasting = item if isinstance(item, Fault) and item.kind is FaultKind.FAILED else None
            yield item
            heard_at = monotonic()
