"""The rule for which frames show one person."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from edgepad_tools.labelled import Sample, is_live_label
from edgepad_tools.names import slug

_EYES = {"l", "r", "left", "right"}


def name_people(samples: Sequence[Sample]) -> list[Sample]:
    """Where a frame has no subject, its person is the first folder under its class.

    That is `001` in `live/001/L/x.png` and in `spoof/print/001/x.png`. With no class folders, it
    is the first folder in which the class's frames differ. One live folder alone names nobody:
    it may as well be a camera's.
    """
    paths = [sample.path.absolute().parent.parts for sample in samples]
    # Of the folders that hold the whole set, only the last can be a class's.
    top = max(_shared_depth(paths) - 1, 0)
    groups: dict[tuple[object, ...], dict[int, tuple[str, ...]]] = defaultdict(dict)
    for index, (sample, path) in enumerate(zip(samples, paths, strict=True)):
        start = max((at + 1 for at in range(top, len(path)) if is_label(path[at])), default=0)
        if start and path[start:] and slug(path[start]) == sample.attack:
            start += 1
        groups[path[:start], sample.is_live, sample.attack, sample.split][index] = path[start:]
    people: dict[int, str] = {}
    for (class_folder, *_), below in groups.items():
        depth = 0 if class_folder else _shared_depth(below.values())
        if {slug(name) for path in below.values() for name in path[depth : depth + 1]} <= _EYES:
            depth += 1
        people |= {index: path[depth] for index, path in below.items() if path[depth:]}
    if len({person for index, person in people.items() if samples[index].is_live}) < 2:
        return list(samples)
    return [replace(s, subject=s.subject or people.get(index)) for index, s in enumerate(samples)]


def is_label(name: str) -> bool:
    try:
        is_live_label(name)
    except ValueError:
        return False
    return True


def _shared_depth(paths: Iterable[tuple[str, ...]]) -> int:
    levels = map(set, zip(*paths, strict=False))
    return len([*takewhile(lambda names: len(names) == 1, levels)])
