import numpy as np
import pytest

from edgepad import Detector
from edgepad.cli import main
from edgepad.model import BUNDLED, ModelFolder

torch = pytest.importorskip("torch")

from edgepad_tools.training.batches import shifted, turned  # noqa: E402
from edgepad_tools.training.networks import (  # noqa: E402
    CLASSIFIER_INPUT,
    HeadedClassifier,
    IrisMobileNet,
    load_classifier,
    pruned,
)
from edgepad_tools.training.student import Student, hints_of  # noqa: E402


def test_pruning_drops_the_channels_that_nothing_reads():
    whole, maps = load_classifier(ModelFolder.open()), torch.rand(2, 32, 28, 28)
    readers = [whole.blocks[1][1].conv, *(block.pw_proj.conv for block in whole.blocks[2:])]
    for reader in readers:
        reader.weight.data[:, 1::3] = 0
    small = pruned(whole).eval()
    assert small.blocks[2].dw_mid.conv.out_channels < whole.blocks[2].dw_mid.conv.out_channels
    assert torch.allclose(small.blocks[1:](maps), whole.blocks[1:](maps), atol=1e-2)


def test_a_student_is_least_unlike_its_teacher_where_it_answers_alike():
    torch.manual_seed(0)
    teacher = HeadedClassifier(IrisMobileNet(False), CLASSIFIER_INPUT, 3)
    crops = torch.randint(256, (4, 112, 112), dtype=torch.uint8)
    student, hints = Student(teacher, CLASSIFIER_INPUT), hints_of(teacher, crops, CLASSIFIER_INPUT)
    torch.nn.init.eye_(student.mimic.weight)
    torch.nn.init.zeros_(student.mimic.bias)
    features, logits = hints[:, :-3], 2 * hints[:, -3:].log()
    assert student.unlikeness(features, logits, hints).item() == pytest.approx(0, abs=1e-4)
    assert student.unlikeness(features + 1, logits, hints) > 0.5
    assert student.unlikeness(features, logits + torch.tensor([50, 0, 0]), hints) > 0.01


def test_each_sight_moves_a_crop_by_two_pixels_at_most():
    crops = torch.zeros(64, 9, 9, dtype=torch.uint8)
    crops[:, 4, 4] = 1
    _, rows, columns = turned(shifted(crops, np.random.default_rng(0))).nonzero().T.tolist()
    assert len(rows) == 64
    assert set(rows) == set(columns) == {2, 3, 4, 5, 6}


def test_a_model_is_pruned_once_and_keeps_its_other_parts(drawn_set, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("edgepad_tools.packaging.quantize.MAX_DISAGREEMENT", 1)

    def prune(start, name):
        options = ["--start", start, "--prune", "--steps", 2, "--out", tmp_path / name]
        return main(list(map(str, ["train", drawn_set, "--backend", "onnx", *options])))

    assert prune(BUNDLED, "fast") == 0
    whole, fast = ModelFolder.open(), ModelFolder.open(tmp_path / "fast")
    assert (fast.spec.gates, fast.spec.opinion) == (whole.spec.gates, whole.spec.opinion)
    sizes = [sum(p.numel() for p in load_classifier(m).parameters()) for m in (fast, whole)]
    assert sizes[0] < 0.75 * sizes[1]
    assert Detector(fast.path).check(drawn_set / "live0.png").reason != "model-fault"
    for start in (fast.path, "scratch"):
        assert prune(start, "faster") == 2
        assert "give its folder as --start" in capsys.readouterr().err
