"""The routes of the HTTP API, and who may call them. `static/openapi.json` describes them."""

import asyncio
from dataclasses import replace
from pathlib import Path

from aiohttp import web

from edgepad import __version__
from edgepad.daemon.back_offs import BackOffs
from edgepad.daemon.broadcast import Broadcast
from edgepad.daemon.checks import Checks
from edgepad.daemon.held import Held
from edgepad.daemon.metrics import States
from edgepad.daemon.operations import Operations, require_picture_token
from edgepad.daemon.query import read_query
from edgepad.daemon.sessions import Sessions
from edgepad.daemon.site import Site
from edgepad.errors import EdgepadError
from edgepad.handover import MEDIA_TYPES
from edgepad.presentations import Presentation
from edgepad.web.listeners import Limits
from edgepad.web.refusal import Refusal
from edgepad.web.server import Server, require_token

_LIMITS = Limits(greeting_s=5.0, idle_s=60.0)
_STATIC = Path(__file__).with_name("static")
# The same on every site, and a browser must load them before it can be given the token.
_PUBLIC = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{script.name}": (script.name, "text/javascript") for script in _STATIC.glob("*.js")},
    "/openapi.json": ("openapi.json", "application/json"),
}
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
)


class Api:
    def __init__(self, site: Site, broadcast: Broadcast, held: Held) -> None:
        self._site = site
        self._broadcast, self._held = broadcast, held
        self._files = {path: (_STATIC / name).read_bytes() for path, (name, _) in _PUBLIC.items()}
        self.checks = Checks(site)
        self.sessions = Sessions(site, self.checks)
        routes = [
            web.post("/v1/check", self.checks.handle),
            web.post("/v1/presentations", self.sessions.open),
            web.post("/v1/presentations/{id}/frames", self.sessions.add_frame),
            web.delete("/v1/presentations/{id}", self.sessions.close),
            web.get("/v1/presentations/{id}/frame", self._frame),
            web.get("/v1/events", self._events, allow_head=False),
            web.get("/v1/status", self._status),
            web.get("/v1/picture", self._picture),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics),
            *Operations(site).routes,
            *(web.get(path, self._file) for path in _PUBLIC),
        ]
        self.server = Server(routes, _LIMITS, "see GET /openapi.json", _PUBLIC, self._count_refusal)

    def _count_refusal(self, status: int) -> None:
        self._site.metrics.refusals.labels(status).inc()

    def _problems(self) -> list[str]:
        return self._site.problems() + ["http: the model has stalled"] * self.checks.stalled

    async def _events(self, request: web.Request) -> web.StreamResponse:
        states = [station.status for station in self._site.stations.values()]
        states += [door.status for door in self._site.doors.values()]
        return await self._broadcast.serve(request, states)

    async def _status(self, _: web.Request) -> web.Response:
        site = self._site
        stalled = site.stalled()
        cameras = [
            station.monitor.describe(
                replace(station.status, fault="the working loop has stalled")
                if name in stalled
                else station.status
            )
            for name, station in site.stations.items()
        ]
        return web.json_response(
            {
                "version": __version__,
                "model": site.plan.detector.model,
                "threshold": site.plan.detector.threshold,
                "problems": self._problems(),
                "cameras": cameras,
                "doors": [door.monitor.describe(door.status) for door in site.doors.values()],
                "back_off": BackOffs(site.fusers).describe(),
                "latest_presentation": site.history.latest_id,
                "has_shadow": site.shadow is not None,
            }
        )

    async def _picture(self, request: web.Request) -> web.Response:
        require_picture_token(request, self._site.plan.token)
        station = self._site.stations.get(request.query.get("camera", ""))
        if station is None:
            raise Refusal(404, "no such camera; give ?camera=NAME, as listed by GET /v1/status")
        if (picture := station.monitor.picture) is None:
            return web.Response(status=204)
        return web.Response(body=await asyncio.to_thread(picture.jpeg), content_type="image/jpeg")

    async def _frame(self, request: web.Request) -> web.Response:
        if not self._site.plan.config.presentation.hand_over:
            raise Refusal(403, "frames are not handed over; set hand_over in [presentation]")
        require_token(request, self._site.plan.token)
        query = read_query(request, "format", "index")
        try:
            image = await asyncio.to_thread(self._live(request).frame, query.format, query.index)
        except EdgepadError as error:
            raise Refusal(404, str(error)) from None
        self._live(request)  # It may have expired during the encoding.
        return web.Response(body=image, content_type=MEDIA_TYPES[query.format])

    def _live(self, request: web.Request) -> Presentation:
        presentation = self._held.get(request.match_info["id"])
        if presentation is None or not presentation.is_live:
            raise Refusal(
                404, "no frame is held for this id; ask for a live one, before it expires"
            )
        return presentation

    async def _health(self, _: web.Request) -> web.Response:
        problems = self._problems()
        health = {
            "status": "degraded" if problems else "ok",
            "problems": problems,
            "back_off": BackOffs(self._site.fusers).describe(),
        }
        return web.json_response(health, status=503 if problems else 200)

    async def _metrics(self, _: web.Request) -> web.Response:
        site = self._site
        states = States(
            [station.feed for station in site.stations.values()],
            site.outputs.values(),
            site.monitors.values(),
            is_reloaded=site.reload_fault is None,
            is_shadow_up=None if (shadow := site.shadow) is None else shadow.problem is None,
        )
        text = site.metrics.render(states) + BackOffs(site.fusers).render()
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
