"""Holds the training loop and the lip loss that the teacher and both lip models share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.lips.data.ground_truth import CLOSURE, CONTROLS
from training.muon import Muon

CONTROL_LOSS_WEIGHTS = (4, 2.5, 0.4, 0.4, 0.2, 1)
CLOSURE_LOSS_WEIGHT = 1.5
WARM_UP = 0.05  # The learning rate rises over this share of the updates.
RECENT_UPDATES = 50  # The reported loss is averaged over about this many updates.


def use_gpu_if_present() -> None:
    """Sets the default device, and seeds the random numbers."""
    torch.set_default_device("cuda:0" if torch.cuda.is_available() else "cpu")
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would compile again for the length of every clip.
    torch.set_float32_matmul_precision("high")
    torch.manual_seed(0)


def on_gpu() -> bool:
    return torch.get_default_device().type == "cuda"


def adamw(
    parameters: Sequence[nn.Parameter], learning_rate: Tensor, weight_decay: float
) -> torch.optim.AdamW:
    """Returns AdamW, with weight decay only on the matrices."""
    groups: list[dict[str, Any]] = [
        {"params": [each for each in parameters if each.ndim == 2], "weight_decay": weight_decay},
        {"params": [each for each in parameters if each.ndim != 2], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, learning_rate, (0.9, 0.98), fused=True, capturable=on_gpu())


def fit(
    rates: dict[nn.Parameter, float],
    loss: Callable[[], Tensor],
    updates: int,
    weight_decay: float,
    make_optimizer: Callable[[list[nn.Parameter], Tensor, float], torch.optim.AdamW | Muon] = adamw,
) -> float:
    """Minimises `loss`, which draws its own batch, and returns its mean over the last updates.

    `rates` gives each weight its highest learning rate.
    """
    recent, current_rates = torch.zeros(()), {peak: torch.zeros(()) for peak in rates.values()}
    optimizers = [
        make_optimizer([weight for weight in rates if rates[weight] == peak], rate, weight_decay)
        for peak, rate in current_rates.items()
    ]

    def step() -> None:
        for weight in rates:
            weight.grad = None
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(list(rates), 1)
        for optimizer in optimizers:
            optimizer.step()
        recent.lerp_(value.detach(), 1 / RECENT_UPDATES)

    run = capture_cuda_graph(step) if on_gpu() else step
    for done in range(updates):
        share = min(done / updates / WARM_UP, (1 + math.cos(math.pi * done / updates)) / 2)
        for peak, rate in current_rates.items():
            rate.fill_(peak * share)
        run()
    return float(recent)


def capture_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Records the step as one CUDA graph, since networks this small spend most of it launching kernels."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(2):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Compiles the function on a GPU, to fuse small operations.

    Tensors that a compiled function creates do not get the default device.
    """
    return torch.compile(function, dynamic=False) if on_gpu() else function


def half_precision(inputs: Tensor) -> torch.autocast:
    return torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False)


def lip_loss(
    output: Tensor,
    labels: Tensor,
    mean_error_discount: float,
    weight: Tensor | float = 1,
    closure_weight: float = 1,
    change_weight: float = 0.5,
) -> Tensor:
    """Returns the loss of [batch, steps, CONTROLS + 1], with each control in units of its spread.

    NaN labels do not count. The share `mean_error_discount` of each crop's mean error is ignored, because
    audio cannot tell how a speaker habitually holds their lips.
    """
    weights, labels = labels.isfinite() * weight, labels.nan_to_num()
    error, known = (output - labels)[..., :CONTROLS], weights[..., :CONTROLS]
    error = error - mean_error_discount * (error * known).sum(1, keepdim=True) / (
        known.sum(1, keepdim=True) + 1
    )
    change = (error[:, 2:] - error[:, :-2]).square() * known[:, 2:] * known[:, :-2]
    errors = (error.square() * known).mean((0, 1)) + change_weight * change.mean((0, 1))
    target, logit = labels[..., CLOSURE], output[..., CLOSURE]
    closure = closure_weight * target * F.softplus(-logit) + (1 - target) * F.softplus(logit)
    fit = torch.stack([error * importance for error, importance in zip(errors, CONTROL_LOSS_WEIGHTS)]).sum()
    return fit + CLOSURE_LOSS_WEIGHT * (closure * weights[..., CLOSURE]).mean()


def viseme_loss(logits: Tensor, probabilities: Tensor) -> Tensor:
    """Returns the cross entropy of [batch, steps, visemes]. Steps whose labels are NaN do not count."""
    return -(logits.log_softmax(2) * probabilities.nan_to_num()).sum(2).mean()
