"""The classifiers of TL-PAD and D-NetPAD, run as edgepad's own networks are, to time beside it."""

from collections.abc import Callable

import timm
import torch

from edgepad.backends import Runtime
from edgepad_tools.packaging import convert


def rival(architecture: str, quantize: bool) -> Callable[[], object]:
    """Pre-processed, with uint8 activations, one thread, and buffers that are bound once."""
    torch.manual_seed(0)
    shape = 1, 3, 224, 224
    network = timm.create_model(architecture, num_classes=2)
    # Weights do not change the time, but untrained batch norms would shrink every value to zero.
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn(2, *shape[1:])], network)
    content, example = convert.to_onnx(network, shape), torch.randn(*shape).numpy()
    session = Runtime().open(convert.quantize_onnx(content, [example]) if quantize else content)
    session.input[:] = example
    return session.run
