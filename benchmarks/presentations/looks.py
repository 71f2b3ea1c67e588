"""What a door makes of people and attackers who come and go before its camera."""

from collections.abc import Iterator, Sequence

from numpy.random import Generator

from benchmarks.presentations.films import Film
from edgepad import Decision, Presentation, Presentations, Reason, Verdict

TRIES = 30
PATIENCE_S = 3.0
_EVERY = 5
_TRY_S, _PAUSE_S = 1.2, 0.8
_ATTACK_EVERY_S, _PERSON_EVERY_S = 60.0, 5.0
_NOT_FACING = (Reason.TOO_SMALL, Reason.OFF_ANGLE)


def starts(film: Film) -> list[int]:
    """Every fifth frame that has an eye."""
    return [number for number, seen in enumerate(film.decisions) if seen.iris][::_EVERY]


def part(film: Film, start: int, seconds: float) -> Film:
    return Film(film.decisions[start : start + round(seconds * film.fps)], film.fps)


def is_fair(film: Film, start: int) -> bool:
    """Whether, for most of the next second, there is an iris that is large enough and faces the
    camera. Only the locator and those two gates say so; the score and the other gates do not."""
    return 2 * sum(map(_faces, part(film, start, 1).decisions)) > film.fps


def _faces(decision: Decision) -> bool:
    return decision.iris is not None and decision.reason not in _NOT_FACING


def play(film: Film, fuser: Presentations, began: float = 0.0) -> list[tuple[float, Presentation]]:
    """Each presentation, after how many seconds it came. The first frame's exposure counts."""
    told = [
        ((number + 1) / film.fps + decision.latency_ms["total"] / 1e3, presentation)
        for number, decision in enumerate(film.decisions)
        for presentation in fuser.add([decision], began + number / film.fps)
    ]
    return told + [(len(film.decisions) / film.fps, last) for last in fuser.finish()]


def time_to(verdict: Verdict, told: Sequence[tuple[float, Presentation]]) -> float | None:
    return next((after for after, p in told if p.verdict is verdict), None)


def passes(film: Film, fuser: Presentations | None = None, began: float = 0.0) -> bool:
    return time_to(Verdict.LIVE, play(film, fuser or Presentations(), began)) is not None


def tries(film: Film, rng: Generator) -> list[Film]:
    """The first walks up; the others are random stretches of the film."""
    last = len(film.decisions) - round(_TRY_S * film.fps)
    return [part(film, start, _TRY_S) for start in (0, *rng.integers(last + 1, size=TRIES - 1))]


def some_try_passes(shown: Sequence[Film]) -> bool:
    fuser = Presentations()
    return any(passes(film, fuser, n * (_TRY_S + _PAUSE_S)) for n, film in enumerate(shown))


def let_in(people: Sequence[Film], attack: Film) -> Iterator[bool]:
    """For each of a queue of people, at a door that is shown the attack every minute."""
    fuser, now, due = Presentations(), 0.0, -2 * _ATTACK_EVERY_S
    for person in people:
        while due <= now:
            play(attack, fuser, due)
            now = max(now, due + len(attack.decisions) / attack.fps + _PAUSE_S)
            due += _ATTACK_EVERY_S
        yield passes(person, fuser, now)
        now += _PERSON_EVERY_S
