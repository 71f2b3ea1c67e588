import csv
import os
import shlex
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

EDGEPAD = shlex.join([sys.executable, "-m", "edgepad", "livdet"])
SCRIPT = """
import csv, sys
rows = list(csv.reader(open(sys.argv[1])))[1:]
out = csv.writer(open(sys.argv[2], "w", newline=""))
out.writerow(["index", "filename", "score"])
print("chatter")
"""


@pytest.fixture
def submission(write):
    return lambda body: shlex.join([sys.executable, str(write("entry.py", SCRIPT + body))])


@pytest.fixture
def greys(tmp_path):
    """Ten dark live frames and ten bright attacks."""
    for name, grey in (("live", 10), ("spoof", 200)):
        (tmp_path / "set" / name).mkdir(parents=True)
        for number in range(10):
            path = tmp_path / "set" / name / f"{number}.bmp"
            cv2.imwrite(str(path), np.full((8, 8), grey + number, np.uint8))
    return tmp_path / "set"


def test_a_submission_gets_shuffled_nameless_copies(greys, submission, evaluate, tmp_path):
    log = tmp_path / "seen.txt"
    command = submission(f"""
from PIL import Image
log = open({str(log)!r}, "w")
out.writerow(["index", "filename", None])
for index, name in reversed(rows):
    grey = Image.open(name, formats=["PNG"]).getpixel((0, 0))
    print(name, grey, file=log)
    out.writerow([index, name, grey / 255])
""")
    (figures,) = evaluate(greys, "--command", command)
    assert (figures["acer"], figures["non_response_rate"]) == (0, 0)
    names, seen = zip(*(line.rsplit(" ", 1) for line in log.read_text().splitlines()), strict=True)
    assert sorted(map(int, seen), reverse=True) != list(map(int, seen))
    assert not any("live" in name or "spoof" in name or Path(name).exists() for name in names)


def test_missing_and_empty_rows_are_non_responses(greys, submission, evaluate):
    command = submission("out.writerows([[*rows[0], None], [*rows[1], -1], [*rows[2], 0.5]])")
    assert evaluate(greys, "--command", command)[0]["non_response_rate"] == 19 / 20


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit(3)", "status 3"),
        ("", "has no rows"),
        ("out.writerow([*rows[0], 7])", "the score is '7'"),
        ("out.writerows([[*rows[0], 0]] * 2)", "is repeated"),
    ],
)
def test_a_failed_submission_is_not_ranked(body, message, greys, submission, refusal):
    assert message in refusal("evaluate", greys, "--command", submission(body))


def test_a_submission_that_hangs_or_is_missing(greys, submission, refusal):
    command = submission("import time; time.sleep(600)")
    assert "--timeout" in refusal("evaluate", greys, "--command", command, "--timeout", 0.2)
    assert "cannot run" in refusal("evaluate", greys, "--command", "./no-such-entry")


def test_a_terminated_run_leaves_no_frames_behind(greys, submission, edgepad, tmp_path):
    command = submission(
        "import os, time; time.sleep(0.2); os.kill(os.getppid(), 15); time.sleep(600)"
    )
    (scratch := tmp_path / "scratch").mkdir()
    done = edgepad("evaluate", greys, "--command", command, env=os.environ | {"TMPDIR": scratch})
    assert done.returncode == 130 and not list(scratch.rglob("*.png"))


def test_edgepad_as_a_submission_matches_edgepad(eyes, evaluate):
    first, second = evaluate(eyes, "--model", "bundled", "--command", EDGEPAD)
    assert (first["acer"], first["auroc"]) == (second["acer"], second["auroc"])


@pytest.mark.parametrize(("options", "silent"), [([], "1.0"), (["--non-response", "-1"], "-1")])
def test_livdet_writes_a_row_for_each_input(options, silent, eyes, run, write, detector):
    names = [str(eyes / "live/0.png"), str(eyes / "live/blank.png"), "gone.png"]
    given = write("input.csv", "index,filename\n" + "".join(f"7,{name}\n" for name in names))
    status, _, err = run("livdet", given, given.with_name("output.csv"), *options)
    assert status == 0 and "gone.png" in err
    header, *rows = csv.reader(given.with_name("output.csv").read_text().splitlines())
    assert header == ["index", "filename", "score"]
    assert [row[:2] for row in rows] == [["7", name] for name in names]
    assert float(rows[0][2]) == pytest.approx(detector.check(names[0]).score)
    assert [row[2] for row in rows[1:]] == [silent, silent]


@pytest.mark.parametrize(("row", "message"), [("0,gone.png", "unreadable"), ("0", "cut short")])
def test_livdet_refuses_a_bad_list(row, message, write, refusal, tmp_path):
    given = write("input.csv", f"index,filename\n{row}\n")
    assert message in refusal("livdet", given, tmp_path / "output.csv")
    assert not (tmp_path / "output.csv").exists()
