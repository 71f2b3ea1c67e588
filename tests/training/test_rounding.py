from copy import deepcopy

import numpy as np
import pytest

from edgepad_tools.simulate.drawn import draw_eye

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def crops():
    from edgepad_tools.packaging.tensors import crop_of
    from edgepad_tools.training.networks import CLASSIFIER_CROP

    rng = np.random.default_rng(0)
    return np.array([crop_of(draw_eye(rng), CLASSIFIER_CROP, (1, 112, 112)) for _ in range(48)])


def tensor(crops):
    return torch.from_numpy(crops)[:, None].float()


@pytest.fixture(params=["whole", "pruned"])
def body(request, crops):
    """Its channels differ in range, as a trained network's do, and some are dead."""
    from edgepad_tools.training.networks import IrisMobileNet, pruned

    torch.manual_seed(0)
    body = IrisMobileNet(False) if request.param == "whole" else pruned(IrisMobileNet(False))
    body.requires_grad_(False)
    for layer in body.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.normal_().exp_()[0] = 0
            layer.bias.copy_(layer.weight * torch.randn_like(layer.bias) / 2)
            layer.momentum = 1.0
    body.train()(tensor(crops))
    return body.eval()


def test_equalizing_keeps_the_features(body, crops):
    from edgepad_tools.training.rounding import equalize

    before = body(tensor(crops[16:]))
    equalize(body, [tensor(crops[:16])])
    assert (body(tensor(crops[16:])) - before).norm() < 1e-4 * before.norm()


def test_rounding_gives_the_grid_of_the_export_with_half_the_error_of_the_nearest(body, crops):
    from edgepad_tools.training.rounding import round_weights

    exact, nearest = body(tensor(crops[32:])), deepcopy(body)
    round_weights(body, tensor(crops[:32]).split(16))
    for ours, plain in zip(body.modules(), nearest.modules(), strict=True):
        if isinstance(ours, torch.nn.Conv2d):
            step = ours.weight.abs().amax((1, 2, 3), keepdim=True) / 64
            assert torch.allclose(ours.weight / step, (ours.weight / step).round(), atol=1e-3)
            plain.weight.copy_((plain.weight / step).round() * step)
    error, plain_error = ((net(tensor(crops[32:])) - exact).norm() for net in (body, nearest))
    assert error < plain_error / 2


def test_int8_strays_less_from_a_network_that_was_readied(body, crops):
    from edgepad_tools.packaging.graphs import float_graph
    from edgepad_tools.packaging.quantize import quantize
    from edgepad_tools.training.networks import CLASSIFIER_INPUT as spec
    from edgepad_tools.training.rounding import ready_for_int8, round_weights

    def stray(body):
        int8, found = quantize(float_graph(body, spec), spec, list(crops[:32])).open(spec), []
        for int8.pixels[:] in crops[32:]:
            found.append(int8.run()[0].ravel().copy())
        return np.linalg.norm(found - body(tensor(crops[32:])).numpy())

    rounded = deepcopy(body)
    round_weights(rounded, [tensor(crops[:32])])
    ready_for_int8(body, lambda _: tensor(crops[:32]), 1)
    assert stray(body) < 0.7 * stray(rounded)
