"""Splits a labelled set so that no person is on both sides."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

from edgepad.errors import EdgepadError
from edgepad_tools.labelled import Sample
from edgepad_tools.people import name_people

_HELD_OUT_SHARE = 0.15


def split_by_person(
    samples: Sequence[Sample], needs: Sequence[str] = ("val", "test")
) -> dict[str, list[Sample]]:
    """The set's own splits. Those in `needs` that it lacks are taken out of `train`."""
    splits: dict[str, list[Sample]] = defaultdict(list)
    for sample in name_people(samples):
        splits[sample.split or "train"].append(sample)
    if not splits["train"]:
        raise EdgepadError("the set has no `train` split; mark the frames to learn from as train")
    for name in needs:
        if not splits[name]:
            splits[name], splits["train"] = _hold_out(splits["train"], name)
    return dict(splits)


def _hold_out(samples: Sequence[Sample], name: str) -> tuple[list[Sample], list[Sample]]:
    def person(sample: Sample) -> str:
        return sample.subject or sample.path.name

    held: set[str] = set()
    for is_live in (True, False):
        people = {person(sample) for sample in samples if sample.is_live == is_live}
        if is_live and len(people) < 2:
            raise EdgepadError(
                f"too few people to hold some out for `{name}`; give live frames of several"
            )
        # Ordered by a hash, so that the split is the same on every machine and in any order.
        ordered = sorted(people - held, key=lambda text: (zlib.crc32(ascii(text).encode()), text))
        wanted = max(round(_HELD_OUT_SHARE * len(people)), len(people) > 1)
        held.update(ordered[: max(wanted - len(people & held), 0)])
    return [s for s in samples if person(s) in held], [s for s in samples if person(s) not in held]
