"""The frames of a site, and which of them must be held out together."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from edgepad.cameras.recordings import walk
from edgepad.errors import EdgepadError
from edgepad_tools.labelled import MANIFEST, Sample, read_labelled
from edgepad_tools.names import slug
from edgepad_tools.people import is_label, name_people

FOLDS = 5
_FOR_MEASURING = ("test", "field")
_ATTACK_FOLDER = re.compile(
    r"\b(spoof|attack|fake|print(out)?|lens|display|artificial|cadaver)(e?s|ed)?\b"
)


def read_site(frames: Path, attacks: Path | None = None) -> list[Sample]:
    """A labelled set less its splits for measuring, or a folder of live frames."""
    files = [Path(file) for file in walk(frames)]
    folders = {name for file in files for name in file.relative_to(frames).parent.parts}
    if frames.is_file() or (frames / MANIFEST).exists() or any(map(is_label, folders)):
        samples = [s for s in read_labelled(frames) if s.split not in _FOR_MEASURING]
    elif suspects := sorted(name for name in folders if _ATTACK_FOLDER.search(slug(name))):
        raise EdgepadError(
            f"{suspects[0]!r} in {frames} is named like attacks, and would be learnt as live; "
            "move it out and give it with --attacks, or rename it"
        )
    else:
        samples = [Sample(file, True) for file in files]
    if attacks is None:
        return name_people(samples)
    real = [
        Sample(file, False, slug(_first_folder(file, attacks) or "") or None)
        for file in map(Path, walk(attacks))
    ]
    if not real:
        raise EdgepadError(f"{attacks} has no frames; name the folder of attacks, or leave it out")
    if twice := {s.path.resolve() for s in real} & {s.path.resolve() for s in samples}:
        raise EdgepadError(
            f"{min(twice)} is among both the frames and the attacks; keep them in separate folders"
        )
    return name_people(samples + real)


def names_people(samples: Sequence[Sample]) -> bool:
    people = {sample.subject for sample in samples if sample.is_live}
    return None not in people and len(people) > 1


def assign_folds(samples: Sequence[Sample]) -> NDArray[np.int64]:
    """A person stays in one fold. So does a run of unnamed frames: neighbours are near copies."""
    folds = np.zeros(len(samples), np.int64)
    by_person = names_people(samples)
    named, runs = [], defaultdict(list)
    for index, sample in enumerate(samples):
        if by_person and sample.subject:
            named.append(index)
        else:
            runs[sample.is_live, sample.attack].append(index)
    for run in runs.values():
        folds[run] = np.arange(len(run)) * FOLDS // len(run)
    if people := [samples[index].subject for index in named]:
        splitter = GroupKFold(min(FOLDS, len(set(people))))
        for fold, (_, held_out) in enumerate(splitter.split(named, groups=people)):
            folds[np.take(named, held_out)] = fold
    return folds


def _first_folder(file: Path, root: Path) -> str | None:
    return next(iter(file.relative_to(root).parent.parts), None)
