"""Defines the blocks of the UNets and the VAE. Each merges what weights it can as it loads them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import HEADS, LAYER_NORM_EPS, Ops, Params

BLOCK = "transformer_blocks.0"


def upsampler(w: Weights) -> Params:
    """Merges nearest upsampling and a 3x3 convolution into four 2x2 convolutions, for 4/9 of the work."""
    weight = w["conv.weight"]
    # There is one matrix for even outputs and one for odd.
    taps = weight.new_tensor([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]])
    merged = torch.einsum("pay,qbx,oiyx->pqoiab", taps, taps, weight).flatten(0, 2)
    return Params(w.keep(merged), w.keep(w["conv.bias"]))


class ResnetBlock:
    def __init__(self, w: Weights, eps: float = 1e-5, timed: bool = True, costly: bool = False) -> None:
        self.eps = eps
        self.norm1, self.norm2 = w.layer("norm1"), w.layer("norm2")
        self.conv1, self.conv2 = w.filters("conv1", costly), w.filters("conv2", costly)
        self.shortcut = w.linear("conv_shortcut") if len(self.norm1.bias) != len(self.norm2.bias) else None
        if timed:
            bias = w["time_emb_proj.bias"] + w["conv1.bias"]
            self.time = Params(w.keep(w["time_emb_proj.weight"]), w.keep(bias))

    def __call__(self, ops: Ops, x: Tensor, time: Tensor | None = None, skip: Tensor | None = None) -> Tensor:
        conv1 = self.conv1 if time is None else Params(self.conv1.weight, F.linear(time, *self.time))
        hidden = ops.norm_conv(x, self.norm1, self.eps, conv1, skip)
        residual = ops.linear(x, self.shortcut, skip) if self.shortcut else x
        return ops.norm_conv(hidden, self.norm2, self.eps, self.conv2, add=residual)


class TransformerInput:
    """The group norm and projection with which every transformer begins."""

    def __init__(self, w: Weights) -> None:
        self.norm, self.proj_in = w.layer("norm"), w.linear("proj_in")

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        return ops.group_norm_linear(x, self.norm, 1e-6, self.proj_in)


class TransformerOutput:
    """The end of every transformer: its feed-forward, residual and `proj_out`, in two matrix products."""

    def __init__(self, w: Weights, norm: str) -> None:
        block, out = w / BLOCK, w["proj_out.weight"].flatten(1)
        self.gated = block.after_norm(norm, block["ff.net.0.proj.weight"], block["ff.net.0.proj.bias"])
        self.merged = Params(
            w.keep(torch.cat([out @ block["ff.net.2.weight"], out], dim=1)),
            w.keep(out @ block["ff.net.2.bias"] + w["proj_out.bias"]),
        )

    def __call__(self, ops: Ops, hidden: Tensor, x: Tensor) -> Tensor:
        return ops.feed_forward(hidden, self.gated, self.merged, add=x)


def _stacked(attention: Weights, parts: str) -> Tensor:
    return torch.cat([attention[f"to_{part}.weight"] for part in parts])


class SelfAttention:
    def __init__(self, block: Weights) -> None:
        self.qkv = block.after_norm("norm1", _stacked(block / "attn1", "qkv"))
        self.out = block.linear("attn1.to_out.0")

    def __call__(self, ops: Ops, x: Tensor, constant: Tensor | float = 0.0) -> Tensor:
        q, k, v = ops.norm_linear(x, self.qkv).chunk(3, dim=-1)
        return ops.linear(ops.attention(q, k, v), Params(self.out.weight, self.out.bias + constant), add=x)


class MotionModule:
    """A temporal transformer, which mixes the frames at each pixel."""

    def __init__(self, module: Weights) -> None:
        w = module / "temporal_transformer"
        self.input, self.output, self.attentions = TransformerInput(w), TransformerOutput(w, "ff_norm"), []
        for i in range(2):
            attention = w / BLOCK / f"attention_blocks.{i}"
            qkv = _stacked(attention, "qkv")
            positions = attention["pos_encoder.pe"][0] @ qkv.T  # This becomes a bias for each frame.
            projection = (w / BLOCK).after_norm(f"norms.{i}", qkv, positions)
            self.attentions.append((projection, attention.linear("to_out.0")))

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        hidden = self.input(ops, x)
        for qkv, out in self.attentions:
            hidden = ops.linear(ops.temporal_attention(hidden, qkv), out, add=hidden)
        return self.output(ops, hidden, x)


class ReferenceTransformer:
    """Computes the portrait's features. Its context is zero, so its cross-attention is only a bias."""

    def __init__(self, w: Weights, last: bool) -> None:
        block = w / BLOCK
        self.input = TransformerInput(w)
        self.attention, self.norm = SelfAttention(block), block.layer("norm2")
        # Nothing uses the last transformer's output, so the layers after its bank are not loaded.
        self.rest = None if last else (w.keep(block["attn2.to_out.0.bias"]), TransformerOutput(w, "norm3"))

    def __call__(self, ops: Ops, x: Tensor, banks: list[Tensor]) -> Tensor:
        hidden = self.attention(ops, self.input(ops, x))
        banks.append(F.layer_norm(hidden, hidden.shape[-1:], *self.norm, LAYER_NORM_EPS))
        if self.rest is None:
            return x
        bias, output = self.rest
        return output(ops, hidden + bias, x)


class AttentionCache(NamedTuple):
    """What one `Transformer` needs for a whole video, with the attention weights applied."""

    bank: Tensor  # These are the portrait's keys and values, [1, h, w, 2 * channels].
    bank_bias: Tensor
    audio_bias: Tensor
    audio_weight: Tensor


class Transformer:
    """Attends to the frame itself, to the portrait and to the audio."""

    def __init__(self, w: Weights) -> None:
        block = w / BLOCK
        self.input, self.output = TransformerInput(w), TransformerOutput(w, "norm3")
        self.attention = SelfAttention(block)
        self.bank_q = block.after_norm("norm1_5", block["attn1_5.to_q.weight"])
        self.bank_kv = w.keep(_stacked(block / "attn1_5", "kv"))
        self.bank_out = block.linear("attn1_5.to_out.0")

        # With so few audio tokens it is cheaper to project their keys and values than every pixel.
        self.audio_kv = w.keep(_stacked(block / "attn2", "kv"))
        query = block["attn2.to_q.weight"]
        query_weight, query_bias = block.after_norm("norm2", query * (len(query) // HEADS) ** -0.5)
        out, self.audio_bias = block.linear("attn2.to_out.0")
        # The last columns hold the queries' bias, and keep rows aligned.
        query_map = torch.cat([query_weight, query_bias[:, None].expand(-1, 16)], 1)
        self.audio_maps = torch.cat([query_map, F.pad(out.T, (0, 16))]).unflatten(0, (2 * HEADS, -1))

    def cache_reference(self, bank: Tensor, reference_weight: float, audio_weight: float) -> AttentionCache:
        keys, values = F.linear(bank, self.bank_kv).chunk(2, dim=-1)
        return AttentionCache(
            torch.cat([keys, values * reference_weight], dim=-1),
            self.bank_out.bias * reference_weight,
            self.audio_bias * audio_weight,
            bank.new_full((), audio_weight),
        )

    def __call__(self, ops: Ops, x: Tensor, cache: AttentionCache, tokens: Tensor | None) -> Tensor:
        """Takes the audio's `tokens` [frames, 5, 768], or None to attend to neither audio nor portrait."""
        hidden = self.input(ops, x)
        if tokens is None:  # Attention to zeros leaves only its output's bias.
            return self.output(ops, self.attention(ops, hidden, cache.bank_bias + cache.audio_bias), x)
        hidden = self.attention(ops, hidden)
        keys, values = cache.bank.chunk(2, dim=-1)
        mixed = ops.attention(ops.norm_linear(hidden, self.bank_q), keys, values)
        hidden = ops.linear(mixed, Params(self.bank_out.weight, cache.bank_bias), add=hidden)
        return self.output(ops, self._attend_to_audio(ops, hidden, cache, tokens), x)

    def _attend_to_audio(self, ops: Ops, x: Tensor, cache: AttentionCache, tokens: Tensor) -> Tensor:
        width = x.shape[-1]
        heads = F.linear(tokens.flatten(0, 1), self.audio_kv).unflatten(1, (2 * HEADS, -1)).transpose(0, 1)
        keys, values = (heads @ self.audio_maps).unflatten(1, tokens.shape[:2]).chunk(2)
        # Each head's attention sums to one, so it can carry its share of the bias.
        values = torch.addcmul(cache.audio_bias / HEADS, values[..., :width], cache.audio_weight)
        return ops.token_attention(x, keys[..., :width], keys[..., width], values)
