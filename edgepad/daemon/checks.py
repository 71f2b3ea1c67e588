"""`POST /v1/check`: one image in, one decision out, within fixed bounds of memory and time."""

import asyncio
import io
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident
from typing import Any, cast

import numpy as np
from aiohttp import web
from PIL import Image

from edgepad.cameras import Capture, Fault, FaultKind
from edgepad.cameras.hygiene import decode
from edgepad.cameras.recordings import Reader
from edgepad.daemon.site import STALL_S, Site
from edgepad.decision import Decision, Reason
from edgepad.errors import ImageError
from edgepad.formats.raw import unpack_rows
from edgepad.frame import Frame
from edgepad.images import IMAGE_FORMATS, MAX_PIXELS
from edgepad.web.refusal import Refusal
from edgepad.web.uploads import Uploads, overloaded

# A small file can decode to 12 bytes a pixel.
MAX_FILE_PIXELS = 6_000_000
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
            frame = _frame(body, options)
            worker = self._raw if isinstance(frame.image, np.ndarray) else self._files
            return await asyncio.get_running_loop().run_in_executor(worker, self._check, frame)
        except ImageError as error:
            fault = Fault(FaultKind.UNREADABLE, str(error), _SOURCE)
            return fault.to_decision(self._site.plan.detector.model)

    def _check(self, frame: Frame) -> Decision:
        # Before the clock starts: a file that is slow to decode is not a hung model.
        if not isinstance(frame.image, np.ndarray):
            _refuse_huge(cast(bytes, frame.image))
            frame = decode(Capture((frame,)))[0].frames[0]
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


def _frame(body: bytes, options: Mapping[str, int]) -> Frame:
    depth = options.get("bit_depth")
    if "width" not in options and "height" not in options:
        frames = Reader(depth).frames(body, _SOURCE)
        if len(frames) > 1:
            raise ImageError(f"the iris record has {len(frames)} images; send one a request")
        return frames[0]
    if "width" not in options or "height" not in options:
        raise ImageError("a raw frame needs both width and height")
    return Frame(unpack_rows(body, options["width"], options["height"]), _SOURCE, bit_depth=depth)


def _refuse_huge(file: bytes) -> None:
    try:
        width, height = Image.open(io.BytesIO(file), formats=IMAGE_FORMATS).size
    except Exception:  # The decoder will say what is wrong with it.
        return
    if width * height > MAX_FILE_PIXELS:
        raise ImageError(
            f"the image is {width}x{height}; the daemon takes files of up to "
            f"{MAX_FILE_PIXELS:,} pixels: crop it to the eye or scale it down"
        )
