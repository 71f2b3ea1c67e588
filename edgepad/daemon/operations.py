"""The routes by which an operator commissions a camera, and looks into alarms and the shadow."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from aiohttp import web

from edgepad.daemon.audit import describe_caller
from edgepad.daemon.back_offs import describe_caution
from edgepad.daemon.baseline import Baseline, write_baseline
from edgepad.daemon.monitor import Monitor
from edgepad.daemon.query import read_query
from edgepad.daemon.report import report_on
from edgepad.daemon.site import Site
from edgepad.daemon.trial import Stage
from edgepad.errors import EdgepadError
from edgepad.web.refusal import Refusal
from edgepad.web.server import require_token


class Operations:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._commissioning = asyncio.Lock()
        self.routes = [
            web.post("/v1/commissioning", self._commission),
            web.delete("/v1/commissioning", self._cancel),
            web.delete("/v1/back-off", self._clear_back_off),
            web.get("/v1/presentations", self._history),
            web.get("/v1/presentations/{id}/picture", self._alarm_picture),
            web.get("/v1/shadow", self._shadow),
        ]

    def _record(self, request: web.Request, action: str, **details: Any) -> None:
        """Every action of an operator goes into the decision log."""
        self._site.note("action", {"action": action, "by": describe_caller(request), **details})

    def _monitor(self, name: str | None) -> Monitor:
        if name is None:
            raise Refusal(400, "name the camera or door, as in ?camera=front")
        if name not in self._site.monitors:
            raise Refusal(404, "no such camera or door; GET /v1/status lists them")
        return self._site.monitors[name]

    async def _commission(self, request: web.Request) -> web.Response:
        query = read_query(request, "camera", "step")
        monitor = self._monitor(query.camera)
        if query.step is None:
            raise Refusal(400, f"give the step: {', '.join(Stage)} or finish")
        async with self._commissioning:
            if query.step == "finish":
                # A client that leaves must not leave a baseline stored and not in use.
                return web.json_response(await asyncio.shield(self._finish(request, monitor)))
            monitor.go_to(Stage(query.step), self._site.plan.config.commissioning.looks)
            self._record(request, f"commission-{query.step}", camera=monitor.name)
            return web.json_response(monitor.trial and monitor.trial.to_dict())

    async def _finish(self, request: web.Request, monitor: Monitor) -> dict[str, Any]:
        if (trial := monitor.trial) is None:
            raise Refusal(
                409,
                "no commissioning is open; one ends after an hour, or when the model or "
                "threshold changes: begin again",
            )
        monitor.go_to(Stage.AIM, trial.needed)
        caller, report, baseline = describe_caller(request), report_on(monitor.name, trial), None
        looks = [look.figures for look in trial.honest if look.figures and look.verdict == "live"]
        if report["passed"] and looks:
            baseline = Baseline.of(monitor.name, trial.model, looks)
            folder = self._site.plan.config.commissioning.baselines
            try:
                await asyncio.to_thread(write_baseline, folder, baseline)
            except EdgepadError as error:
                raise Refusal(507, str(error)) from None
        monitor.end_trial(report, baseline)
        self._record(request, "commission-finish", by=caller, camera=monitor.name, report=report)
        self._site.publish_doors()
        return report

    async def _cancel(self, request: web.Request) -> web.Response:
        monitor = self._monitor(read_query(request, "camera").camera)
        async with self._commissioning:
            if monitor.trial:
                self._record(request, "commission-cancel", camera=monitor.name)
            monitor.end_trial(None)
        return web.Response(status=204)

    async def _clear_back_off(self, request: web.Request) -> web.Response:
        name = self._monitor(read_query(request, "camera").camera).name
        if (fuser := self._site.fusers.get(name)) is None:
            raise Refusal(404, "a reload is replacing this camera or door; ask again")
        before = describe_caution(fuser.clear_back_off())
        self._record(request, "clear-back-off", camera=name, **before)
        return web.json_response(before)

    async def _history(self, request: web.Request) -> web.Response:
        query, alarms = read_query(request, "camera", "verdict", "limit"), self._site.alarms
        entries = self._site.history.newest(query.limit, query.camera, query.verdict)

        def describe() -> list[dict[str, Any]]:
            return [
                asdict(e) | {"picture": bool(alarms and e.verdict == "spoof" and alarms.find(e.id))}
                for e in entries
            ]

        return web.json_response({"presentations": await asyncio.to_thread(describe)})

    async def _alarm_picture(self, request: web.Request) -> web.Response:
        if (alarms := self._site.alarms) is None:
            raise Refusal(403, "no pictures are kept; set path in [alarms]")
        require_picture_token(request, self._site.plan.token)
        id = request.match_info["id"]
        with suppress(OSError):
            if path := await asyncio.to_thread(alarms.find, id):
                png = await asyncio.to_thread(path.read_bytes)
                self._record(request, "view-picture", presentation=id)
                return web.Response(body=png, content_type="image/png")
        raise Refusal(404, "no picture is kept for this id; ask for a spoof's, within max_age")

    async def _shadow(self, request: web.Request) -> web.Response:
        read_query(request)
        if (report := self._site.describe_shadow()) is None:
            raise Refusal(404, "no shadow model is configured; set path in [shadow]")
        return web.json_response(report)


def require_picture_token(request: web.Request, token: str | None) -> None:
    if token is None:
        raise Refusal(403, "pictures need a token; set token_file in [http]")
    require_token(request, token)
