"""Decides on posted frames, within fixed bounds of memory and time, and answers `/v1/check`."""

import asyncio
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from functools import partial
from threading import get_ident
from typing import Any

import numpy as np
from aiohttp import web

from edgepad.cameras import Capture, Fault, FaultKind
from edgepad.cameras.checking import Step
from edgepad.cameras.hygiene import decode
from edgepad.daemon.door import Door
from edgepad.daemon.query import OF_A_FRAME, Query, read_query
from edgepad.daemon.site import STALL_S, Site
from edgepad.decision import Decision, Reason, Verdict
from edgepad.detector import Detector
from edgepad.errors import ImageError
from edgepad.formats.containers import split
from edgepad.formats.limits import Budget
from edgepad.formats.part import Part
from edgepad.formats.raw import unpack_rows
from edgepad.frame import Frame
from edgepad.images import Grey
from edgepad.second_factor import excuse, is_excused
from edgepad.web.refusal import Refusal
from edgepad.web.uploads import Uploads, overloaded

MAX_FILE_PIXELS = 6_000_000
MAX_DECODING_BYTES = 72_000_000
MAX_PENDING = 64
BODY_S = 5.0
ANSWER_S = 10.0

type _Work[T] = Callable[[Capture, list[Grey]], T]

_STATUSES = {Reason.UNREADABLE: 422, Reason.MODEL_FAULT: 503}


class Checks:
    def __init__(self, site: Site) -> None:
        self._site = site
        # One thread each: a slow file delays no raw frame, and only one is in memory decoded.
        self._raw = ThreadPoolExecutor(1, "raw")
        self._files = ThreadPoolExecutor(1, "files")
        self._busy_since: dict[int, float] = {}
        self._uploads = Uploads(BODY_S)
        self._pending = 0

    @property
    def stalled(self) -> bool:
        return any(time.monotonic() - since > STALL_S for since in list(self._busy_since.values()))

    async def handle(self, request: web.Request) -> web.Response:
        query = read_query(request, *OF_A_FRAME, "door", "ref")
        door = None if query.door is None else find_door(self._site, query.door)
        detector = door.monitor.detector if door else self._site.plan.detector
        async with self.upload(request) as body:
            received = time.time()
            try:
                step = await self.run(body, query, door, partial(_check, detector))
            except ImageError as error:
                fault = Fault(FaultKind.UNREADABLE, str(error), _source(door), query.ref)
                step = Step(
                    [fault.to_decision(detector.model)], time.monotonic(), True, fault=fault
                )
        if door:
            door.monitor.observe_check(step)
            self._site.publish_door(door)
        else:
            self._site.count_step("", detector, step)
        return self._answer(self._worst(step.decisions), received, query.door, detector.threshold)

    def upload(self, request: web.Request) -> AbstractAsyncContextManager[bytes]:
        if request.content_type.startswith("multipart/") or "Content-Encoding" in request.headers:
            raise Refusal(
                415, "send the image itself as the body, as curl --data-binary @FILE does"
            )
        return self._uploads.body(request)

    async def run[T](self, body: bytes, query: Query, door: Door | None, work: _Work[T]) -> T:
        """Decode the body and do `work` on it, on a thread. Raises `ImageError` or `Refusal`."""
        if self._pending >= MAX_PENDING:
            raise overloaded()
        capture = Capture(_frames(body, query, _source(door)), query.still)
        if door:
            capture = capture.mounted(door.settings)
        is_raw = all(isinstance(frame.image, np.ndarray) for frame in capture.frames)
        worker, loop = self._raw if is_raw else self._files, asyncio.get_running_loop()
        self._pending += 1
        try:
            async with asyncio.timeout(ANSWER_S):
                return await loop.run_in_executor(worker, self._decode_and_do, work, capture)
        except TimeoutError:
            raise overloaded() from None
        finally:
            self._pending -= 1

    def _decode_and_do[T](self, work: _Work[T], capture: Capture) -> T:
        # Before the clock starts: a file that is slow to decode is not a hung model.
        decoded = decode(capture, Budget(MAX_FILE_PIXELS, MAX_DECODING_BYTES))
        self._busy_since[get_ident()] = time.monotonic()
        try:
            return work(*decoded)
        finally:
            del self._busy_since[get_ident()]

    def _worst(self, decisions: list[Decision]) -> Decision:
        worst = max(decisions, key=_severity)
        excused = is_excused(decisions, self._site.plan.config.presentation.second_factor)
        return excuse(worst) if excused else worst

    def _answer(
        self, decision: Decision, received: float, door: str | None, threshold: float
    ) -> web.Response:
        now, expiry = time.time(), received + self._site.plan.config.presentation.live_for
        if decision.is_live and now >= expiry:
            raise overloaded()
        answer: dict[str, Any] = {
            "id": str(uuid.uuid4()),
            "time": round(now, 3),
            "expires_at": round(expiry, 3) if decision.is_live else None,
            "door": door,
            **decision.to_dict(),
            "threshold": threshold,
        }
        self._site.log_check(answer)
        status = 200 if decision.reason is None else _STATUSES.get(decision.reason, 200)
        if status != 200:
            answer = {**answer, "error": decision.detail or decision.reason}
        return web.json_response(answer, status=status)


def find_door(site: Site, name: str | None) -> Door:
    if name is None:
        raise Refusal(400, "name the door, as in ?door=front")
    if name not in site.doors:
        raise Refusal(404, "no such door; add a [[door]] table with this name to the configuration")
    return site.doors[name]


def _check(detector: Detector, capture: Capture, _: list[Grey]) -> Step:
    return Step(list(map(detector.check, capture.frames)), time.monotonic(), True, capture.frames)


def _source(door: Door | None) -> str:
    return door.name if door else "http"


def _frames(body: bytes, query: Query, source: str) -> tuple[Frame, ...]:
    if query.width and query.height:
        parts: tuple[Part, ...] = (Part(unpack_rows(body, query.width, query.height)),)
    elif query.width or query.height:
        raise ImageError("a raw frame needs both width and height")
    else:
        parts = split(body)
    return tuple(
        Frame(
            part.image,
            source,
            part.eye or query.eye,
            bit_depth=part.bits_in_use(query.bit_depth),
            iris=query.iris,
            ref=query.ref,
        )
        for part in parts
    )


def _severity(decision: Decision) -> tuple[bool, bool, float]:
    return decision.verdict is Verdict.SPOOF, not decision.is_live, decision.score or 0
