import cv2
import numpy as np
import pytest


@pytest.fixture(scope="module")
def videos(tmp_path_factory, live_frame, spoof_frame):
    folder, nobody = tmp_path_factory.mktemp("videos"), np.full_like(live_frame, 110)
    live, attack, away = [live_frame] * 12, [spoof_frame] * 15, [nobody] * 5
    for name, frames in {
        "live/twice": live + away + live,
        "live/accused": live + away + attack,
        "live/nobody": away,
        "spoof/print/caught": attack,
        "spoof/print/second-try": attack + away + live,
    }.items():
        (path := folder / f"{name}.avi").parent.mkdir(parents=True, exist_ok=True)
        fourcc = cv2.VideoWriter.fourcc(*"FFV1")
        video = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, fourcc, 5, (640, 480), False)
        for frame in frames:
            video.write(frame)
        video.release()
    (folder / "live/broken.mp4").write_bytes(b"not a video")
    cv2.imwrite(str(folder / "live/still.png"), live_frame)
    return folder


def test_a_video_counts_once_by_its_least_favourable_presentation(evaluate, videos, tmp_path):
    (found,) = evaluate(videos, "--export", tmp_path / "scores.csv")
    assert (found["apcer"], found["bpcer"]) == (1 / 2, 3 / 5)
    counts = {
        label: [part["videos"], *(part[v]["count"] for v in ("live", "spoof", "undecided"))]
        for label, part in found["presentations"].items()
    }
    assert counts == {"live": [4, 3, 1, 0], "attack": [2, 1, 2, 0]}
    assert found["presentations"]["live"]["median_ms_to_live"] >= 599
    assert all(word in " ".join(found["notes"]) for word in ("1 no-iris", "1 unreadable", "broken"))
    (again,) = evaluate("--scores", tmp_path / "scores.csv")
    assert (again["counts"], again["presentations"]) == (found["counts"], None)


def test_the_tables_show_the_presentations(run, videos, tmp_path):
    (tmp_path / "list.csv").write_text(f"path,label\n{videos}/spoof/print/caught.avi,spoof\n")
    report = tmp_path / "report.html"
    status, out, _ = run("evaluate", tmp_path / "list.csv", "--report", report, "--pictures")
    assert status == 0
    for text in (out, report.read_text()):
        assert "Attack videos: spoof" in text and "Live videos" not in text
