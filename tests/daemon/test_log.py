import json
import resource
import shutil
import stat

import pytest

from edgepad.outputs.log import DecisionLog
from edgepad.outputs.output import MAX_WAITING
from edgepad.outputs.settings import LogSettings
from tests.rig import wait_for

LOG = '[log]\npath = "log"\n'
TINY = "/v1/check?width=1&height=1"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def write(path, numbers, **settings):
    log = DecisionLog(LogSettings(path, **settings))
    for number in numbers:
        log.send_check({"number": number})
    log.start()
    log.stop()
    log.join()
    return log


def test_it_rotates_in_order_within_its_bounds(tmp_path):
    write(tmp_path / "log", range(1000), max_bytes=4096, keep=2)
    files = sorted(tmp_path.iterdir(), reverse=True)
    numbers = [record["number"] for file in files for record in records(file)]
    assert [file.name for file in files] == ["log.2", "log.1", "log"]
    assert numbers == list(range(1000 - len(numbers), 1000))
    assert all(4000 < file.stat().st_size <= 4096 for file in files[:2])
    assert not files[0].stat().st_mode & stat.S_IRWXO


@pytest.mark.parametrize("extra", [0, 1])
def test_the_queue_limit_from_both_sides(tmp_path, extra):
    log = write(tmp_path / "log", range(MAX_WAITING + extra))
    assert (len(records(tmp_path / "log")), log.dropped) == (MAX_WAITING, extra)


def test_a_line_torn_by_a_power_cut_spoils_no_other(tmp_path):
    (tmp_path / "log").write_text('{"format": 1, "ki')
    write(tmp_path / "log", [7])
    assert json.loads((tmp_path / "log").read_text().splitlines()[1])["number"] == 7


def test_a_full_disk_tears_and_loses_nothing_and_stalls_nothing(daemon):
    daemon.start(LOG)
    # The kernel cuts a write short at this size, as it does on a full disk.
    _, hard = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (3000, hard))
    ids = [daemon.ask(TINY, b"1").json()["id"] for _ in range(50)]
    wait_for(lambda: "cannot write" in str(daemon.ask("/healthz").json()))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
    wait_for(lambda: ids[-1] in (daemon.folder / "log").read_text())
    assert [record["id"] for record in records(daemon.folder / "log")[1:]] == ids
    wait_for(lambda: daemon.ask("/healthz").status == 200)


@pytest.mark.parametrize("ending", ["another path", "no log", "SIGTERM"])
def test_what_a_full_disk_held_back_is_handed_over_or_counted(daemon, ending):
    first, second = daemon.folder / "log", daemon.folder / "other"
    # Larger than the journal and the second log will grow, since the limit is on every file.
    first.write_text(json.dumps({"id": "x" * 100_000}) + "\n")
    daemon.start(LOG)
    _, hard = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (103_000, hard))
    ids = [daemon.ask(TINY, b"1").json()["id"] for _ in range(50)]
    wait_for(lambda: "cannot write" in str(daemon.ask("/healthz").json()))
    if ending == "another path":
        assert daemon.reload('[log]\npath = "other"\n')
        wait_for(lambda: second.exists() and ids[-1] in second.read_text())
        wait_for(lambda: daemon.logged("reload", file="other"))
        assert [record["id"] for record in records(first)[2:] + records(second)[:-1]] == ids
        assert daemon.metric("edgepad_output_dropped_total") == 0
        return
    if ending == "no log":
        assert daemon.reload("")
    else:
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    lost = len(ids) - len(daemon.logged("check"))
    assert f"log: stopped; records never delivered: {lost}\n" in daemon.journal


def test_a_successor_writes_the_older_lines_first_and_keeps_the_count(tmp_path):
    old, new = (DecisionLog(LogSettings(tmp_path / name)) for name in ("old", "new"))
    for number in range(MAX_WAITING + 2):
        old.send_check({"number": number})
    new.send_check({"number": -1})
    new.take_over(old)
    new.start()
    new.stop()
    new.join()
    assert [record["number"] for record in records(tmp_path / "new")] == list(range(MAX_WAITING))
    assert new.dropped == 3


def test_a_log_of_format_1_is_continued_across_kill_9(daemon, repo):
    fixture, log = repo / "tests/daemon/format-1/decisions.jsonl", daemon.folder / "log"
    shutil.copy(fixture, log)
    for _ in range(2):
        size = len(daemon.logged("presentation"))
        daemon.start(LOG + daemon.camera("door", "live"))
        wait_for(lambda size=size: len(daemon.logged("presentation")) > size)
        for _ in range(100):
            daemon.ask(TINY, b"1")
        daemon.close()
    old = records(fixture)
    assert log.read_bytes().startswith(fixture.read_bytes())
    new = {record["kind"]: record for record in records(log)[len(old) :]}
    assert new["presentation"]["verdict"] == "live"
    assert all(record.keys() <= new[record["kind"]].keys() for record in old)
