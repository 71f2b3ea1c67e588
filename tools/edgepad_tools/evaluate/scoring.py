"""Scores frames and videos with an edgepad model on any `concurrent.futures` executor."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edgepad.decision import Reason
from edgepad.detector import Detector
from edgepad.errors import EdgepadError, ModelError
from edgepad.formats.containers import is_video
from edgepad.presentations import Withheld
from edgepad.workers import can_fork, map_batches, process_pool, usable_cores
from edgepad_tools.evaluate.scores import Scores
from edgepad_tools.evaluate.videos import Outcomes, Watched, watch
from edgepad_tools.labelled import Sample

_BATCH = 64
_BATCHES_IN_FLIGHT = 1024
# Threads share one interpreter lock, but a process can take as long to start as this many frames.
_FRAMES_WORTH_A_PROCESS = 1000


class Recipe(NamedTuple):
    """All that a worker needs to open the same detector. `path` None is the bundled model."""

    path: Path | None
    identity: str
    threshold: float
    backend: str
    accelerators: tuple[str, ...]

    @classmethod
    def of(
        cls,
        model: Path | None = None,
        backend: str = "onnx",
        threshold: float | None = None,
        accelerators: Sequence[str] = (),
    ) -> Recipe:
        """Opens the model here first, so that a mistake shows before any worker starts."""
        opened = Detector(model, backend=backend, threshold=threshold, accelerators=accelerators)
        path = model and model.absolute()
        return cls(path, opened.model, opened.threshold, backend, tuple(accelerators))


class Answer(NamedTuple):
    score: float | None
    reason: Reason | Withheld | None
    detail: str | None


def score_samples(samples: Sequence[Sample], recipe: Recipe, executor: Executor) -> Scores:
    """Workers are sent paths, not pixels: they must see the frames and model at those paths."""
    values = np.full(len(samples), np.nan)
    reasons: dict[int, str] = {}
    fault = ""
    videos = _watch_videos(samples, recipe, executor)
    paths = (str(s.path.absolute()) for row, s in enumerate(samples) if row not in videos)
    stills = in_order(partial(_answer_listed, recipe), paths, len(samples) - len(videos), executor)
    answers = _merged(stills, {r: _video_answer(videos[r], samples[r].is_live) for r in videos})
    for row, (score, reason, detail) in enumerate(answers):
        if score is not None:
            values[row] = score
            continue
        reasons[row] = str(reason)
        if reason in (Reason.UNREADABLE, Reason.MODEL_FAULT):
            fault = fault or f" The first fault: {samples[row].path}: {detail}."
    folder = f"the model folder {recipe.path}" if recipe.path else "the bundled model"
    source = f"{folder}, on {recipe.backend}"
    scores = Scores.of(recipe.identity, source, samples, values, recipe.threshold)
    scores.explain(reasons, fault)
    if videos:
        scores.presentations = {
            label: Outcomes.of([v for row, v in videos.items() if samples[row].is_live == is_live])
            for label, is_live in (("live", True), ("attack", False))
        }
        scores.notes += _video_notes(samples, videos)
    return scores


def answer(recipe: Recipe, path: str) -> Answer:
    decision = _detector(recipe).check(path)
    return Answer(decision.score, decision.reason, decision.detail)


def local_executor(frames: int, jobs: int | None, accelerators: Sequence[str]) -> Executor:
    jobs = jobs or usable_cores()
    if jobs == 1 or frames < 2 * _FRAMES_WORTH_A_PROCESS:
        return ThreadPoolExecutor(jobs)
    return process_pool(jobs, can_fork(accelerators))


def in_order[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    total: int,
    executor: Executor,
    batch: int = _BATCH,
) -> Iterator[Result]:
    """Like `executor.map`, with a progress bar."""
    with tqdm(total=total, unit=" files", disable=None, delay=1, leave=False) as progress:
        for results in map_batches(work, items, executor, batch, _BATCHES_IN_FLIGHT):
            progress.update(len(results))
            yield from results


def _watch_videos(
    samples: Sequence[Sample], recipe: Recipe, executor: Executor
) -> dict[int, Watched]:
    rows = [row for row, sample in enumerate(samples) if is_video(str(sample.path))]
    paths = (str(samples[row].path.absolute()) for row in rows)
    watched = in_order(partial(_watch_listed, recipe), paths, len(rows), executor, batch=1)
    return dict(zip(rows, watched, strict=True))


def _video_answer(video: Watched, is_live: bool) -> Answer:
    if (told := video.deciding(is_live)) is None:
        return Answer(None, video.reason, video.detail)
    return Answer(told.score, told.reason, video.detail)


def _merged(stills: Iterable[Answer], videos: Mapping[int, Answer]) -> Iterator[Answer]:
    row = 0
    for still in chain(stills, [None]):
        while row in videos:
            yield videos[row]
            row += 1
        if still is not None:
            yield still
            row += 1


def _video_notes(samples: Sequence[Sample], videos: Mapping[int, Watched]) -> Iterator[str]:
    yield "Outside the table of presentations, a video counts once, by its least favourable one."
    if damaged := [row for row, video in videos.items() if video.detail and video.presentations]:
        first = f"{samples[damaged[0]].path}: {videos[damaged[0]].detail}"
        yield f"Videos that were judged only in part: {len(damaged):,}. The first: {first}."


def _answer_listed(recipe: Recipe, path: str) -> Answer:
    found = answer(recipe, path)
    _check_access(path, found.reason)
    return found


def _watch_listed(recipe: Recipe, path: str) -> Watched:
    found = watch(_detector(recipe), path)
    _check_access(path, found.reason)
    return found


def _check_access(path: str, reason: Reason | Withheld | None) -> None:
    if reason is Reason.UNREADABLE and not os.access(path, os.R_OK):
        raise EdgepadError(f"a worker cannot open {path}; give every worker access at that path")


@lru_cache(maxsize=8)
def _detector(recipe: Recipe) -> Detector:
    detector = Detector(recipe.path, backend=recipe.backend, accelerators=recipe.accelerators)
    if detector.model != recipe.identity:
        raise ModelError(
            f"a worker has model {detector.model}, not {recipe.identity}; give them all the same"
        )
    return detector
