import itertools
import os
import threading
import time
import tracemalloc

import numpy as np
import pytest

from edgepad import EdgepadError, Frame
from edgepad.cameras import (
    CameraError,
    Capture,
    Fault,
    FaultKind,
    Feed,
    FeedState,
    connection,
    hygiene,
)
from edgepad.cameras.options import Supervision


def shot(pixels, still=False, **fields):
    return Capture((Frame(pixels, "", **fields),), still=still)


def idle():
    while True:
        time.sleep(0.01)
        yield None


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(hygiene, "_RUN_S", 0.1)


def test_default_deadlines_report_a_fault_within_two_seconds(monkeypatch):
    monkeypatch.undo()
    assert max(Supervision().read_timeout, hygiene._RUN_S) <= 1.5


@pytest.mark.parametrize("ring", [1, 4])
def test_a_frozen_camera_votes_once_is_reported_and_reopened(feeds, take, noise, ring):
    thawed, connections = threading.Event(), itertools.count()

    def camera():
        if next(connections) and thawed.is_set():
            yield shot(noise(99))
            yield from idle()
        for seed in itertools.cycle(range(ring)):
            time.sleep(0.005)
            yield shot(noise(seed))

    feed = feeds(camera)
    assert take(feed, Fault).kind is FaultKind.FROZEN
    assert feed.counts.captures + feed.counts.dropped == ring
    assert feed.state is FeedState.FAULTY
    thawed.set()
    assert (take(feed, Capture).frames[0].image == noise(99)).all()
    assert (feed.state, feed.fault) == (FeedState.RUNNING, None)


def test_a_frozen_camera_that_hangs_as_it_closes(feeds, take, noise):
    release, connections = threading.Event(), itertools.count()

    def camera():
        seed = next(connections)
        try:
            while not release.wait(0.005):
                yield shot(noise(seed))
        finally:
            release.wait()

    feed = feeds(camera, read_timeout=0.5)
    take(feed, Fault)
    assert (take(feed, Capture).frames[0].image != noise(0)).any()
    release.set()


def test_a_repeated_still_opens_no_door(feeds, take, noise):
    feed = feeds(lambda: (shot(noise(seed), still=True) for seed in (1, 2, 1)))
    assert [take(feed).frames[0].replayed for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("hangs_in", ["open", "read"])
def test_a_hung_camera_is_left_behind_and_its_late_frame_ignored(feeds, take, noise, hangs_in):
    release, returned, connections = threading.Event(), threading.Event(), itertools.count()

    def camera():
        if next(connections) == 0:
            if hangs_in == "read":
                yield None
            release.wait()
            try:
                yield shot(noise(1), still=True)
            finally:
                returned.set()
        yield shot(noise(2), still=True)
        yield from idle()

    feed = feeds(camera, **{f"{hangs_in}_timeout": 0.5})
    assert take(feed).kind is FaultKind.HUNG
    assert (take(feed, Capture).frames[0].image == noise(2)).all()
    release.set()
    assert returned.wait(30)
    assert not any((f.image == noise(1)).all() for f in getattr(feed.next(0), "frames", ()))


def test_stuck_threads_are_bounded_and_close_still_returns(feeds, until):
    release, entered = threading.Event(), []

    def camera():
        entered.append(1)
        release.wait()
        yield

    feed = feeds(camera, open_timeout=0.01, read_timeout=0.01)
    until(lambda: feed.next(0.05) is None and len(entered) == 4)
    assert feed.next(0.2) is None
    assert len(entered) == 4
    feed.close()
    assert feed.next(0).end
    release.set()


def test_a_slow_reader_gets_the_newest_frame_and_drops_are_counted(feeds, take, noise):
    done = threading.Event()

    def camera():
        yield from (shot(noise(seed)) for seed in range(50))
        done.set()
        yield from idle()

    feed = feeds(camera)
    assert done.wait(30)
    frame = take(feed).frames[0]
    assert (frame.image == noise(49)).all()
    assert (frame.source, feed.counts.dropped) == ("door", 49)


@pytest.mark.parametrize("fields", [{"still": True}, {"replayed": True}])
def test_stills_and_recordings_wait_for_a_slow_reader(feeds, take, noise, fields):
    feed = feeds(lambda: (shot(noise(seed), **fields) for seed in range(100)))
    time.sleep(0.1)
    assert all((take(feed).frames[0].image == noise(seed)).all() for seed in range(100))
    assert take(feed).end
    assert (feed.state, feed.counts.dropped) == (FeedState.ENDED, 0)


def test_old_captures_open_no_door(feeds, take, noise):
    old = time.monotonic() - 100
    feed = feeds(lambda: (shot(noise(n), still=bool(n), captured_at=old) for n in (0, 1)))
    capture = take(feed)
    assert (capture.still, capture.frames[0].replayed, feed.counts.dropped) == (True, True, 1)


@pytest.mark.parametrize("pattern", ["Ld", "LLd", "Ldd"])
@pytest.mark.parametrize("ambient", [0, 0.25])
def test_a_flashing_lamp_leaves_only_lit_frames(feeds, take, noise, pattern, ambient, monkeypatch):
    monkeypatch.setattr(hygiene, "_RUN_S", 60)
    lights = [1 if light == "L" else ambient for light in pattern * 6]
    frames = [(noise(seed) * light).astype(np.uint8) for seed, light in enumerate(lights)]
    feed = feeds(lambda: (shot(frame, replayed=True) for frame in frames))
    assert all(take(feed).frames[0].image.mean() > 100 for _ in range(lights.count(1)))
    assert take(feed).end
    assert feed.counts.dark == lights.count(ambient)


def test_all_dark_is_a_fault_that_light_ends(feeds, take, noise):
    lit = threading.Event()

    def camera():
        while not lit.wait(0.005):
            yield shot(np.zeros((48, 64), np.uint8))
        yield shot(noise())
        yield from idle()

    feed = feeds(camera)
    assert take(feed).kind is FaultKind.DARK
    lit.set()
    assert isinstance(take(feed), Capture)
    assert (feed.fault, feed.counts.reconnects) == (None, 0)


def test_a_late_camera_is_reported_once_and_then_used(feeds, take, noise):
    attempts = itertools.count()

    def camera():
        if next(attempts) < 3:
            raise CameraError("not there", FaultKind.ABSENT)
        yield shot(noise())

    feed = feeds(camera)
    assert take(feed) == Fault(FaultKind.ABSENT, "not there", "door")
    assert take(feed).frames
    assert feed.counts.reconnects == 3


def test_a_drivers_bug_and_a_bad_frame_are_faults(feeds, take):
    def camera():
        yield shot(b"no image")
        raise KeyError("oops")

    feed = feeds(camera)
    assert take(feed).kind is FaultKind.UNREADABLE
    assert "KeyError('oops')" in take(feed).message


def test_colour_survives_the_feed(feeds, take, noise, png, detector):
    colour = np.dstack([noise(1) // 3, noise(2), noise(3)])
    frame = take(feeds(lambda: (shot(png(colour), still=True) for _ in "1"))).frames[0]
    assert detector.check(frame).reason == detector.check(colour).reason
    assert not isinstance(frame.image, np.ndarray)


def test_a_thousand_reconnections_leak_nothing(feeds, take, noise, monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_RETRY_S", 0)
    seeds = itertools.count()

    def camera():
        with open(os.devnull):
            yield shot(noise(next(seeds), (120, 160)), still=True)
            raise CameraError("unplugged")

    def usage(rounds):
        for _ in range(rounds):
            take(feed, Capture)
        return (
            len(os.listdir("/dev/fd")),
            threading.active_count(),
            tracemalloc.get_traced_memory()[0],
        )

    tracemalloc.start()
    feed = feeds(camera)
    before, after = usage(50), usage(1000)
    tracemalloc.stop()
    assert feed.counts.reconnects >= 1000
    assert after[0] <= before[0] + 1
    assert after[1] <= before[1]
    assert after[2] <= before[2] + 500_000


def test_setting_the_clock_changes_nothing(feeds, take, noise, monkeypatch):
    jumps = itertools.cycle([31_536_000, -31_536_000])
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + next(jumps))
    feed = feeds(lambda: (shot(noise(seed), still=True) for seed in range(20)))
    assert not any(take(feed).frames[0].replayed for _ in range(20))
    assert feed.counts.faults == 0


def test_the_fallback_plays_only_while_the_camera_is_away(feeds, take, noise, png, tmp_path):
    (tmp_path / "a.png").write_bytes(png(noise()))
    plugged = threading.Event()

    def camera():
        if not plugged.is_set():
            raise CameraError("not there", FaultKind.ABSENT)
        yield shot(noise(1))
        yield from idle()

    feed = feeds(camera, fallback_replay=tmp_path, fallback_fps=100)
    assert isinstance(take(feed), Fault)
    assert all(take(feed).frames[0].replayed for _ in range(3))
    assert feed.state is FeedState.REPLAYING
    plugged.set()
    while take(feed).frames[0].replayed:
        pass
    assert (feed.state, feed.next(0.05)) == (FeedState.RUNNING, None)


def test_a_looped_fallback_outlives_its_files(feeds, take, noise, png, tmp_path):
    (tmp_path / "a.png").write_bytes(png(noise()))

    def camera():
        raise CameraError("not there", FaultKind.ABSENT)
        yield

    feed = feeds(camera, fallback_replay=tmp_path, fallback_fps=100, fallback_loop=True)
    assert isinstance(take(feed), Fault)
    assert take(feed).frames
    (tmp_path / "a.png").unlink()
    assert feed.next(0.1) is None
    (tmp_path / "a.png").write_bytes(png(noise()))
    assert take(feed).frames[0].replayed


def test_the_replay_sensor_is_marked_and_ends(feeds, take, noise, png, tmp_path):
    (tmp_path / "a.png").write_bytes(png(noise()))
    feed = feeds("Replay", path=str(tmp_path))
    assert take(feed).frames[0].replayed
    assert take(feed).end


@pytest.mark.parametrize(
    ("sensor", "options", "message"),
    [
        ("irisheild", {}, "did you mean 'irishield'"),
        ("v4l2", {"widht": 640}, "unknown v4l2 option 'widht'; did you mean 'width'"),
        ("v4l2", {"bit_depth": "40"}, "<= 16 - at option `bit_depth`"),
        ("v4l2", {"read_timeout": "nan"}, "read_timeout"),
        ("watch", {}, "set the option `path`"),
        ("watch", {"path": ""}, "the path is empty"),
        ("watch", {"path": ".", "left": "("}, "not a regular expression"),
        ("watch", {"path": ".", "fallback_replay": "/no/such"}, "/no/such does not exist"),
        ("icam7000", {"token_file": "t", "host": "0.0.0.0"}, "set certificate"),
        ("lg4000", {"fallback_replay": ".", "glob": "*"}, "set either path"),
    ],
)
def test_a_bad_option_is_named(sensor, options, message):
    with pytest.raises(EdgepadError, match=message):
        Feed.open(sensor, options)
