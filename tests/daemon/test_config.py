import os
import re
from contextlib import chdir

import pytest

from edgepad import EdgepadError
from edgepad.credentials import MAX_SETTINGS_BYTES
from edgepad.daemon.config import read_config
from edgepad.daemon.site import Plan

CAMERA = '[[camera]]\nsensor = "replay"\npath = "."\n'
OSDP = '[osdp]\nport = "tty"\nkey_file = "key"\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "edgepad.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_config(tmp_path / "edgepad.toml")

    with chdir(tmp_path):
        yield read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modle]", "'modle'; did you mean 'model'"),
        ("[model]\ntreshold = 0.4", "'treshold'; did you mean 'threshold'"),
        ("[presentation]\nFrames = 4", "'Frames'; did you mean 'frames'"),
        ("[[cameras]]", "'cameras'; did you mean 'camera'"),
        (CAMERA + "fsp = 3", "'fsp'"),
        ('[[camera]]\nsensr = "replay"', "sensr"),
        ('[[camera]]\nsensor = "replya"', "did you mean 'replay'"),
        (CAMERA + "treshold = 0.4", "did you mean 'threshold'"),
        ('[shadow]\npath = "m"\ncameras = ["back"]', "[shadow] names 'back'"),
        ("[alarms]", "`path`"),
        ("[camera]", "double brackets"),
        ("[[log]]", "single brackets"),
        ("[log]", "`path`"),
        (CAMERA * 2, "two cameras are named 'replay'"),
        ("format = 2", "upgrade edgepad"),
        ("[model]\nthreshold = nan", "threshold"),
        ("[presentation]\nlive_for = nan", "live_for"),
        ("[model]\nthreshold = 0,5", "line 2"),
        ("[http]\nport = 8750", "token_file"),
        ('[http]\nhost = "::1"', "set a port"),
        ('[http]\nport = 1\ntoken_file = "t"\nhost = "0.0.0.0"', "needs TLS"),
        ('[mqtt]\nhost = "mqtt://broker"', "host"),
        ('[mqtt]\nhost = "a"\npassword_file = "p"', "username"),
        ("[model]".encode("utf-16"), "save it as UTF-8"),
        pytest.param("a = " + "[" * 100_000, "nests too deeply", id="deep"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(EdgepadError, match=re.escape(message)):
        read(text)


def test_a_file_saved_on_windows_reads_the_same(read):
    clean = "[model]\nthreshold = 0.4\n" + CAMERA
    typed = "\ufeff" + clean.replace("\n", " \r\n\r\n").replace("replay", "Replay")
    assert read(typed.replace("0.4", '"0.4"')) == read(clean)


@pytest.mark.parametrize(
    ("start", "allowed", "refused"),
    [
        ("[model]\nthreshold", (0.001, 0.999), (0, 1)),
        ("[model]\nthreads", (1, 64), (0, 65)),
        ('[http]\ntoken_file = "t"\nport', (1, 65535), (0, 65536)),
        ("[presentation]\nframes", (2, 100), (1, 101)),
        ("[presentation]\nleave_after", (0.1, 60), (0.09, 61)),
        ("[presentation]\nlive_for", (0.1, 60), (0.09, 61)),
        ("[presentation]\nback_off", (0, 60), (-1, 61)),
        ("[presentation]\nmax_back_off", (2, 120), (1, 3601)),
        ("[presentation]\nforget_after", (60, 86400), (59, 86401)),
        ('[log]\npath = "l"\nkeep', (1, 1000), (0, 1001)),
        ('[log]\npath = "l"\nmax_bytes', (4096,), (4095,)),
        (CAMERA + "threshold", (0.001, 0.999), (0, 1)),
        ('[[door]]\nname = "a"\nthreshold', (0.001, 0.999), (0, 1)),
        ('[shadow]\npath = "m"\nthreshold', (0.001, 0.999), (0, 1)),
        ("[commissioning]\nlooks", (5, 1000), (4, 1001)),
        ('[alarms]\npath = "a"\nmax_age', (1, 31_622_400), (0.9, 31_622_401)),
        ('[alarms]\npath = "a"\nmax_bytes', (100_000,), (99_999,)),
        (OSDP + "address", (0, 126), (-1, 127)),
        (OSDP + "baud", (9600, 230400), (9601,)),
        (CAMERA + "name", ("a", "a" * 64), ("", "a" * 65)),
    ],
)
def test_limits_from_both_sides(read, start, allowed, refused):
    for value in allowed:
        assert repr(value) in repr(read(f"{start} = {value!r}"))
    for value in refused:
        with pytest.raises(EdgepadError, match=start.split("\n")[-1]):
            read(f"{start} = {value!r}")


def test_the_size_limit(read):
    assert read("#" * MAX_SETTINGS_BYTES) == read("")
    with pytest.raises(EdgepadError, match="over 1 MiB"):
        read("#" * (MAX_SETTINGS_BYTES + 1))


def test_the_length_of_a_token(read, tmp_path):
    config = read('[http]\ntoken_file = "token"')
    for length in (16, 256, 4096):
        (tmp_path / "token").write_text("\ufeff" + "t" * length + "\r\n")
        assert Plan.prepare(config).token == "t" * length
    for length in (0, 15, 4097):
        (tmp_path / "token").write_text("t" * length)
        with pytest.raises(EdgepadError, match="16 to 4,096"):
            Plan.prepare(config)


def test_osdp_needs_a_secret_key_and_1_to_21_cameras(read, tmp_path):
    def prepare(cameras, key=b"a secret of 16 B"):
        (tmp_path / "key").write_text(key.hex(" ").upper() + "\r\n")
        return Plan.prepare(read(OSDP + "".join(f'{CAMERA}name = "{n}"\n' for n in range(cameras))))

    assert [output.name for output in prepare(21).outputs] == ["osdp"]
    for cameras in (0, 22):
        with pytest.raises(EdgepadError, match="1 to 21"):
            prepare(cameras)
    for key in (b"short", bytes(16), bytes(range(0x30, 0x40))):
        with pytest.raises(EdgepadError, match="secret key"):
            prepare(1, key)


def test_mqtt_uses_tls_off_loopback(read):
    hosts = {"127.0.0.1": False, "LocalHost": False, "::1": False, "broker.example.org": True}
    assert {host: read(f'[mqtt]\nhost = "{host}"').mqtt.uses_tls for host in hosts} == hosts


def test_the_shipped_example_reads_with_every_table_switched_on(read, repo):
    text = (repo / "systemd/edgepad.toml").read_text()
    assert read(text).cameras == ()
    config = read(re.sub(r"(?m)^#(?! )", "", text))
    assert (config.cameras[0].name, config.http.port, config.osdp.address) == (
        "front-door",
        8750,
        1,
    )


def test_a_configuration_of_format_1_still_opens(repo):
    config = read_config(repo / "tests/daemon/format-1/edgepad.toml")
    assert (config.model.backend, config.model.threshold) == ("tflite", 0.4)
    assert (config.presentation.frames, config.presentation.live_for) == (5, 1.5)
    assert (config.http.port, config.mqtt.node, config.osdp.baud) == (8750, "gate", 115200)
    assert (config.log.keep, config.log.checks) == (3, False)
    assert [(c.name, c.supervision.read_timeout) for c in config.cameras] == [("front door", 2)]


def test_check_prints_the_settings_and_creates_nothing(edgepad, read, tmp_path):
    read(
        '[log]\npath = "logs/decisions.jsonl"\n[model]\nthreshold = 0.4\n' + CAMERA + 'name = "Tür"'
    )
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = edgepad("serve", "--config", "edgepad.toml", "--check", "--threshold", 0.3, env=env)
    assert (result.returncode, "threshold=0.3" in result.stdout) == (0, True)
    assert [path.name for path in tmp_path.iterdir()] == ["edgepad.toml"]
