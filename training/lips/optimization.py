"""The optimiser's loop, and the loss on the lips that all the speech models share."""

import math
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.lips.data.ground_truth import CONTROLS, SHUT

IMPORTANCE = (4, 1.2, 0.4, 0.4, 0.2, 1)  # of each control
SHUT_IMPORTANCE = 1.5
WARM_UP = 0.05  # of the updates
RECENT_UPDATES = 50  # over which the loss is averaged


def on_gpu() -> bool:
    return torch.get_default_device().type == "cuda"


def fit(rates: dict[nn.Parameter, float], loss: Callable[[], Tensor], updates: int, decay: float) -> float:
    """Minimises `loss`, which draws its own batch, and returns its mean over the last updates.

    `rates` gives each weight its highest learning rate.
    """
    recent, alike = torch.zeros(()), defaultdict(list)
    for weight, rate in rates.items():
        alike[rate, decay if weight.ndim == 2 else 0].append(weight)
    groups = [
        {"params": group, "lr": torch.zeros(()), "weight_decay": key[1]} for key, group in alike.items()
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True, capturable=on_gpu())

    def step() -> None:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(list(rates), 1)
        optimiser.step()
        recent.lerp_(value.detach(), 1 / RECENT_UPDATES)

    run = captured(step) if on_gpu() else step
    for done in range(updates):
        share = min(done / updates / WARM_UP, (1 + math.cos(math.pi * done / updates)) / 2)
        for (rate, _), group in zip(alike, optimiser.param_groups):
            group["lr"].fill_(rate * share)
        run()
    return float(recent)


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """As one CUDA graph, because networks this small spend most of a step launching kernels."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(2):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """With its small operations fused, on a GPU. What it creates does not get the default device."""
    return torch.compile(function, dynamic=False) if on_gpu() else function


def half_precision(inputs: Tensor) -> torch.autocast:
    return torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False)


def lip_loss(
    output: Tensor,
    labels: Tensor,
    habit: float,
    weight: Tensor | float = 1,
    shut_weight: float = 1,
    change_weight: float = 0.5,
) -> Tensor:
    """For [batch, steps, CONTROLS + 1], in units of each control's spread. NaN labels do not count.

    A share `habit` of each crop's mean error is forgiven: sound cannot tell how a speaker holds their lips.
    """
    weights, labels = labels.isfinite() * weight, labels.nan_to_num()
    error, known = (output - labels)[..., :CONTROLS], weights[..., :CONTROLS]
    error = error - habit * (error * known).sum(1, keepdim=True) / (known.sum(1, keepdim=True) + 1)
    change = (error[:, 2:] - error[:, :-2]).square() * known[:, 2:] * known[:, :-2]
    errors = (error.square() * known).mean((0, 1)) + change_weight * change.mean((0, 1))
    wanted, logit = labels[..., SHUT], output[..., SHUT]
    shut = shut_weight * wanted * F.softplus(-logit) + (1 - wanted) * F.softplus(logit)
    fit = torch.stack([error * importance for error, importance in zip(errors, IMPORTANCE)]).sum()
    return fit + SHUT_IMPORTANCE * (shut * weights[..., SHUT]).mean()
