"""What a presentation names and hands over, and the kinds that ask for a second factor."""

import hashlib
import json
import struct
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgepad import EdgepadError, Frame, Policy, Presentations, judged
from edgepad.cli import main
from edgepad.formats.records import read_record
from edgepad.images import read_picture
from edgepad.mounting import Mounting
from tests.rig.camera import retaken

HANDING = Policy(live_for=60, hand_over=True)
LENS = Policy(second_factor=("textured-lens",))


def digest(pixels):
    return hashlib.sha256(pixels.tobytes()).hexdigest()


def fuse(detector, frames, policy=HANDING):
    stream, fuser, now = detector.stream(), Presentations(policy), time.monotonic()
    return [p for frame in frames for p in fuser.add([stream.check(frame)], now)]


@pytest.fixture
def lens(detector, repo):
    decision = detector.check(repo / "samples/spoof/textured-lens/drawn.png")
    return as_kind(decision, "textured-lens")


def as_kind(spoof, attack):
    assert spoof.verdict == "spoof"
    return replace(spoof, attack=attack, eyes=tuple(e._replace(attack=attack) for e in spoof.eyes))


def test_only_the_frames_that_voted_are_named_and_hashed(detector, live_frame, monkeypatch):
    hashed, sha256 = [], hashlib.sha256
    frames = [retaken(live_frame) for _ in range(6)]
    voted = set(map(digest, frames[:4]))
    monkeypatch.setattr(hashlib, "sha256", lambda data: hashed.append(1) or sha256(data))
    assert fuse(detector, frames[:3]) == hashed == []
    (presentation,) = fuse(detector, [frames[0], np.full_like(live_frame, 110), *frames[1:]])
    entries = json.loads(presentation.to_json())["judged"]
    assert ({entry["sha256"] for entry in entries}, len(hashed)) == (voted, 4)
    assert {(e["width"], e["height"], e["eye"]) for e in entries} == {(640, 480, None)}


def test_a_buffer_that_is_filled_again_changes_nothing(detector, live_frame):
    buffer = live_frame.copy()
    decision = detector.check(buffer, keep_pixels=True)
    buffer.fill(0)
    (presentation,) = Presentations(HANDING).add([decision], still=True)
    assert presentation.judged[0].sha256 == digest(live_frame)
    assert np.array_equal(read_picture(presentation.frame()).pixels, live_frame)


def test_pixels_are_kept_only_when_asked_and_live(detector, live_frame, spoof_frame):
    assert detector.check(live_frame).pixels == detector.stream().check(spoof_frame).pixels == ()
    (presentation,) = fuse(detector, [live_frame] * 4, Policy(live_for=60))
    assert (len(presentation.judged), presentation.handover) == (1, None)
    with pytest.raises(EdgepadError, match="hand_over"):
        presentation.frame()


def test_each_eye_of_a_frame_is_named(detector, live_frame):
    both = np.hstack([live_frame, live_frame])
    (presentation,) = fuse(detector, [both] * 4)
    assert {entry.sha256 for entry in presentation.judged} == {digest(both)}
    assert {entry.iris.x > 640 for entry in presentation.judged} == {False, True}


def test_a_mounted_frame_is_named_as_the_camera_gave_it(detector, live_frame):
    own = np.rot90(live_frame)
    (presentation,) = fuse(detector, [Frame(own, "", mounting=Mounting(rotate=90))] * 4)
    entry = presentation.judged[0]
    assert (entry.sha256, entry.width, entry.height) == (digest(own), 480, 640)


def test_the_sharpest_is_first_and_a_long_look_is_bounded(detector, live_frame, monkeypatch):
    live = detector.stream().check(live_frame)
    soft = cv2.GaussianBlur(live_frame, (0, 0), 2)

    def named(images):
        fuser = Presentations(Policy(frames=len(images)))
        (presentation,) = [p for i in images for p in fuser.add([replace(live, pixels=(i,))], 0)]
        return [entry.sha256 for entry in presentation.judged]

    images = [*(retaken(soft) for _ in range(10)), live_frame, soft]
    assert named(images)[0] == digest(live_frame)
    assert set(named(images)) == set(map(digest, images[-judged.MAX_CAPTURES :]))
    monkeypatch.setattr(judged, "MAX_KEPT_BYTES", 2 * soft.size)
    assert named(images) == [digest(live_frame), digest(soft)]


def test_the_record_is_true_to_its_layout(detector, live_frame):
    (presentation,) = fuse(detector, [Frame(live_frame, "", "left")] * 4)
    record, (x, y, r) = presentation.frame("iso"), presentation.judged[0].iris
    (part,) = read_record(record)
    assert (part.eye, digest(read_picture(part.image).pixels)) == ("left", digest(live_frame))
    assert struct.unpack_from(">4s4sIHBBI", record) == (
        *(b"IIR\0", b"020\0", len(record), 1, 0, 1, len(record) - 16),
    )
    assert struct.unpack_from(">HBBBBHHB", record, 35) == (1, 2, 1, 0x0E, 0, 640, 480, 8)
    assert struct.unpack_from(">6H", record, 52) == pytest.approx((x, x, y, y, 2 * r, 2 * r), abs=1)
    for bad in ({"form": "jpeg"}, {"index": -1}, {"index": len(presentation.judged)}):
        with pytest.raises(EdgepadError, match="choose"):
            presentation.frame(**bad)


def test_nothing_but_a_current_live_names_or_gives_a_frame(detector, live_frame, spoof_frame):
    (live,) = fuse(detector, [live_frame] * 4)
    others = [
        replace(live, deadline=0),
        *fuse(detector, [Frame(live_frame, "", replayed=True)] * 4),
        *Presentations(HANDING).add(
            list(map(detector.check, [live_frame, spoof_frame])), still=True
        ),
    ]
    assert [p.for_door().to_dict()["judged"] for p in others] == [[]] * 3
    for presentation in others:
        with pytest.raises(EdgepadError, match="not live"):
            presentation.frame()
    assert live.handover.images == ()


def test_a_lens_asks_for_a_second_factor_and_is_never_live(detector, live_frame, lens):
    fuser, live = Presentations(LENS), detector.check(live_frame)
    (told,) = [p for d in [live, *[lens] * 300, *[live] * 50] for p in fuser.add([d], 0)]
    assert (told.verdict, told.reason, told.attack) == ("undecided", "second-factor", lens.attack)
    assert (told.score, told.judged, told.is_live) == (None, (), False)
    after = [fuser.add([d], 1, still=True)[0].verdict for d in (lens, lens, lens, live)]
    assert after == ["undecided"] * 3 + ["live"]


def test_a_lens_excuses_no_other_attack(detector, live_frame, lens):
    printed = as_kind(lens, "print")
    flagged = detector.check(Frame(live_frame, "", flagged_fake=True))
    together = replace(lens, eyes=lens.eyes + printed.eyes)
    for capture in ([printed, lens], [lens, printed], [together], [flagged, lens]):
        assert Presentations(LENS).add(capture, still=True)[0].verdict == "spoof"
    with pytest.raises(EdgepadError, match="textured-lens"):
        Policy(second_factor=("lens",))


@pytest.mark.parametrize("form", ["--presentations", "--no-presentations"])
def test_capture_asks_for_a_second_factor(detector, repo, form, capsys):
    file = repo / "samples/spoof/textured-lens/drawn.png"
    main(["capture", "--replay", str(file), form, "--second-factor", detector.check(file).attack])
    line = json.loads(capsys.readouterr().out)
    assert (line["verdict"], line["reason"], line["score"]) == ("undecided", "second-factor", None)


def test_capture_names_what_it_judged(repo, live_frame, capsys):
    main(["capture", "--replay", str(repo / "samples/live/drawn-1.png"), "--presentations"])
    assert json.loads(capsys.readouterr().out)["judged"][0]["sha256"] == digest(live_frame)
