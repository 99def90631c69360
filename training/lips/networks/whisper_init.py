"""Gives the listener network Whisper's weights to start from, as nearly as its shape allows."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from training.lips.networks import whisper
from training.lips.networks.streaming import BIAS_SCALE, NEURONS, REACH, Layer, ListenerNetwork

MODEL, LAYERS = "openai/whisper-base", 3
RIDGE = 0.1  # of a neuron's variance


@torch.no_grad()
def start_from(original: whisper.WhisperStart, samples: Tensor) -> ListenerNetwork:
    """`samples` [batch, WINDOW_STEPS * HOP] are of typical speech."""
    network, positions = ListenerNetwork(), original.positions(WINDOW_STEPS)
    for linear, conv in ((network.conv1, original.conv1), (network.conv2, original.conv2)):
        linear.load_state_dict(conv.state_dict() | {"weight": conv.weight.mT.flatten(1)})
    _set(network.timbre, torch.zeros(()), positions.mean(0))

    # The same speech goes through Whisper with its positions, and with only their mean.
    embedded = original.embed(samples)
    placed, unplaced = embedded + positions, embedded + positions.mean(0)
    distance = torch.arange(WINDOW_STEPS) - torch.arange(WINDOW_STEPS)[:, None]
    for ours, theirs in zip(network.layers, original.layers):
        assert isinstance(ours, Layer) and isinstance(theirs, whisper.Layer)
        # A bias for each distance, from -REACH to REACH, stands in for what the positions did to attention.
        lost = _logits(theirs, placed) - _logits(theirs, unplaced)
        biases = torch.stack([lost.diagonal(at, 1, 2).mean(1) for at in range(-REACH, REACH + 1)], 1)
        biases -= biases.amax(1, keepdim=True)  # those that count stay near 0, where 16 bits are exact
        bias = biases[:, (distance + REACH).clamp(0, 2 * REACH)].masked_fill(distance.abs() > REACH, -1e4)
        _copy_attention(ours, theirs, biases)
        _copy_neurons(ours, theirs, theirs.neurons(theirs.attend(unplaced, bias)).flatten(0, 1))
        placed, unplaced = theirs(placed), theirs(unplaced, bias)
    return network


def _set(layer: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    layer.weight.copy_(weight)
    layer.bias.copy_(bias)


def _logits(layer: whisper.Layer, x: Tensor) -> Tensor:
    queries, keys, _ = layer.project(x)
    return (queries @ keys.mT).mean(0) / whisper.HEAD_WIDTH**0.5


def _copy_attention(ours: Layer, theirs: whisper.Layer, biases: Tensor) -> None:
    q, k, v, out = cast(Iterable[nn.Linear], theirs.self_attn.values())
    for own, other in ((ours.attention_norm, theirs.self_attn_layer_norm), (ours.query, q), (ours.out, out)):
        own.load_state_dict(other.state_dict())
    _set(ours.key_value, torch.cat([k.weight, v.weight]), torch.cat([torch.zeros_like(v.bias), v.bias]))
    for mode, ahead in enumerate(ours.look_ahead):
        ours.distances[mode] = biases[:, ahead : ahead + REACH + 1] / BIAS_SCALE


def _copy_neurons(ours: Layer, theirs: whisper.Layer, activity: Tensor) -> None:
    """Keeps the neurons that change the output most, and has them stand in for the rest by least squares."""
    kept = (activity.std(0) * theirs.fc2.weight.norm(dim=0)).topk(NEURONS).indices
    ours.norm.load_state_dict(theirs.final_layer_norm.state_dict())
    _set(ours.up, theirs.fc1.weight[kept], theirs.fc1.bias[kept])
    weight, mean = theirs.fc2.weight[:, kept], activity[:, kept].mean(0)
    missing, x = theirs.fc2(activity) - activity[:, kept] @ weight.T, activity[:, kept] - mean
    covariance = x.T @ x
    ridge = RIDGE * covariance.diagonal().mean() * torch.eye(NEURONS)
    extra = torch.linalg.solve((covariance + ridge).cpu(), (x.T @ missing).cpu()).T.to(weight)
    _set(ours.down, weight + extra, missing.mean(0) - extra @ mean)
