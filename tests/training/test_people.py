from pathlib import Path

import pytest

from edgepad_tools.labelled import Sample, read_labelled
from edgepad_tools.people import name_people
from edgepad_tools.splits import split_by_person


def test_both_eyes_and_the_attacks_of_a_person_stay_in_one_split(tmp_path):
    for kind in ("live", "spoof/print"):
        for person in range(10):
            for eye in "LR":
                (folder := tmp_path / kind / f"{person:03}" / eye).mkdir(parents=True)
                (folder / "x.png").touch()
    splits = split_by_person(read_labelled(tmp_path))
    people = [{sample.path.parts[-3] for sample in split} for split in splits.values()]
    assert sorted(map(len, people)) == [1, 2, 7]
    assert len(set.union(*people)) == 10


@pytest.mark.parametrize(
    "people",
    [
        {"live/001/L": "001", "live/001/R": "001", "live/002/day-2/L": "002", "live": None},
        {"live/Left/001": "001", "live/Right/001": "001", "live/Left/002": "002"},
        {"live/K": "K", "live/L": "L"},
        {"live/001": "001", "live/002": "002", "spoof/print/002/L": "002", "spoof/print": None},
        {"/real/set/images/ann/L": "ann", "/real/set/images/bo/L": "bo"},
        {"live/001/L": None, "live/001/R": None},
        {"live/camera": None, "spoof/print/camera": None},
    ],
)
def test_the_person_of_a_folder(people):
    samples = [
        Sample(Path(folder, "x.png"), "print" not in folder, "print" if "print" in folder else None)
        for folder in people
    ]
    assert [sample.subject for sample in name_people(samples)] == [*people.values()]


def test_a_listed_subject_outranks_the_folder():
    samples = [Sample(Path(f"live/{folder}/x.png"), True, subject="ann") for folder in "ab"]
    assert [sample.subject for sample in name_people(samples)] == ["ann", "ann"]
