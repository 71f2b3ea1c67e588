"""Every eye of a frame is found, at any size, and the worst of them decides."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgepad import Detector
from edgepad.backends import Runtime
from edgepad.images import Picture, read_picture
from edgepad.locator import MAX_EYES, Locator
from edgepad.model import ModelFolder
from edgepad.pipeline import Pipeline
from edgepad.scanner import _windows


@pytest.fixture(scope="module")
def lens(repo):
    return read_picture(repo / "samples/spoof/textured-lens/drawn.png").pixels


@pytest.fixture(scope="module", params=["bundled", "format-1"])
def any_model(request, repo):
    stored = repo / "tests/runtime/stored/format-1"
    return Detector(None if request.param == "bundled" else stored)


def pasted(shape, *pictures):
    frame = np.full(shape, 120, np.uint8)
    for picture, left, top in pictures:
        frame[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return frame


@pytest.mark.parametrize("stack", [np.hstack, np.vstack])
@pytest.mark.parametrize("order", [1, -1])
def test_an_attack_beside_a_live_eye_decides(any_model, drawn_eye, lens, stack, order):
    decision = any_model.check(stack([drawn_eye, lens][::order]))
    assert decision.verdict == "spoof"
    (attack,) = (eye for eye in decision.eyes if eye.verdict == "spoof")
    assert (decision.iris, decision.score) == (attack.iris, attack.score)
    assert sorted(eye["verdict"] for eye in decision.to_dict()["eyes"]) == ["live", "spoof"]


def test_two_live_eyes_are_live_and_one_unusable_eye_is_not(detector, drawn_eye):
    both = detector.check(np.hstack([drawn_eye, drawn_eye[:, ::-1]]))
    assert both.is_live
    assert [eye.iris.x < 640 for eye in both.eyes] == [True, False]
    decision = detector.check(np.hstack([drawn_eye, cv2.GaussianBlur(drawn_eye, (0, 0), 5)]))
    assert (decision.verdict, decision.reason) == ("undecided", "blurred")
    assert decision.iris.x > 640


@pytest.mark.parametrize("shape", [(1080, 1920), (3456, 4608), (500, 9000)])
def test_eyes_keep_their_true_circles_in_a_large_frame(detector, drawn_eye, lens, shape):
    left, top = shape[1] - 640, shape[0] - 480
    found = detector.check(pasted(shape, (drawn_eye, 0, 0), (lens, left, top))).eyes
    assert [eye.verdict for eye in found] == ["live", "spoof"]
    x, y, r = detector.check(lens).iris
    assert found[1].iris == pytest.approx((x + left, y + top, r), abs=0.07 * r)


def test_a_far_attack_is_too_small_at_its_true_size(detector, lens):
    far = cv2.resize(lens, (160, 120), interpolation=cv2.INTER_AREA)
    decision = detector.check(pasted((480, 640), (far, 300, 200)))
    assert decision.reason == "too-small"
    assert decision.iris.r == pytest.approx(detector.check(lens).iris.r / 4, rel=0.07)


def test_more_eyes_than_the_limit_are_never_live(detector, drawn_eye):
    assert detector.check(np.tile(drawn_eye, (4, MAX_EYES // 4))).is_live
    assert detector.check(np.tile(drawn_eye, (5, MAX_EYES // 4))).reason == "crowded"


def test_one_live_page_hides_no_attack(detector, drawn_eye, lens):
    for last, verdict in ((lens, "spoof"), (drawn_eye, "live"), (lens * 0, "undecided")):
        file, pages = io.BytesIO(), [Image.fromarray(page) for page in (drawn_eye, drawn_eye, last)]
        pages[0].save(file, "TIFF", save_all=True, append_images=pages[1:])
        assert detector.check(file.getvalue()).verdict == verdict


@given(st.integers(1, 9000), st.integers(1, 4400), st.floats(0, 1), st.floats(0, 1))
def test_every_place_is_in_a_window_that_shows_the_smallest_iris(width, height, across, down):
    windows = _windows((height, width), (96, 128), 8.0)
    fine = [w for w in windows if w.right - w.left <= 8 * 128 and w.bottom - w.top <= 8 * 96]
    x, y = across * width, down * height
    assert any(
        w.left <= max(x - 35, 0) and min(x + 35, width) <= w.right
        for w in fine
        if w.top <= max(y - 35, 0) and min(y + 35, height) <= w.bottom
    )
    assert len(windows) <= 4 + (width + 1024) * (height + 768) / 300_000


@pytest.mark.parametrize(("presence", "verdict"), [(0.95, "spoof"), (0.7, "undecided")])
def test_what_may_be_no_eye_shuts_the_door_but_accuses_nobody(repo, drawn_eye, presence, verdict):
    lens = read_picture(repo / "samples/spoof/textured-lens/drawn.png").pixels

    def search(locator, pixels, _):
        living, other = locator.find(pixels)
        return [living, other._replace(presence=presence)]

    pipeline = Pipeline(ModelFolder.open(), Runtime())
    judged = pipeline.judge(Picture(np.hstack([drawn_eye, lens])), search, 0.5, {})
    assert [eye.verdict for eye in judged] == ["live", verdict]


@pytest.mark.parametrize(("kind", "contrast"), [("print", 0.06), ("cadaver", 0.04)])
def test_an_attack_too_faint_to_judge_stops_the_eye_beside_it(
    repo, detector, drawn_eye, kind, contrast
):
    attack = read_picture(repo / f"samples/spoof/{kind}/drawn.png").pixels
    faded = np.rint(200 + contrast * (attack - attack.mean())).astype(np.uint8)
    stream = detector.stream()
    for _ in range(3):
        decision = stream.check(np.hstack([drawn_eye, faded]))
        assert (decision.verdict, decision.reason) == ("undecided", "no-iris")
        assert [eye.verdict for eye in decision.eyes] == ["live", "undecided"]


@pytest.mark.parametrize(
    ("look", "size", "counts"),
    [
        ({"presence": 0.2, "oddness": 0.9}, 1, True),
        ({"presence": 0.7, "oddness": 0.9, "gaze": 0.6}, 1, True),
        ({"presence": 0.7, "oddness": 0.1, "gaze": 0.6}, 1, False),
        ({"presence": 0.2, "oddness": 0.1}, 1, False),
        ({"presence": 0.01, "oddness": 0.9}, 1, False),
        ({"presence": 0.2, "oddness": 0.9}, 0.3, False),
    ],
    ids=["faint", "oval", "oval on skin", "on skin", "no trace", "a hinge"],
)
def test_a_refused_guess_counts_only_if_it_may_be_an_attack(drawn_eye, look, size, counts):
    locator = Locator.open(ModelFolder.open(), Runtime())
    eye = locator.locate(drawn_eye)
    other = eye._replace(iris=eye.iris._replace(x=eye.iris.x + 640, r=size * eye.iris.r), **look)
    locator._inspector.inspect = lambda _, guess: eye if guess.x < 640 else other
    found = locator.find(np.hstack([drawn_eye, drawn_eye]))
    assert found == [eye] + [other._replace(settled=False)] * counts


def test_a_faint_trace_means_nothing_beside_two_eyes_or_in_a_wide_scene(drawn_eye):
    locator = Locator.open(ModelFolder.open(), Runtime())
    inspect, pair = locator._inspector.inspect, np.hstack([drawn_eye, drawn_eye])

    def faint_at_the_left(pixels, guess):
        look = inspect(pixels, guess)
        return look._replace(presence=0.2, oddness=0.9) if guess.x < 640 else look

    locator._inspector.inspect = faint_at_the_left
    frames = pair, np.hstack([pair, drawn_eye]), pasted((3456, 4608), (pair, 0, 0))
    settled = [[eye.settled for eye in locator.find(frame)] for frame in frames]
    assert settled == [[False, True], [True, True], [True]]


@pytest.mark.parametrize(
    ("radius", "looks", "expected"),
    [
        (110, [(0.1, 1)], 0.1),
        (60, [(0.1, 1), (0.05, 1)], 0.15),
        (60, [(0.1, 1), (0.05, 0)], 0.1),
        (60, [(0.1, 1), (-0.1, 1)] * 3, 0),
        (60, [(0.3, 1), (0.05, 0)], None),
    ],
    ids=["large", "small", "lost once found", "wavering", "never settled"],
)
def test_a_small_iris_is_looked_at_again_and_not_lost_by_it(drawn_eye, radius, looks, expected):
    """Each look moves the circle by so many radii, and gives that presence."""
    locator, script = Locator.open(ModelFolder.open(), Runtime()), iter(looks)
    eye = locator.locate(drawn_eye)
    eye = eye._replace(iris=eye.iris._replace(r=radius))

    def inspect(_, guess):
        step, presence = next(script)
        return eye._replace(iris=guess._replace(x=guess.x + step * radius), presence=presence)

    locator._inspector.inspect = inspect
    found = locator.follow(drawn_eye, [eye])
    assert next(script, None) is None
    if expected is None:
        assert found is None
    else:
        assert found[0].settled
        assert (found[0].iris.x - eye.iris.x) / radius == pytest.approx(expected, abs=1e-6)
