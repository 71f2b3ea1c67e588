"""The locator, the inspector and the classifier, in torch."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import timm
import torch
from safetensors.torch import load_file
from torch import nn

from edgepad.classifier import View
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.inspector import FIELD_UNITS
from edgepad.model import Crop, Head, Input, ModelFolder
from edgepad.scanner import CELL_FIELDS
from edgepad_tools.packaging.tensors import input_shape

IRIS_MOBILENET = "edgepad-mobilenetv4"
PRUNED_MOBILENET = "edgepad-mobilenetv4-pruned"
# All three take pixels as they are: the batch norm after the first convolution scales them.
LOCATOR_INPUT = Input(128, 96, (0.0,), (1.0,))
INSPECTOR_INPUT = Input(80, 80, (0.0,), (1.0,))
CLASSIFIER_INPUT = Input(112, 112, (0.0,), (1.0,))
IMAGENET_INPUT = Input(224, 224, (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CLASSIFIER_CROP = Crop("iris", 1.25, 0, "linear", level=90.0)
LOCATOR_STRIDE = 16

_IMAGENET_MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
_FEATURES = 128
# Of 32. Many of the others only tell colours apart.
_STEM_FILTERS = 16
# Of 96 and of 192.
_PRUNED_FILTERS, _PRUNED_EXPANSION = 64, 128


class Trained(NamedTuple):
    network: Any
    # Inputs that it learnt from, to set its int8 ranges.
    ranges: list[Grey]
    head: Head | None = None


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    padding = side // 2 if side % 2 else 0
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class LocatorNetwork(nn.Module):
    """Plain convolutions, which int8 kernels run far faster than depthwise ones."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _convolution(1, 32, 4, 4),
            _convolution(32, 32, stride=2),
            _convolution(32, 32),
            _convolution(32, 64, stride=2),
            *(_convolution(64, 64) for _ in range(3)),
        )
        self.cells = nn.Conv2d(64, len(CELL_FIELDS), 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        cells = self.cells(self.layers(pixels))
        # Cells far from any iris are unconstrained, and would stretch the int8 scale.
        return (cells if self.training else cells.clamp(-2, 2)).permute(0, 2, 3, 1)


class InspectorNetwork(nn.Module):
    """It ends in a dense layer, not in pooling: where things are is what it is asked."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _convolution(1, 32, 4, 4),
            _convolution(32, 48, stride=2),
            _convolution(48, 48),
            _convolution(48, 64, stride=2),
            _convolution(64, 64),
            _convolution(64, 64, stride=2),
            nn.Conv2d(64, 128, 3, bias=False),
            nn.BatchNorm2d(128),
            nn.ReLU(inplace=True),
        )
        self.fields = nn.Conv2d(128, len(FIELD_UNITS), 1)
        nn.init.zeros_(self.fields.weight)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        maps = self.layers(pixels)
        # bfloat16 is too coarse for a radius.
        with torch.autocast(pixels.device.type, enabled=False):
            fields = self.fields(maps.float())
        return (fields if self.training else fields.clamp(-2, 2)).flatten(1)


class IrisMobileNet(nn.Module):
    """MobileNetV4-Conv-Small down to stride 16. Texture needs neither its depth nor its head."""

    def __init__(self, pretrained: bool, stem_filters: int = _STEM_FILTERS) -> None:
        super().__init__()
        whole = timm.create_model(_IMAGENET_MOBILENET, pretrained=pretrained, in_chans=1)
        _prune([(whole.conv_stem, whole.bn1)], whole.blocks[0][0].conv, stem_filters)
        self.stem = nn.Sequential(whole.conv_stem, whole.bn1)
        self.blocks = nn.Sequential(*whole.blocks[:2], *whole.blocks[2][:3])
        self.features = _convolution(96, _FEATURES, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        maps = self.features(self.blocks(self.stem(pixels)))
        return nn.functional.adaptive_avg_pool2d(maps, 1).flatten(1)


def pruned(whole: IrisMobileNet) -> IrisMobileNet:
    """A copy with less to compute, which must learn again: its first layer is new."""
    network = deepcopy(whole)
    first, second, *bottlenecks = network.blocks
    # One convolution sees the same pixels as the first two, which take a third of the time.
    network.stem, first[0] = _convolution(1, 32, 7, 4), nn.Identity()
    _prune([(second[0].conv, second[0].bn1)], second[1].conv, _PRUNED_FILTERS)
    for block in bottlenecks:
        inner = [(layer.conv, layer.bn) for layer in (block.pw_exp, block.dw_mid)]
        _prune(inner, block.pw_proj.conv, _PRUNED_EXPANSION)
    return network


@torch.no_grad()
def _prune(layers: Sequence[tuple[Any, Any]], reader: Any, count: int) -> None:
    """Keep the channels that move the output of `reader` the most.

    `layers` are convolutions with their norms; any after the first are depthwise.
    """
    layer, norm = layers[-1]
    gain = norm.weight.abs() / (norm.running_var + norm.eps).sqrt()
    strength = layer.weight.flatten(1).norm(dim=1) * gain
    strength *= reader.weight.transpose(0, 1).flatten(1).norm(dim=1)
    kept = strength.topk(count).indices.sort().values
    for layer, norm in layers:
        for values in (layer.weight, norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.data = values.data[kept]
        layer.out_channels = norm.num_features = count
        if layer.groups > 1:
            layer.in_channels = layer.groups = count
    reader.weight.data, reader.in_channels = reader.weight.data[:, kept], count


class HeadedClassifier(nn.Module):
    """A body that gives features, and the linear layers that `model.json` will hold."""

    def __init__(self, body: nn.Module, spec: Input, classes: int) -> None:
        super().__init__()
        features = body.eval()(torch.zeros(*input_shape(spec))).shape[1]
        self.body = body
        self.classes = nn.Linear(features, classes)
        self.view = nn.Linear(features, len(View._fields))


def create_network(architecture: str, spec: Input, outputs: int, pretrained: bool = False) -> Any:
    """With no `outputs`, the network ends in its features."""
    if architecture != IRIS_MOBILENET and not timm.is_model(architecture):
        raise ModelError(f"no architecture {architecture!r}; give {IRIS_MOBILENET} or a timm name")
    try:
        if architecture == IRIS_MOBILENET:
            return IrisMobileNet(pretrained)
        return timm.create_model(
            architecture, pretrained=pretrained, in_chans=len(spec.mean), num_classes=outputs
        )
    except Exception as error:  # The hub's client raises many types.
        if not pretrained:
            raise
        raise ModelError(
            f"cannot download ImageNet weights for {architecture} ({type(error).__name__}); "
            "connect to huggingface.co, or use --start scratch"
        ) from error


def load_classifier(folder: ModelFolder) -> Any:
    """The float network, which gives what the exported one does: features or logits."""
    spec = folder.spec
    if spec.provenance is None or spec.provenance.weights is None:
        raise ModelError(
            f"{folder.path} holds no float weights; use a folder that was trained, "
            "or imported from a checkpoint"
        )
    architecture, outputs = spec.provenance.architecture, 0 if spec.head else len(spec.classes)
    weights = load_file(folder.path / spec.provenance.weights)
    if architecture == IRIS_MOBILENET:
        network = IrisMobileNet(False, len(weights["stem.0.weight"]))
    elif architecture == PRUNED_MOBILENET:
        network = pruned(IrisMobileNet(False))
    else:
        network = create_network(architecture, spec.classifier.input, outputs)
    network.load_state_dict(weights)
    return network.eval()
