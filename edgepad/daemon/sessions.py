"""`/v1/presentations`: a matcher opens one for a door, posts frames, and gets one verdict."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field, replace
from functools import partial

from aiohttp import web

from edgepad.cameras import Capture, Fault, FaultKind
from edgepad.cameras.checking import Checker, Step
from edgepad.daemon.checks import Checks, find_door
from edgepad.daemon.door import Door
from edgepad.daemon.query import OF_A_FRAME, Query, read_query
from edgepad.daemon.site import Site
from edgepad.decision import Reason, Verdict
from edgepad.detector import Detector
from edgepad.errors import ImageError
from edgepad.frame import Frame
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
    detector: Detector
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
        detector = door.monitor.detector
        session = _Session(door, query.ref, detector, Checker(detector), time.time() + OPEN_S)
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
    ) -> Step | Reason | Withheld:
        try:
            async with self._checks.upload(request) as body:
                try:
                    work = partial(_screen_and_check, session)
                    return await self._checks.run(body, query, session.door, work)
                except Refusal, asyncio.CancelledError:
                    # The lost frame may have been a spoof, so the others must not pass without it.
                    self._give_up(session)
                    raise
        except ImageError as error:
            fault = Fault(FaultKind.UNREADABLE, str(error), session.door.name)
            self._observe(session, Step([fault.to_decision()], time.monotonic(), fault=fault))
            raise Refusal(422, str(error)) from None

    def _vote(
        self, session: _Session, outcome: Step | Reason | Withheld, at: float, still: bool
    ) -> None:
        fuser = session.door.fuser
        step = outcome if isinstance(outcome, Step) else Step([], at)
        if settled := fuser.add(step.decisions, at, still=still):
            self._settle(session, settled[-1], step)
            return
        if isinstance(outcome, Step):
            reason = outcome.decisions[0].reason
            session.waiting_for = fuser.waiting_for or reason or session.waiting_for
        else:
            session.waiting_for = outcome
        self._observe(session, step)
        session.posted += 1
        if session.posted >= MAX_FRAMES:
            self._give_up(session)

    def _give_up(self, session: _Session) -> None:
        if session.verdict is None:
            model = session.detector.model
            unseen = Presentation(session.door.name, Verdict.UNDECIDED, model=model)
            last = next(iter(session.door.fuser.finish()), unseen)
            # An attack that was plain is a spoof, or asks for a second factor, however it ends.
            if last.verdict is Verdict.UNDECIDED and last.reason is not Reason.SECOND_FACTOR:
                last = replace(last, reason=session.waiting_for)
            self._settle(session, last, Step([], time.monotonic()))

    def _settle(self, session: _Session, presentation: Presentation, step: Step) -> None:
        del self._open[session.id]
        if session.timer:
            session.timer.cancel()
        session.door.fuser.finish()
        named = replace(presentation, id=session.id, ref=session.ref)
        evidence = self._observe(session, step._replace(settled=[named]))
        threshold = session.detector.threshold
        session.verdict = self._site.present(session.door.name, named, threshold, evidence)

    def _observe(self, session: _Session, step: Step) -> Frame | None:
        door, is_open = session.door, session.id in self._open
        waiting_for = session.waiting_for if is_open else None
        evidence = door.monitor.observe(step, door.fuser.in_view, waiting_for)
        self._site.publish_door(door)
        return evidence


def _screen_and_check(
    session: _Session, capture: Capture, greys: list[Grey]
) -> Step | Reason | Withheld:
    """The decisions, or why there are none: as at a camera, dark frames and copies have no vote."""
    screen = session.door.screen
    if not capture.still and screen.is_unlit(greys):
        return Reason.TOO_DARK
    if screen.is_repeat(greys):
        if not capture.still:
            return Withheld.REPEATED
        capture = capture.as_replayed()
    return session.checker.check(capture)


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
