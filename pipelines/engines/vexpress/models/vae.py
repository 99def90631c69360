"""Defines Stable Diffusion's VAE."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines.vexpress.models.blocks import ResnetBlock, upsampler
from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops, Params

SCALE = 0.18215  # Stable Diffusion scales latents by this.
EPS = 1e-6
LEVELS = 4
# This maps the names in the published file to those that diffusers saves today.
KEY_RENAMES = {".query.": ".to_q.", ".key.": ".to_k.", ".value.": ".to_v.", ".proj_attn.": ".to_out.0."}


class Vae:
    def __init__(self, folder: Path, device: str, dtype: torch.dtype, ops: Ops) -> None:
        path = folder / "diffusion_pytorch_model.safetensors"
        w = Weights.read([path], device, dtype, ops).renamed(KEY_RENAMES)
        self.ops, self.encoder, self.decoder = ops, VaeEncoder(w / "encoder"), VaeDecoder(w / "decoder")
        self.quant, self.post_quant = w.linear("quant_conv"), w.linear("post_quant_conv")

    def encode(self, image: Image) -> Tensor:
        """Returns the mean latent [1, h / 8, w / 8, 4]."""
        pixels = (torch.from_numpy(image)[None] / 127.5 - 1).to(self.quant.bias)
        return F.linear(self.encoder(self.ops, pixels), *self.quant)[..., :4] * SCALE

    def decode(self, latents: Tensor) -> Tensor:
        """Returns uint8 frames [n, 8 h, 8 w, 3]."""
        x = self.decoder(self.ops, F.linear((latents / SCALE).to(self.quant.bias), *self.post_quant))
        return ((x.float() / 2 + 0.5).clamp(0, 1) * 255).to(torch.uint8)


class VaeHalf:
    """The layers that both the encoder and the decoder have."""

    def __init__(self, w: Weights, blocks: str, depth: int) -> None:
        self.conv_in, self.conv_out = w.layer("conv_in"), w.layer("conv_out")
        self.levels = [_resnets(w / f"{blocks}.{level}", depth) for level in range(LEVELS)]
        self.before, self.after = _resnets(w / "mid_block", 2)
        attention = w / "mid_block.attentions.0"
        self.norm, self.out = attention.layer("group_norm"), attention.linear("to_out.0")
        self.qkv = Params(*map(torch.cat, zip(*(attention.linear(f"to_{part}") for part in "qkv"))))
        self.norm_out = w.layer("conv_norm_out")

    def middle(self, ops: Ops, x: Tensor) -> Tensor:
        x = self.before(ops, x)
        q, k, v = ops.group_norm_linear(x, self.norm, EPS, self.qkv).chunk(3, dim=-1)
        return self.after(ops, ops.linear(ops.attention(q, k, v, heads=1), self.out, add=x))

    def end(self, ops: Ops, x: Tensor) -> Tensor:
        return ops.conv(ops.group_norm(x, self.norm_out, EPS, True), self.conv_out)


class VaeEncoder(VaeHalf):
    def __init__(self, w: Weights) -> None:
        super().__init__(w, "down_blocks", 2)
        self.downsamplers = [w.layer(f"down_blocks.{i}.downsamplers.0.conv") for i in range(LEVELS - 1)]

    def __call__(self, ops: Ops, pixels: Tensor) -> Tensor:
        x = ops.conv(pixels, self.conv_in)
        for level, resnets in enumerate(self.levels):
            if level:  # These convolutions are centred on the odd pixels, whereas `conv` takes the even ones.
                shifted = F.pad(x, (0, 0, 1, 0, 1, 0))
                x = ops.conv(shifted, self.downsamplers[level - 1], stride=2)[:, 1:, 1:].contiguous()
            for resnet in resnets:
                x = resnet(ops, x)
        return self.end(ops, self.middle(ops, x))


class VaeDecoder(VaeHalf):
    def __init__(self, w: Weights) -> None:
        super().__init__(w, "up_blocks", 3)
        self.upsamplers = [upsampler(w / f"up_blocks.{i}.upsamplers.0") for i in range(LEVELS - 1)]

    def __call__(self, ops: Ops, latents: Tensor) -> Tensor:
        x = self.middle(ops, ops.conv(latents, self.conv_in))
        for level, resnets in enumerate(self.levels):
            if level:
                x = ops.upsample(x, self.upsamplers[level - 1])
            for resnet in resnets:
                x = resnet(ops, x)
        return self.end(ops, x)


def _resnets(block: Weights, count: int) -> list[ResnetBlock]:
    return [ResnetBlock(block / f"resnets.{i}", EPS, timed=False) for i in range(count)]
