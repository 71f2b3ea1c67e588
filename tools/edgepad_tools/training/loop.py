"""The one training loop, shared by every network and the compared methods."""

import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from tqdm import tqdm

from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad.workers import can_fork

# The arrays of one step. Given the same step it must give the same batch, for resuming.
Batches = Callable[[int], Sequence[NDArray[Any] | torch.Tensor]]
# Called with the network and each array of the batch as a tensor.
Loss = Callable[..., torch.Tensor]

_CHECKPOINT_SECONDS = 60
_AVERAGE_EVERY = 8
_AVERAGED_SHARE = 0.1


def training_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def one_cycle(progress: float) -> float:
    return min(progress / 0.05 + 0.02, 0.5 + 0.5 * math.cos(math.pi * progress))


def fit(
    network: torch.nn.Module,
    batches: Batches,
    loss: Loss,
    optimizer: torch.optim.Optimizer,
    steps: int,
    *,
    schedule: Callable[[float], float] = lambda _: 1.0,
    stop: int | None = None,
    is_finished: Callable[[int], bool] = lambda _: False,
    averaged: torch.nn.Module | None = None,
    cpu_seconds: float = math.inf,
    workers: int = 0,
    checkpoint: Path | None = None,
    also_saved: Any = None,
    name: str = "training",
) -> int:
    """Train for `steps` or `cpu_seconds`, whichever ends first, and return the steps done.

    `schedule` maps progress, 0 to 1, to a factor on the learning rate. The network is left on
    the CPU, ready to evaluate. Training resumes from `checkpoint` if that file exists, with the
    time spent and the `state_dict` of `also_saved`. It pauses at step `stop`, and ends if
    `is_finished` says so of the steps done. `averaged`, a twin of the network, follows its mean
    over late steps.
    """
    device = training_device()
    network.to(device, memory_format=torch.channels_last).train()
    rates = [group.setdefault("initial_lr", group["lr"]) for group in optimizer.param_groups]
    parts = {"network": network, "optimizer": optimizer}
    parts |= {"averaged": averaged.to(device)} if averaged else {}
    parts |= {"also": also_saved} if also_saved else {}
    (done, spent), stop = _resume(checkpoint, parts), steps if stop is None else stop
    started, saved = time.process_time() - spent, time.monotonic()
    bar = tqdm(desc=name, total=steps, initial=done, disable=None, unit="step")
    with bar, _depthwise_in_float32(network):
        for batch in prefetch(batches, range(done, stop), workers):
            progress = max(done / steps, (time.process_time() - started) / cpu_seconds)
            if is_finished(done) or progress >= 1:
                break
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(progress)
            with fast_precision(device):
                value = loss(network, *(tensor.to(device) for tensor in batch))
            if not value.isfinite():
                raise EdgepadError(f"{name} diverged at step {done}; try another --seed")
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
            done += 1
            if averaged and (done % _AVERAGE_EVERY == 0 or done == steps):
                _follow(averaged, network, min(_AVERAGE_EVERY / (_AVERAGED_SHARE * done), 1))
            bar.set_postfix(loss=value.item(), refresh=False)
            bar.update()
            if checkpoint and time.monotonic() > saved + _CHECKPOINT_SECONDS:
                _save(checkpoint, done, time.process_time() - started, parts)
                saved = time.monotonic()
    if checkpoint:
        _save(checkpoint, done, time.process_time() - started, parts)
    network.to("cpu", memory_format=torch.contiguous_format).eval()
    return done


class _Steps(torch.utils.data.Dataset):
    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    def __getitem__(self, step: int) -> list[torch.Tensor]:
        return [torch.as_tensor(array) for array in self._batches(step)]


def prefetch(batches: Batches, steps: range, workers: int) -> Iterator[list[torch.Tensor]]:
    """Workers are forked, so that they share the frames and need nothing pickled."""
    workers *= can_fork(())
    yield from torch.utils.data.DataLoader(
        _Steps(batches),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    )


@contextmanager
def _depthwise_in_float32(network: torch.nn.Module) -> Iterator[None]:
    """On a CPU, the gradient of a depthwise convolution is 20 times slower in bfloat16."""

    def forward(layer: torch.nn.Conv2d, maps: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return type(layer).forward(layer, maps.float()).to(maps.dtype)

    layers = [m for m in network.modules() if isinstance(m, torch.nn.Conv2d) and m.groups > 1]
    for layer in layers:
        layer.forward = partial(forward, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def fast_precision(device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=_has_fast_bfloat16(device))


def _has_fast_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@torch.no_grad()
def _follow(averaged: torch.nn.Module, network: torch.nn.Module, share: float) -> None:
    pairs = zip(averaged.state_dict().values(), network.state_dict().values(), strict=True)
    for mean, latest in pairs:
        mean.copy_(mean.lerp(latest, share) if mean.is_floating_point() else latest)


def _resume(path: Path | None, parts: dict[str, Any]) -> tuple[int, float]:
    if path is None or not path.exists():
        return 0, 0.0
    state = torch.load(path, map_location="cpu", weights_only=True)
    for name, part in parts.items():
        part.load_state_dict(state[name])
    return state["step"], state["seconds"]


def _save(path: Path, step: int, seconds: float, parts: dict[str, Any]) -> None:
    content = io.BytesIO()
    states = {name: part.state_dict() for name, part in parts.items()}
    torch.save({"step": step, "seconds": seconds} | states, content)
    write_atomically(path, content.getvalue())
