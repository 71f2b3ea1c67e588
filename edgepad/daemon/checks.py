"""`POST /v1/check`: one file in, one decision out, within fixed bounds of memory and time."""

import asyncio
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident
from typing import Any

import numpy as np
from aiohttp import web

from edgepad.cameras import Capture, Fault, FaultKind
from edgepad.cameras.hygiene import decode
from edgepad.cameras.recordings import Reader
from edgepad.daemon.site import STALL_S, Site
from edgepad.decision import Decision, Reason, Verdict
from edgepad.errors import ImageError
from edgepad.formats.containers import split
from edgepad.formats.limits import MAX_PIXELS, Budget
from edgepad.formats.raw import unpack_rows
from edgepad.frame import Frame
from edgepad.web.refusal import Refusal
from edgepad.web.uploads import Uploads, overloaded

MAX_FILE_PIXELS = 6_000_000
MAX_DECODING_BYTES = 72_000_000
MAX_PENDING = 64
BODY_S = 5.0
ANSWER_S = 10.0

_SOURCE = "http"
_RANGES = {"width": (1, MAX_PIXELS), "height": (1, MAX_PIXELS), "bit_depth": (8, 16)}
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
        options = _options(request.query.items())
        if request.content_type.startswith("multipart/") or "Content-Encoding" in request.headers:
            raise Refusal(
                415, "send the image itself as the body, as curl --data-binary @FILE does"
            )
        async with self._uploads.body(request) as body:
            if self._pending >= MAX_PENDING:
                raise overloaded()
            received = time.time()
            self._pending += 1
            try:
                async with asyncio.timeout(ANSWER_S):
                    decision = await self._decide(body, options)
            except TimeoutError:
                raise overloaded() from None
            finally:
                self._pending -= 1
        return self._answer(decision, received)

    async def _decide(self, body: bytes, options: Mapping[str, int]) -> Decision:
        try:
            frames = _frames(body, options)
            is_raw = all(isinstance(frame.image, np.ndarray) for frame in frames)
            worker = self._raw if is_raw else self._files
            return await asyncio.get_running_loop().run_in_executor(worker, self._check, frames)
        except ImageError as error:
            fault = Fault(FaultKind.UNREADABLE, str(error), _SOURCE)
            return fault.to_decision(self._site.plan.detector.model)

    def _check(self, frames: tuple[Frame, ...]) -> Decision:
        """The least favourable of the images' decisions."""
        # Before the clock starts: a file that is slow to decode is not a hung model.
        if not all(isinstance(frame.image, np.ndarray) for frame in frames):
            budget = Budget(MAX_FILE_PIXELS, MAX_DECODING_BYTES)
            frames = decode(Capture(frames), budget)[0].frames
        return max(map(self._check_frame, frames), key=_severity)

    def _check_frame(self, frame: Frame) -> Decision:
        self._busy_since[get_ident()] = time.monotonic()
        try:
            return self._site.plan.detector.check(frame)
        finally:
            del self._busy_since[get_ident()]

    def _answer(self, decision: Decision, received: float) -> web.Response:
        now, expiry = time.time(), received + self._site.plan.config.presentation.live_for
        if decision.is_live and now >= expiry:
            raise overloaded()
        answer: dict[str, Any] = {
            "id": str(uuid.uuid4()),
            "time": round(now, 3),
            "expires_at": round(expiry, 3) if decision.is_live else None,
            **decision.to_dict(),
        }
        self._site.metrics.count_frame("", decision)
        self._site.log_check(answer)
        status = 200 if decision.reason is None else _STATUSES.get(decision.reason, 200)
        if status != 200:
            answer = {**answer, "error": decision.detail or decision.reason}
        return web.json_response(answer, status=status)


def _options(query: Any) -> dict[str, int]:
    options: dict[str, int] = {}
    for key, text in query:
        if key not in _RANGES or key in options:
            raise Refusal(400, f"unknown or repeated parameter '{key}'; use {', '.join(_RANGES)}")
        low, high = _RANGES[key]
        if not (
            text.isascii() and text.isdecimal() and len(text) < 10 and low <= int(text) <= high
        ):
            raise Refusal(400, f"{key} must be a whole number from {low} to {high}")
        options[key] = int(text)
    return options


def _frames(body: bytes, options: Mapping[str, int]) -> tuple[Frame, ...]:
    depth = options.get("bit_depth")
    if "width" not in options and "height" not in options:
        return Reader(depth).frames(split(body), _SOURCE)
    if "width" not in options or "height" not in options:
        raise ImageError("a raw frame needs both width and height")
    pixels = unpack_rows(body, options["width"], options["height"])
    return (Frame(pixels, _SOURCE, bit_depth=depth),)


def _severity(decision: Decision) -> tuple[bool, bool, float]:
    return decision.verdict is Verdict.SPOOF, not decision.is_live, decision.score or 0
