"""Presentations on real videos of living people, and on attacks, real and simulated.

The videos, and the attacks of `field` and `wild`, are for measuring: choose nothing on them.
"""

import statistics
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from benchmarks import data_folder, real_frames, share
from benchmarks.presentations import films, looks
from benchmarks.presentations.films import Film
from edgepad import Decision, Detector, Presentations, Verdict
from edgepad.images import Grey
from edgepad_tools.bench import Figure
from edgepad_tools.eyes import load_eyes, read_named
from edgepad_tools.simulate import ATTACKS, simulate

_VIDEOS = ("blinks.mp4", "glances.mp4", "tracker-1.avi")
_DRAWN_OVER = ("textured-lens", "display")
_CLIP_S, _CLIP_FPS = 1.2, 30
_ATTACK_S = 2.0

# A still's decision, and the film of that still in an attacker's hand.
Attempt = tuple[Decision, Film]


def measure(quick: bool) -> Iterator[Figure]:
    rng, detector = np.random.default_rng(0), Detector()
    seconds = 4 if quick else 10
    real = list(_real_attacks(detector, 2 if quick else None, seconds, rng))
    yield from _attack_figures("real attacks", real, seconds, rng, "no more than as stills")
    drawn = list(_simulated_attacks(detector, 2 if quick else 48, seconds, rng))
    yield from _attack_figures("simulated attacks", drawn, seconds, rng)

    # The plainest, so that every showing of it is sure to count against the door.
    stretches = (looks.part(film, round(_ATTACK_S * film.fps), _ATTACK_S) for _, film in real)
    attack = max(stretches, key=lambda film: sum(d.score or 0 for d in film.decisions))
    passed: dict[str, list[bool]] = {kind: [] for kind in _DRAWN_OVER}
    for name in _VIDEOS[: 1 if quick else None]:
        frames, fps = films.read_video(data_folder() / "video" / name, 120 if quick else None)
        film = films.check(detector, frames, fps)
        yield from _honest_figures(name, film, attack)
        for kind, flags in passed.items():
            for clip in _clips(detector, frames, film, kind, 1 if quick else 16, rng):
                flags += (looks.passes(looks.part(clip, s, _CLIP_S)) for s in looks.starts(clip))
    for kind, flags in passed.items():
        yield share(f"{kind} simulated over the videos: looks that are live", flags, "at most 1")


def _honest_figures(name: str, film: Film, attack: Film) -> Iterator[Figure]:
    scored = [d.verdict is Verdict.SPOOF for d in film.decisions if d.score is not None]
    yield share(f"{name}: scored frames that are spoof", scored)
    people = {start: looks.part(film, start, looks.PATIENCE_S) for start in looks.starts(film)}
    told = {start: looks.play(person, Presentations()) for start, person in people.items()}
    accused = [looks.time_to(Verdict.SPOOF, found) is not None for found in told.values()]
    yield share(f"{name}: looks with a spoof, even after live", accused, "at most 1")

    fair = [start for start in people if looks.is_fair(film, start)]
    times = [looks.time_to(Verdict.LIVE, told[start]) for start in fair]
    prompt = [time is not None and time <= 1 for time in times]
    yield share(f"{name}: facing looks that are live within 1 s", prompt, "90 or more")
    if passed := [1e3 * time for time in times if time is not None]:
        yield Figure(f"{name}: time to live, median", statistics.median(passed), "ms", "under 200")
    work = f"{name}: facing looks let in within {looks.PATIENCE_S:g} s"
    yield share(f"{work}, with no attacks", [time is not None for time in times])
    let_in = list(looks.let_in([people[start] for start in fair], attack))
    yield share(f"{work}, with an attack every minute", let_in, "95 or more")


def _attack_figures(
    name: str, attempts: Sequence[Attempt], seconds: float, rng: Generator, target: str = ""
) -> Iterator[Figure]:
    held, moved = f"{name}, held {seconds} s", [film for _, film in attempts]
    yield share(f"{name}: the still passes", [still.is_live for still, _ in attempts])
    yield share(f"{held}: some frame passes", [any(d.is_live for d in f.decisions) for f in moved])
    yield share(f"{held}: the presentation passes", list(map(looks.passes, moved)), target)
    alarms = (looks.time_to(Verdict.SPOOF, looks.play(film, Presentations())) for film in moved)
    yield share(f"{held}: the presentation is spoof", [time is not None for time in alarms])
    tries = [looks.tries(film, rng) for film in moved]
    work = f"{name}, {looks.TRIES} tries in a minute"
    yield share(f"{work}: some try passes", list(map(looks.some_try_passes, tries)), target)
    yield share(
        f"{work}, without back-off: some try passes", [any(map(looks.passes, t)) for t in tries]
    )


def _real_attacks(
    detector: Detector, most: int | None, seconds: float, rng: Generator
) -> Iterator[Attempt]:
    """Those in which no iris is found are left out: there is nothing to move."""
    attacks = [s for split in ("field", "wild") for s in real_frames(split) if not s.is_live]
    for sample in attacks[:most]:
        still = detector.check(pixels := read_named(sample.path))
        if still.iris:
            frames = films.by_hand(pixels, still.iris, seconds, rng)
            yield still, films.check(detector, frames, films.HAND_FPS)


def _simulated_attacks(
    detector: Detector, count: int, seconds: float, rng: Generator
) -> Iterator[Attempt]:
    samples, kinds = [s for s in real_frames("val") if s.is_live], list(ATTACKS)
    chosen = [samples[index] for index in rng.permutation(len(samples))[:count]]
    for number, (_, eye) in enumerate(load_eyes(chosen)):
        attack = simulate(eye, kinds[number % len(kinds)], rng, whole_frame=True)
        frames = films.by_hand(attack.pixels, attack.iris, seconds, rng)
        yield detector.check(attack.pixels), films.check(detector, frames, films.HAND_FPS)


def _clips(
    detector: Detector, frames: Sequence[Grey], film: Film, kind: str, count: int, rng: Generator
) -> Iterator[Film]:
    """Each wears another attack of the kind, and starts where a living eye could pass."""
    fair = [start for start in looks.starts(film) if looks.is_fair(film, start)]
    step = max(round(film.fps / _CLIP_FPS), 1)
    for start in rng.choice(fair, count).tolist() if fair else ():
        cut = np.s_[start : start + round(_CLIP_S * film.fps) : step]
        worn = films.drawn_over(frames[cut], film.decisions[cut], kind, int(rng.integers(1 << 32)))
        yield films.check(detector, worn, film.fps / step)
