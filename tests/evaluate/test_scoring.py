import struct
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from edgepad.errors import EdgepadError
from edgepad.model import BUNDLED
from edgepad_tools.evaluate.scoring import Recipe, in_order, local_executor, score_samples
from edgepad_tools.labelled import Sample, read_labelled


@pytest.fixture(scope="module")
def samples(eyes):
    return read_labelled(eyes) * 17


@pytest.fixture(scope="module")
def expected(samples, detector):
    return np.array([detector.check(sample.path).score for sample in samples], float)


def test_a_set_end_to_end(eyes, evaluate, detector):
    (figures,) = evaluate(eyes)
    assert figures["system"] == detector.model
    assert (figures["apcer"], figures["bpcer"], figures["non_response_rate"]) == (0, 0.25, 0.25)
    assert list(figures["by_kind"]) == ["artificial-eye", "print"]
    assert "1 unreadable" in figures["notes"][0] and "damaged.png" in figures["notes"][0]


def test_every_file_that_capture_reads_counts_once(
    live_frame, spoof_frame, eyes, write, evaluate, refusal, tmp_path
):
    """The attacks show a living eye, so each one that is really read is accepted."""
    png = (eyes / "live/0.png").read_bytes()
    image = struct.pack(">I14xB5xHBBBx23xI", 57 + len(png), 1, 1, 1, 1, 0x0E, len(png)) + png
    record = struct.pack(">4s4sIH2x", b"IIR", b"020", 16 + len(image), 1) + image
    for name, content in {"a.raw": live_frame.tobytes(), "b.iso": record, "c": png}.items():
        write(f"set/spoof/print/{name}", content)
    write("set/spoof/print/caught.raw", spoof_frame.tobytes())
    write("set/spoof/print/notes.txt", "Printed on Monday")
    write("set/live/a.png", png)
    for link, target in {"live/b.png": "a.png", "spoof/latest": "print", "live/up": ".."}.items():
        (tmp_path / "set" / link).symlink_to(target)
    (figures,) = evaluate(tmp_path / "set")
    found = {
        rate: (c["count"], c["total"]) for rate, c in figures["counts"].items() if rate != "auroc"
    }
    assert found == {"apcer": (3, 4), "bpcer": (0, 1), "non_response": (0, 5)}
    assert list(figures["by_kind"]) == ["print"]
    (tmp_path / "set/live/wrong.raw").symlink_to("../spoof/print/a.raw")
    assert "linked as both live and spoof" in refusal("evaluate", tmp_path / "set")


def test_models_beside_exported_scores(eyes, evaluate, tmp_path):
    export = tmp_path / "Scores.csv"
    evaluate(eyes, "--export", export, "--export-format", "dnetpad")
    systems = evaluate(eyes, "--model", "bundled", "--model", BUNDLED, "--scores", export)
    assert [system["acer"] for system in systems] == [0.125] * 3


def test_training_frames_stay_out_unless_named(eyes, evaluate, write):
    listing = write("a.csv", "train,Live,live/0.png\ntrain,Live,live/1.png\ntest,Live,live/2.png")

    def frames(*options):
        return evaluate(listing, "--root", eyes, *options)[0]["counts"]["bpcer"]["total"]

    assert (frames(), frames("--split", "train"), frames("--split", "all")) == (1, 2, 3)


def test_figures_need_no_extra(eyes):
    blocked = ["matplotlib", "jinja2", "sklearn", "scipy", "torch"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({blocked}))
from edgepad.cli import main
print(main(["evaluate", {str(eyes)!r}]), main(["evaluate", {str(eyes)!r}, "--report", "r.html"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("0 2\n") and "'evaluate' extra" in done.stderr


@pytest.mark.parametrize("accelerators", [(), ("CPUExecutionProvider",)], ids=["forked", "spawned"])
def test_on_processes(samples, expected, accelerators):
    with local_executor(10**6, 2, accelerators) as executor:
        assert isinstance(executor, ProcessPoolExecutor)
        scores = score_samples(samples, Recipe.of(), executor)
    np.testing.assert_array_equal(scores.values, expected)


def test_on_a_dask_cluster(samples, expected, dask_client):
    scores = score_samples(samples, Recipe.of(), dask_client.get_executor())
    np.testing.assert_array_equal(scores.values, expected)


def test_a_worker_without_the_frames_or_the_model_is_an_error(samples):
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(EdgepadError, match="cannot open"):
            score_samples([Sample(Path("unmounted/1.png"), False)], Recipe.of(), executor)
        with pytest.raises(EdgepadError, match="give them all the same"):
            score_samples(samples, Recipe.of()._replace(identity="other@0"), executor)


def test_results_stream_from_an_endless_source():
    with ThreadPoolExecutor(2) as executor:
        results = in_order(str, count(), 0, executor)
        assert [next(results) for _ in range(200)] == [str(number) for number in range(200)]
        results.close()
