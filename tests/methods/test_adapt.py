import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edgepad import Detector, EdgepadError
from edgepad.decision import ATTACK_KINDS
from edgepad.model import BUNDLED, Head, ModelFolder
from edgepad_tools.adapt.adaptation import best_fit
from edgepad_tools.adapt.evidence import LIVE, Evidence, gather
from edgepad_tools.adapt.site import assign_folds, read_site
from edgepad_tools.labelled import Sample
from edgepad_tools.packaging.folder import write_model
from edgepad_tools.refit import refit
from edgepad_tools.simulate import simulate
from edgepad_tools.simulate.drawn import draw_eye

WITHOUT_TORCH = """
import sys, edgepad.cli
sys.exit(edgepad.cli.main(sys.argv[1:]) or "torch" in sys.modules)
"""


def leaning(folder, to_live):
    """The bundled model, with so much added to the logit of `live`."""
    folder.mkdir()
    spec = ModelFolder.open().spec
    shift = to_live * (np.array(spec.classes) == "live")
    heads = [replace(s.head, bias=tuple(np.add(s.head.bias, shift).tolist())) for s in spec.stages]
    opinion = replace(spec.opinion, head=heads[1])
    write_model(folder, replace(spec, head=heads[0], opinion=opinion), ModelFolder.open())
    return folder


def test_any_number_of_jobs_gives_the_same_evidence(repo):
    names = "live/drawn-1.png", "unusable/empty.png", "spoof/print/drawn.png"
    samples = [Sample(repo / "samples" / name, "spoof" not in name) for name in names]
    one, three = (gather(samples, ModelFolder.open(), "onnx", 0, jobs) for jobs in (1, 3))
    assert np.bincount(one.sources).tolist() == [1 + 16 + 8 * 6, 0, 1]
    assert all(map(np.array_equal, one, three, strict=True))


def test_a_lax_model_is_mended_for_both_back_ends_without_torch(shown, drawn_set):
    lax = ModelFolder.open(leaning(Path("lax"), 12))
    Path("site-frames").symlink_to(drawn_set / "live")
    command = [sys.executable, "-c", WITHOUT_TORCH, *shown("adapt.md", "adapt")[0]]
    done = subprocess.run([*command, "--model", "lax"], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "Held-out people" in done.stdout
    weights = [
        Path(name, "classifier.safetensors").read_bytes() for name in (BUNDLED, "site-model")
    ]
    assert weights[0] == weights[1]
    assert lax.identity in Path("site-model/card.md").read_text()

    spec = ModelFolder.open("site-model").spec
    old_layer = replace(spec.head, weights=lax.spec.head.weights, bias=lax.spec.head.bias)
    assert spec.lineage == (*lax.spec.lineage, "adapted to the frames of a site")
    assert (
        replace(
            spec,
            name=lax.spec.name,
            lineage=lax.spec.lineage,
            head=old_layer,
            opinion=lax.spec.opinion,
        )
        == lax.spec
    )
    assert spec.opinion.network == lax.spec.opinion.network
    assert spec.opinion.head != lax.spec.opinion.head
    rng = np.random.default_rng(1)
    attacks = [
        simulate(eye, kind, rng, whole_frame=True, camera=False).pixels
        for eye in (draw_eye(rng) for _ in range(4))
        for kind in ATTACK_KINDS * 4
    ]
    for backend in ("onnx", "tflite"):
        before, after = (Detector(model, backend=backend) for model in ("lax", "site-model"))
        passed = [sum(model.check(a).is_live for a in attacks) for model in (before, after)]
        assert passed[1] < passed[0] / 2
        assert sum(after.check(path).is_live for path in drawn_set.rglob("*.png")) > 12


def test_nothing_is_written_if_live_frames_pass_only_with_attacks(shown, run, drawn_set):
    """The model rejects everything, and the attacks are copies of the live frames."""
    Path("site-frames").mkdir()
    for path in drawn_set.rglob("*.png"):
        shutil.copy(path, "site-frames")
    shutil.copytree("site-frames", "site-attacks/Textured Lens")
    model = leaning(Path("strict"), -30)
    status, out, err = run(*shown("adapt.md", "adapt")[1], "--model", model)
    assert status == 1
    assert "Held-out captures" in out
    assert "real textured-lens, let through" in out
    assert "wrote nothing" in err
    assert not Path("site-model").exists()


def toy(**centres):
    """A model that accepts where the first of two features is under 0, and 40 frames a kind."""
    head = Head(((-2.0, 0.0), (2.0, 0.0)), (0.0, 0.0))
    spec = replace(ModelFolder.open().spec, classes=("live", "spoof"), head=head, opinion=None)
    kinds = np.repeat([name.replace("_", " ") for name in centres], 40)
    features = np.repeat([*centres.values()], 40, axis=0).astype(np.float32)
    features += np.random.default_rng(0).normal(0, 0.1, features.shape)
    return spec, Evidence(features, kinds, np.arange(len(kinds)) % 40), np.arange(40) % 5


def test_live_frames_of_a_shifted_camera_come_to_pass():
    adaptation = best_fit(*toy(live=(1, 3), simulated_print=(2, 0)))
    assert [rate.count for rate in adaptation.held_out[LIVE]] == [40, 0]
    assert adaptation.acer == (0.5, 0)
    assert adaptation.objection is None


def test_one_laxer_kind_is_refused_however_much_the_rest_gains():
    spec, evidence, folds = toy(live=(1, 3), simulated_print=(-1, -3), real_print=(3, -3))
    # A real attack among the live frames, and on their far side: no line keeps it out alone.
    evidence.features[-1] = 0.5, 6
    adaptation = best_fit(spec, evidence, folds)
    assert adaptation.acer[1] < adaptation.acer[0]
    assert "lets more attacks through (real print)" in adaptation.objection


def test_a_model_that_is_already_right_is_kept():
    assert "gains nothing" in best_fit(*toy(live=(-2, 0), simulated_print=(2, 0))).objection


def test_figures_come_from_frames_that_the_head_never_saw():
    """Each frame has a feature of its own, which a fit can only learn by heart."""
    spec, evidence, folds = toy(live=(0, 0), simulated_print=(0, 0))
    spec = replace(spec, head=Head(((0.0,) * 80,) * 2, (0.0, 1.0)))
    evidence = evidence._replace(features=np.eye(80, dtype=np.float32))
    adaptation = best_fit(spec, evidence, folds)
    assert (evidence.accepted(adaptation.spec) != evidence.is_attack).all()
    assert adaptation.acer == (0.5, 0.5)


def test_weights_stay_where_the_site_says_nothing():
    features = np.array([[1.0, 0], [-1, 0]])
    head = refit(Head(((-1, 3), (1, -4)), (0, 0)), features, np.eye(2) > 0, np.ones(2), 1e-3)
    assert head.weights[0][0] > head.weights[1][0]
    assert [row[1] for row in head.weights] == [3, -4]


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=60))
def test_no_person_is_in_two_folds(rows):
    rows = [(0, True), (1, True), *rows]
    folds = assign_folds([Sample(Path(), live, subject=f"p{person}") for person, live in rows])
    people = [person for person, _ in rows]
    assert len(set(zip(people, folds, strict=True))) == len(set(people))
    assert len(set(folds)) > 1


def test_unnamed_frames_are_held_out_in_runs():
    assert assign_folds([Sample(Path(), True)] * 10).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


@pytest.fixture
def site(tmp_path):
    def site(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return site


def test_class_folders_are_never_read_as_people(site):
    samples = read_site(site("Live/a.png", "SPOOF/print/b.png"))
    assert [(s.is_live, s.attack) for s in samples] == [(True, None), (False, "print")]


def test_people_under_the_live_folder_are_kept_apart(site):
    samples = read_site(site("live/ann/a.png", "live/bo/L/b.png", "live/bo/R/c.png"))
    assert [sample.subject for sample in samples] == ["ann", "bo", "bo"]


def test_frames_for_measuring_are_not_learnt_from(site):
    samples = read_site(site("train/live/a.png", "test/live/b.png"))
    assert [sample.path.name for sample in samples] == ["a.png"]


def test_attacks_inside_the_live_folder_are_refused(site):
    folder = site("a.png", "other/b.png")
    with pytest.raises(EdgepadError, match="separate folders"):
        read_site(folder, folder / "other")


@pytest.mark.parametrize("name", ["Prints", "textured_lenses", "ann/Spoofed", "site-attacks"])
def test_a_folder_named_like_attacks_is_not_a_person(name, site):
    with pytest.raises(EdgepadError, match="would be learnt as live"):
        read_site(site("a.png", f"{name}/b.png"))


def test_bad_jobs_are_refused_with_the_fix(run, repo, site, tmp_path):
    out = tmp_path / "out"
    status, _, err = run("adapt", repo / "samples/unusable", "--out", out)
    assert (status, "no-iris" in err, "20 are needed" in err) == (2, True, True)
    assert "already exists" in run("adapt", repo / "samples", "--out", repo / "samples")[2]
    many = site(*(f"{index}.png" for index in range(5001)))
    assert "the limit is 5,000" in run("adapt", many, "--out", out)[2]
    assert not out.exists()
