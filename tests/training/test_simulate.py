from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import EdgepadError
from edgepad.decision import Iris
from edgepad.location import Lids
from edgepad_tools.eyes import EyeImage
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate import ATTACKS, simulate
from edgepad_tools.simulate.canvas import Canvas
from edgepad_tools.simulate.drawn import draw_eye
from edgepad_tools.splits import split_by_person

EYE = draw_eye(np.random.default_rng(0))
kinds, seeds = st.sampled_from(["live", *ATTACKS]), st.integers(0, 2**32)


@given(kinds, seeds, st.booleans())
def test_a_seed_fixes_the_result_and_the_source_is_untouched(kind, seed, whole_frame):
    before = EYE.pixels.copy()
    first, second = (
        simulate(EYE, kind, np.random.default_rng(seed), whole_frame=whole_frame) for _ in range(2)
    )
    assert first.pixels.dtype == np.uint8
    assert np.array_equal(first.pixels, second.pixels)
    assert np.array_equal(EYE.pixels, before)


@given(
    kinds,
    seeds,
    st.floats(5, 400),
    st.floats(0, 320),
    st.sampled_from([0, 120, 255]),
    st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_odd_eyes_simulate_without_a_fault(kind, seed, radius, x, grey, whole_frame):
    circles = Iris(x, 100, radius), Iris(x, 100, radius / 3)
    eye = EyeImage(np.full((240, 320), grey, np.uint8), *circles, Lids(0.1, 0.9))
    assert simulate(eye, kind, np.random.default_rng(seed), whole_frame=whole_frame).pixels.size


@given(seeds)
def test_a_lens_is_drawn_on_the_iris_and_never_on_the_lids(seed):
    canvas = Canvas(EYE, EYE.iris.r, 1.5, np.random.default_rng(seed))
    before = canvas.image.copy()
    ATTACKS["textured-lens"](canvas)
    change = abs(canvas.image - before)
    assert change[canvas.lid_heights()[0] > EYE.lids.upper + 0.05].max() == 0
    assert change[canvas.rho < 1].max() > 0.02


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), max_size=100))
def test_no_person_is_in_two_splits(frames):
    frames = [*frames, *((person, True) for person in range(4))]
    samples = [
        Sample(Path(f"{n}.png"), live, subject=str(who)) for n, (who, live) in enumerate(frames)
    ]
    splits = split_by_person(samples)
    people = [{sample.subject for sample in splits[name]} for name in ("train", "val", "test")]
    assert all(people)
    assert sum(map(len, people)) == len(set.union(*people))
    assert sum(map(len, splits.values())) == len(samples)


def test_test_and_field_frames_are_never_learnt_from():
    names = ["train"] * 6 + ["test", "field"]
    samples = [Sample(Path(f"{n}.png"), True, split=name) for n, name in enumerate(names)]
    splits = split_by_person(samples)
    assert {sample.split for sample in splits["train"] + splits["val"]} == {"train"}
    with pytest.raises(EdgepadError, match="no `train` split"):
        split_by_person(samples[6:])
