"""Loads a torch checkpoint into a timm network, without running any pickled code."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
import torch

from edgepad.errors import EdgepadError
from edgepad_tools.packaging.convention import Shape

# What D-NetPAD and the LivDet-Iris baselines train. Any other needs --architecture.
PUBLISHED = ("densenet121", "resnet101", "vit_base_patch16_224", "densenet161")

_WRAPPERS = ("state_dict", "model_state_dict", "model")
# DataParallel's prefix, then torchvision's names for a ViT. Its other networks match timm's.
_RENAMES = {
    r"^module\.": "",
    r"^class_token$": "cls_token",
    r"^conv_proj\.": "patch_embed.proj.",
    r"^encoder\.pos_embedding$": "pos_embed",
    r"^encoder\.ln\.": "norm.",
    r"^encoder\.layers\.encoder_layer_": "blocks.",
    r"\.ln_(\d)\.": r".norm\1.",
    r"\.self_attention\.in_proj_": ".attn.qkv.",
    r"\.self_attention\.out_proj\.": ".attn.proj.",
    r"\.mlp\.0\.": ".mlp.fc1.",
    r"\.mlp\.3\.": ".mlp.fc2.",
    r"^heads\.(head\.|0\.)?": "head.",
}


def load_checkpoint(
    path: Path, architecture: str | None, height: int, width: int
) -> tuple[str, Shape, torch.nn.Module]:
    """The architecture's name, the shape of its input, and the network."""
    if architecture and not timm.is_model(architecture):
        raise EdgepadError(f"timm has no model {architecture!r}; see timm.list_models()")
    state = _read_state(path)
    faults = []
    for name in [architecture] if architecture else PUBLISHED:
        with torch.device("meta"):
            layers = timm.create_model(name).pretrained_cfg
        first, last = (state.get(f"{layers[key]}.weight") for key in ("first_conv", "classifier"))
        if first is None or last is None or first.ndim != 4:
            continue
        network = timm.create_model(name, in_chans=first.shape[1], num_classes=len(last))
        try:
            network.load_state_dict(state)
        except RuntimeError as error:
            faults.append(f" (as {name}: {str(error).splitlines()[1].strip()[:200]})")
        else:
            return name, _tried(network.eval(), (first.shape[1], height, width)), network
    raise EdgepadError(
        f"{path} does not hold the weights of {architecture or ', '.join(PUBLISHED)}"
        f"{''.join(faults[:1])}; name its timm model with --architecture, or export it to ONNX"
    )


def _tried(network: torch.nn.Module, shape: Shape) -> Shape:
    try:
        with torch.no_grad():
            network(torch.zeros(1, *shape))
    except (AssertionError, RuntimeError) as error:
        raise EdgepadError(f"the network cannot take that size ({error}); give --size") from error
    return shape


def _read_state(path: Path) -> dict[str, torch.Tensor]:
    try:
        # Reads safetensors too, which torch knows by the suffix.
        content: Any = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise EdgepadError(
            f"{path} is not a checkpoint of plain tensors, and edgepad runs no pickled code; "
            "save it with torch.save(model.state_dict(), FILE)"
        ) from None
    except Exception as error:  # torch raises many types on damaged files.
        cause = str(error).partition("\n")[0][:120]
        raise EdgepadError(f"cannot read {path} ({cause}); copy it again") from error
    if isinstance(content, Mapping):
        content = next((content[key] for key in _WRAPPERS if key in content), content)
    if not isinstance(content, Mapping) or not all(map(torch.is_tensor, content.values())):
        raise EdgepadError(f"{path} holds no state dict; save model.state_dict() in it")
    return {_timm_name(str(name)): tensor for name, tensor in content.items()}


def _timm_name(name: str) -> str:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
