"""`/v1/presentations`: a matcher opens one for a door, posts frames, and gets one verdict."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field, replace
from functools import partial

from aiohttp import web

from edgepad.cameras import Capture
from edgepad.cameras.checking import Checker
from edgepad.daemon.checks import Checks, find_door
from edgepad.daemon.door import Door
from edgepad.daemon.query import OF_A_FRAME, Query, read_query
from edgepad.daemon.site import Site
from edgepad.decision import Decision, Reason, Verdict
from edgepad.errors import ImageError
from edgepad.images import Grey
from edgepad.outputs.events import Presented
from edgepad.presentations import Presentation, Withheld
from edgepad.web.refusal import Refusal

OPEN_S = 30.0
MAX_FRAMES = 1000


@dataclass
class _Session:
    door: Door
    ref: str | None
    checker: Checker
    closes_at: float
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    # Frames vote one at a time, in the order in which they came.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    timer: asyncio.TimerHandle | None = None
    posted: int = 0
    waiting_for: Reason | Withheld = Reason.NO_IRIS
    verdict: Presented | None = None


class Sessions:
    """At most one is open for each door, which has one fuser. For the event loop only."""

    def __init__(self, site: Site, checks: Checks) -> None:
        self._site, self._checks = site, checks
        self._open: dict[str, _Session] = {}

    async def open(self, request: web.Request) -> web.Response:
        query = read_query(request, "door", "ref")
        door = find_door(self._site, query.door)
        # A matcher that has restarted must not wait for the presentation that it left open.
        for earlier in [s for s in self._open.values() if s.door.name == door.name]:
            self._give_up(earlier)
        checker = Checker(self._site.plan.detector)
        session = _Session(door, query.ref, checker, time.time() + OPEN_S)
        session.timer = asyncio.get_running_loop().call_later(OPEN_S, self._give_up, session)
        self._open[session.id] = session
        response = _answer(session, 201)
        response.headers["Location"] = f"/v1/presentations/{session.id}"
        return response

    async def add_frame(self, request: web.Request) -> web.Response:
        at, query = time.monotonic(), read_query(request, *OF_A_FRAME, "still")
        session = self._find(request)
        async with session.turn:
            self._find(request)
            outcome = await self._judge(request, session, replace(query, ref=session.ref))
            # A newer presentation may have the door's fuser by now.
            self._find(request)
            self._vote(session, outcome, at, query.still)
        return _answer(session)

    async def close(self, request: web.Request) -> web.Response:
        read_query(request)
        self._give_up(session := self._find(request))
        return _answer(session)

    def close_all(self) -> None:
        for session in list(self._open.values()):
            self._give_up(session)

    def _find(self, request: web.Request) -> _Session:
        session = self._open.get(request.match_info["id"])
        if session and self._site.doors.get(session.door.name) is not session.door:
            self._give_up(session)  # A reload has removed its door.
        if session is None or session.verdict:
            raise Refusal(
                404,
                f"no such presentation is open; one ends at its verdict, after {OPEN_S:g} s, or "
                "when another is opened for its door: open one with POST /v1/presentations",
            )
        return session

    async def _judge(
        self, request: web.Request, session: _Session, query: Query
    ) -> list[Decision] | Reason | Withheld:
        try:
            async with self._checks.upload(request) as body:
                try:
                    work = partial(_screen_and_check, session)
                    return await self._checks.run(body, query, session.door, work)
                except (Refusal, asyncio.CancelledError):
                    # The lost frame may have been a spoof, so the others must not pass without it.
                    self._give_up(session)
                    raise
        except ImageError as error:
            raise Refusal(422, str(error)) from None

    def _vote(
        self, session: _Session, outcome: list[Decision] | Reason | Withheld, at: float, still: bool
    ) -> None:
        fuser = session.door.fuser
        decisions = outcome if isinstance(outcome, list) else []
        for decision in decisions:
            self._site.metrics.count_frame(session.door.name, decision)
        if settled := fuser.add(decisions, at, still=still):
            self._settle(session, settled[-1])
            return
        if isinstance(outcome, list):
            session.waiting_for = fuser.waiting_for or outcome[0].reason or session.waiting_for
        else:
            session.waiting_for = outcome
        session.posted += 1
        if session.posted >= MAX_FRAMES:
            self._give_up(session)

    def _give_up(self, session: _Session) -> None:
        if session.verdict is None:
            model = self._site.plan.detector.model
            unseen = Presentation(session.door.name, Verdict.UNDECIDED, model=model)
            last = next(iter(session.door.fuser.finish()), unseen)
            self._settle(session, replace(last, reason=session.waiting_for))

    def _settle(self, session: _Session, presentation: Presentation) -> None:
        del self._open[session.id]
        if session.timer:
            session.timer.cancel()
        session.door.fuser.finish()
        named = replace(presentation, id=session.id, ref=session.ref)
        session.verdict = Presented(session.door.name, named.for_door())
        self._site.metrics.count_presentation(session.verdict)
        self._site.publish(session.verdict)


def _screen_and_check(
    session: _Session, capture: Capture, greys: list[Grey]
) -> list[Decision] | Reason | Withheld:
    """The decisions, or why there are none: as at a camera, dark frames and copies have no vote."""
    screen = session.door.screen
    if not capture.still and screen.is_unlit(greys):
        return Reason.TOO_DARK
    if screen.is_repeat(greys):
        if not capture.still:
            return Withheld.REPEATED
        capture = capture.as_replayed()
    return session.checker.check(capture).decisions


def _answer(session: _Session, status: int = 200) -> web.Response:
    """It holds no single frame's verdict, so nothing can take one for the presentation's."""
    waiting_for = None if session.verdict else session.waiting_for
    answer = {
        "id": session.id,
        "door": session.door.name,
        "ref": session.ref,
        "closes_at": None if session.verdict else round(session.closes_at, 3),
        "waiting_for": waiting_for and waiting_for.value,
        "hint": waiting_for and waiting_for.hint,
        "presentation": session.verdict and session.verdict.to_dict(),
    }
    return web.json_response(answer, status=status)
