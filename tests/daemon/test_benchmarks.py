from benchmarks import presentations, soak
from tests.rig.peers import MOSQUITTO


def test_a_short_soak_gives_no_false_or_repeated_live(repo, monkeypatch, program):
    program(MOSQUITTO or "mosquitto")
    monkeypatch.chdir(repo)
    figures = {figure.work: figure.value for figure in soak.measure(quick=True)}
    assert figures["soak: frames"] >= 2000
    assert figures["soak: false live verdicts, on any output"] == 0
    assert figures["soak: live verdicts received twice"] == 0


def test_presentations_pass_no_more_attacks_than_their_frames_do(data):
    shares = {f.work.rsplit(":", 1)[0]: f.value for f in presentations.measure(quick=True)}
    for name in ("real", "simulated"):
        held = f"{name} attacks, held 4 s"
        assert shares[f"{held}: the presentation passes"] <= shares[f"{held}: some frame passes"]
    assert shares["blinks.mp4: facing looks let in within 3 s, with an attack every minute"] > 0
