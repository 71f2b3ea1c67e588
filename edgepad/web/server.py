"""Serves routes on a local socket to anybody, and over TCP to whoever has the token."""

import hmac
import ssl
from collections.abc import Callable, Collection, Iterable
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from edgepad.web.listeners import Address, Connection, Limits, Listeners
from edgepad.web.refusal import Refusal


class Server:
    """`public` paths need no token. `on_refusal` is told the status of each `Refusal`."""

    def __init__(
        self,
        routes: Iterable[web.RouteDef],
        limits: Limits,
        usage: str,
        public: Collection[str] = (),
        on_refusal: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._limits, self._usage = limits, usage
        self._public, self._on_refusal = public, on_refusal
        self._token: str | None = None
        app = web.Application(middlewares=[self._guard])
        app.on_response_prepare.append(_forbid_storing)
        app.add_routes(routes)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)

    async def start(self) -> None:
        await self._runner.setup()
        self._listeners = Listeners(cast(web.Server, self._runner.server), self._limits)

    def listen(
        self, addresses: Collection[Address], tls: ssl.SSLContext | None, token: str | None
    ) -> None:
        """If this raises, the old addresses, certificate and token stay."""
        self._listeners.open(addresses, tls)
        if token != self._token:
            self._listeners.disconnect_remote()
        self._token = token

    async def close(self) -> None:
        self._listeners.close()
        await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = cast(Connection, request.protocol)
        connection.heard()
        try:
            if not connection.local and request.path not in self._public:
                require_token(request, self._token)
                self._listeners.admit(connection)
            return await handler(request)
        except Refusal as error:
            refusal = error
        except web.HTTPError as error:
            refusal = Refusal(error.status, f"{error.reason}; {self._usage}")
            if "Allow" in error.headers:
                refusal.headers["Allow"] = error.headers["Allow"]
        self._on_refusal(refusal.status)
        response = web.Response(status=refusal.status, body=refusal.body, headers=refusal.headers)
        if refusal.status in (401, 408, 413):
            response.force_close()
        # Its traceback leads back to this frame, and would keep the request's body in memory.
        del refusal
        return response


def require_token(request: web.Request, token: str | None) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if not (
        token
        and scheme.lower() == "bearer"
        and given.isascii()
        and hmac.compare_digest(given.strip(), token)
    ):
        raise Refusal(401, "the token is missing or wrong; send Authorization: Bearer TOKEN")


async def _forbid_storing(_: web.Request, response: web.StreamResponse) -> None:
    """No cache may replay a verdict or keep a picture."""
    response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
