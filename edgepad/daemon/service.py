"""The daemon's life: start, feed the watchdog, reload, stop."""

import asyncio
import ctypes
import logging
import os
import signal
import threading
import time
from collections.abc import Callable

from edgepad.daemon.api import Api
from edgepad.daemon.broadcast import Broadcast
from edgepad.daemon.config import Config
from edgepad.daemon.held import Held
from edgepad.daemon.notify import notify, watchdog_period
from edgepad.daemon.site import Plan, Site
from edgepad.errors import EdgepadError
from edgepad.outputs.events import Event
from edgepad.web.server import Server

_EXIT_S = 1.6

log = logging.getLogger("edgepad")


async def serve(load: Callable[[], Config]) -> None:
    """Run until SIGTERM or SIGINT. `load` is called at the start and for each SIGHUP."""
    stop, reload = asyncio.Event(), asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, reload.set)
    plan = Plan.prepare(load())
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)

    broadcast, held = Broadcast(), Held()

    def tell_clients(event: Event) -> None:
        held.send(event)
        broadcast.send(event)

    site = Site(plan, tell_clients)
    api = Api(site, broadcast, held)
    await api.server.start()
    _listen(api.server, plan)
    tasks = []
    try:
        site.apply(plan, "start")
        _announce(plan)
        tasks.append(loop.create_task(_feed_watchdog(site, api)))
        tasks.append(loop.create_task(_reload_when(reload, load, site, api.server)))
        await stop.wait()
        _exit_soon()
    finally:
        notify("STOPPING=1")
        for task in tasks:
            task.cancel()
        await api.server.close()
        api.sessions.close_all()
        site.close()


def _listen(server: Server, plan: Plan) -> None:
    http = plan.config.http
    remote = [(http.host, http.port)] if http.port else []
    server.listen([http.socket.absolute(), *remote], plan.tls, plan.token)


def _announce(plan: Plan) -> None:
    http = plan.config.http
    where = [str(http.socket.absolute())]
    if http.port:
        where.append(f"{'https' if plan.tls else 'http'}://{http.host}:{http.port}/")
    cameras = ", ".join(camera.name for camera in plan.config.cameras) or "none"
    log.info("serving %s on %s; cameras: %s", plan.detector.model, " and ".join(where), cameras)
    notify("READY=1", "STATUS=serving")


async def _feed_watchdog(site: Site, api: Api) -> None:
    """Silent unless this loop, the HTTP checker and every camera's loop all make progress."""
    while period := watchdog_period():
        if not site.stalled() and not api.checks.stalled:
            notify("WATCHDOG=1")
        await asyncio.sleep(period / 4)


async def _reload_when(
    asked: asyncio.Event, load: Callable[[], Config], site: Site, server: Server
) -> None:
    while await asked.wait():
        asked.clear()
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            plan = await asyncio.to_thread(lambda: Plan.prepare(load()))
            _listen(server, plan)
        except Exception as error:  # Whatever is wrong with the new, the old keeps the door going.
            cause = error if isinstance(error, EdgepadError) else repr(error)
            log.error("not reloaded; the old model and configuration stay: %s", cause)
            site.refuse_reload(str(cause))
            site.metrics.reloads.labels("refused").inc()
            notify("READY=1", "STATUS=serving; the last reload was refused, see the journal")
            continue
        await asyncio.to_thread(site.apply, plan, "reload")
        _return_memory()
        site.metrics.reloads.labels("done").inc()
        _announce(plan)


def _return_memory() -> None:
    """glibc keeps what an old model freed, and would creep upwards with each reload."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _exit_soon() -> None:
    """Python waits at exit for a thread that is stuck in the model; a door cannot."""
    timer = threading.Timer(_EXIT_S, os._exit, [0])
    timer.daemon = True
    timer.start()
