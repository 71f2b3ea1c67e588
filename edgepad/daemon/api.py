"""The routes of the HTTP API, and who may call them. `static/openapi.json` describes them."""

import asyncio
import hmac
from pathlib import Path
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from edgepad import __version__
from edgepad.daemon import picture
from edgepad.daemon.broadcast import Broadcast
from edgepad.daemon.checks import Checks
from edgepad.daemon.listeners import Connection
from edgepad.daemon.refusal import Refusal
from edgepad.daemon.site import Site

_STATIC = Path(__file__).with_name("static")
# The same on every site, and a browser must load them before it can be given the token.
_PUBLIC = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/openapi.json": ("openapi.json", "application/json"),
}
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
)


class Api:
    def __init__(self, site: Site, broadcast: Broadcast) -> None:
        self._site = site
        self._broadcast = broadcast
        self._files = {path: (_STATIC / name).read_bytes() for path, (name, _) in _PUBLIC.items()}
        self.checks = Checks(site)
        self.app = web.Application(middlewares=[self._guard])
        self.app.on_response_prepare.append(_forbid_storing)
        self.app.add_routes(
            [
                web.post("/v1/check", self.checks.handle),
                web.get("/v1/events", self._events, allow_head=False),
                web.get("/v1/status", self._status),
                web.get("/v1/picture", self._picture),
                web.get("/healthz", self._health),
                web.get("/metrics", self._metrics),
                *(web.get(path, self._file) for path in _PUBLIC),
            ]
        )

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = cast(Connection, request.protocol)
        connection.heard()
        try:
            if not connection.local and request.path not in _PUBLIC:
                self._require_token(request)
            return await handler(request)
        except Refusal as error:
            refusal = error
        except web.HTTPError as error:
            refusal = Refusal(error.status, f"{error.reason}; see GET /openapi.json")
            if "Allow" in error.headers:
                refusal.headers["Allow"] = error.headers["Allow"]
        self._site.metrics.refusals.labels(refusal.status).inc()
        response = web.Response(status=refusal.status, body=refusal.body, headers=refusal.headers)
        if refusal.status in (401, 408, 413):
            response.force_close()
        # Its traceback leads back to this frame, and would keep the request's body in memory.
        del refusal
        return response

    def _require_token(self, request: web.Request) -> None:
        token = self._site.plan.token
        if token is None:
            raise Refusal(403, "pictures need a token; set token_file in [http]")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if not (
            scheme.lower() == "bearer"
            and given.isascii()
            and hmac.compare_digest(given.strip(), token)
        ):
            raise Refusal(401, "the token is missing or wrong; send Authorization: Bearer TOKEN")

    def _problems(self) -> list[str]:
        return self._site.problems() + ["http: the model has stalled"] * self.checks.stalled

    async def _events(self, request: web.Request) -> web.StreamResponse:
        states = [station.status for station in self._site.stations.values()]
        return await self._broadcast.serve(request, states)

    async def _status(self, _: web.Request) -> web.Response:
        detector = self._site.plan.detector
        return web.json_response(
            {
                "version": __version__,
                "model": detector.model,
                "threshold": detector.threshold,
                "problems": self._problems(),
                "cameras": [station.describe() for station in self._site.stations.values()],
            }
        )

    async def _picture(self, request: web.Request) -> web.Response:
        self._require_token(request)
        station = self._site.stations.get(request.query.get("camera", ""))
        if station is None:
            raise Refusal(404, "no such camera; give ?camera=NAME, as listed by GET /v1/status")
        if not (eyes := station.latest):
            return web.Response(status=204)
        jpeg = await asyncio.to_thread(picture.draw, eyes)
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def _health(self, _: web.Request) -> web.Response:
        problems = self._problems()
        health = {"status": "degraded" if problems else "ok", "problems": problems}
        return web.json_response(health, status=503 if problems else 200)

    async def _metrics(self, _: web.Request) -> web.Response:
        site = self._site
        text = site.metrics.render([s.feed for s in site.stations.values()], site.outputs.values())
        return web.Response(
            body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        )

    async def _file(self, request: web.Request) -> web.Response:
        return web.Response(
            body=self._files[request.path],
            content_type=_PUBLIC[request.path][1],
            charset="utf-8",
            headers={"Content-Security-Policy": _PAGE_POLICY},
        )


async def _forbid_storing(_: web.Request, response: web.StreamResponse) -> None:
    """No cache may replay a verdict or keep a picture."""
    response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
