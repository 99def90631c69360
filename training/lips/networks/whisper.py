"""Implements the first layers of Whisper's encoder, for audio of any length."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.lips.networks.spectrum import BANDS, Spectrum, split_frames
from training.lips.optimization import half_precision

HEAD_WIDTH = 64


def download(model: str, layers: int) -> dict[str, Tensor]:
    """Returns the weights of the encoder's convolutions and of its first `layers` layers."""
    from transformers import WhisperModel

    state = WhisperModel.from_pretrained(model, encoder_layers=layers, decoder_layers=0).encoder.state_dict()
    return {key: weight for key, weight in state.items() if key.startswith(("conv", "layers"))}


class WhisperLayer(nn.Module):
    """Implements one encoder layer, with its weights named as in the checkpoint."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn = nn.ModuleDict(
            {f"{name}_proj": nn.Linear(width, width, bias=name != "k") for name in ("q", "k", "v", "out")}
        )
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def project(self, x: Tensor) -> list[Tensor]:
        """Returns the queries, keys and values, each [batch, heads, steps, HEAD_WIDTH]."""
        y = self.self_attn_layer_norm(x)
        return [self.self_attn[f"{n}_proj"](y).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2) for n in "qkv"]

    def attend(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        queries, keys, values = self.project(x)
        attended = F.scaled_dot_product_attention(queries, keys, values, bias)
        return x + self.self_attn["out_proj"](attended.transpose(1, 2).flatten(2))

    def mlp_activations(self, x: Tensor) -> Tensor:
        return F.gelu(self.fc1(self.final_layer_norm(x)))

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        x = self.attend(x, bias)
        return x + self.fc2(self.mlp_activations(x))


class WhisperEncoder(nn.Module):
    """Runs the first layers of Whisper's encoder, whose weights are frozen."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.spectrum = Spectrum()
        self.conv1 = nn.Conv1d(BANDS, self.width, 3, padding=1)
        self.conv2 = nn.Conv1d(self.width, self.width, 3, 2, padding=1)
        self.layers = nn.ModuleList(WhisperLayer(self.width) for _ in range(layers))
        self.requires_grad_(False)

    @classmethod
    def from_state(cls, state: dict[str, Tensor]) -> "WhisperEncoder":
        whisper = cls(len(state["conv1.bias"]), sum(key.endswith("fc1.bias") for key in state))
        whisper.load_state_dict(state)
        return whisper

    def positions(self, steps: int) -> Tensor:
        angles = torch.arange(steps)[:, None] * 1e-4 ** torch.linspace(0, 1, self.width // 2)
        return torch.cat([angles.sin(), angles.cos()], 1)

    def precision(self, samples: Tensor) -> AbstractContextManager:
        """Selects half precision in training, which is quicker, and full precision for export."""
        return half_precision(samples) if self.training else nullcontext()

    def embed(self, samples: Tensor) -> Tensor:
        spectra = self.spectrum(split_frames(samples))
        with self.precision(samples):
            return F.gelu(self.conv2(F.gelu(self.conv1(spectra.mT)))).mT.float()

    def forward(self, samples: Tensor) -> list[Tensor]:
        """Maps samples [batch, steps * HOP] at unit level to each layer's features [batch, steps, width]."""
        x = self.embed(samples)
        x = x + self.positions(x.shape[1])
        with self.precision(samples):
            return [F.layer_norm(x := layer(x), (self.width,)) for layer in self.layers]
