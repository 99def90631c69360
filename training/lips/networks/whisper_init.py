"""Initializes the streaming lip network from Whisper's weights, as closely as its shape allows."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from training.lips.networks import whisper
from training.lips.networks.streaming import (
    ATTENTION_STEPS,
    BIAS_SCALE,
    LOOKAHEAD_STEPS,
    MLP_WIDTH,
    StreamingLayer,
    StreamingLipNetwork,
)

MODEL = "openai/whisper-base"
LAYERS = len(LOOKAHEAD_STEPS)
RIDGE = 0.1  # The regression's penalty is this share of a neuron's variance.


@torch.no_grad()
def initialize_from_whisper(original: whisper.WhisperEncoder, samples: Tensor) -> StreamingLipNetwork:
    """Returns a new network, calibrated on `samples` [batch, WINDOW_STEPS * HOP] of typical speech."""
    network, positions = StreamingLipNetwork(), original.positions(WINDOW_STEPS)
    for linear, conv in ((network.conv1, original.conv1), (network.conv2, original.conv2)):
        linear.load_state_dict(conv.state_dict() | {"weight": conv.weight.mT.flatten(1)})
    _set(network.timbre, torch.zeros(()), positions.mean(0))

    # The same speech goes through Whisper with its positions, and with only their mean.
    embedded = original.embed(samples)
    with_positions, without_positions = embedded + positions, embedded + positions.mean(0)
    distance = torch.arange(WINDOW_STEPS) - torch.arange(WINDOW_STEPS)[:, None]
    for layer, source in zip(network.layers, original.layers):
        assert isinstance(layer, StreamingLayer) and isinstance(source, whisper.WhisperLayer)
        # A bias for each distance, up to ATTENTION_STEPS either way, replaces the effect of the positions.
        lost = _logits(source, with_positions) - _logits(source, without_positions)
        biases = torch.stack(
            [lost.diagonal(at, 1, 2).mean(1) for at in range(-ATTENTION_STEPS, ATTENTION_STEPS + 1)], 1
        )
        # The biases that matter stay near 0, where 16 bits are precise.
        biases -= biases.amax(1, keepdim=True)
        bias = biases[:, (distance + ATTENTION_STEPS).clamp(0, 2 * ATTENTION_STEPS)].masked_fill(
            distance.abs() > ATTENTION_STEPS, -1e4
        )
        _copy_attention(layer, source, biases)
        _prune_mlp(
            layer, source, source.mlp_activations(source.attend(without_positions, bias)).flatten(0, 1)
        )
        with_positions, without_positions = source(with_positions), source(without_positions, bias)
    return network


def _set(layer: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    layer.weight.copy_(weight)
    layer.bias.copy_(bias)


def _logits(layer: whisper.WhisperLayer, x: Tensor) -> Tensor:
    queries, keys, _ = layer.project(x)
    return (queries @ keys.mT).mean(0) / whisper.HEAD_WIDTH**0.5


def _copy_attention(layer: StreamingLayer, source: whisper.WhisperLayer, biases: Tensor) -> None:
    q, k, v, out = cast(Iterable[nn.Linear], source.self_attn.values())
    for copy, other in (
        (layer.attention_norm, source.self_attn_layer_norm),
        (layer.query, q),
        (layer.out, out),
    ):
        copy.load_state_dict(other.state_dict())
    _set(layer.key_value, torch.cat([k.weight, v.weight]), torch.cat([torch.zeros_like(v.bias), v.bias]))
    for mode, ahead in enumerate(layer.lookahead):
        layer.distances[mode] = biases[:, ahead : ahead + ATTENTION_STEPS + 1] / BIAS_SCALE


def _prune_mlp(layer: StreamingLayer, source: whisper.WhisperLayer, activations: Tensor) -> None:
    """Keeps the neurons that change the output most, and has them stand in for the rest by least squares."""
    kept = (activations.std(0) * source.fc2.weight.norm(dim=0)).topk(MLP_WIDTH).indices
    layer.norm.load_state_dict(source.final_layer_norm.state_dict())
    _set(layer.up, source.fc1.weight[kept], source.fc1.bias[kept])
    weight, mean = source.fc2.weight[:, kept], activations[:, kept].mean(0)
    missing, x = source.fc2(activations) - activations[:, kept] @ weight.T, activations[:, kept] - mean
    covariance = x.T @ x
    ridge = RIDGE * covariance.diagonal().mean() * torch.eye(MLP_WIDTH)
    extra = torch.linalg.solve((covariance + ridge).cpu(), (x.T @ missing).cpu()).T.to(weight)
    _set(layer.down, weight + extra, missing.mean(0) - extra @ mean)
