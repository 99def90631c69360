"""Stable Diffusion's VAE. diffusers loads it and encodes; decoding, done for every frame, uses our blocks."""

from pathlib import Path

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL
from torch import Tensor

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines.vexpress.blocks import Resnet, upsampler
from talkface.pipelines.engines.vexpress.checkpoints import Weights, pretrained
from talkface.pipelines.engines.vexpress.ops import Layer, Ops

SCALE = 0.18215
EPS = 1e-6


class Vae:
    def __init__(self, folder: Path, device: str, dtype: torch.dtype, ops: Ops) -> None:
        self.ops = ops
        vae = pretrained(AutoencoderKL, folder, low_cpu_mem_usage=False)
        root = Weights(vae.state_dict(), str(folder), device, dtype, ops)
        w = root / "decoder"
        self.encoder = torch.nn.Sequential(vae.encoder, vae.quant_conv).to(device, dtype)
        self.post_quant, self.conv_in = root.linear("post_quant_conv"), w.layer("conv_in")
        self.middle = [Resnet(w / f"mid_block.resnets.{i}", EPS, timed=False) for i in range(2)]
        attention = w / "mid_block.attentions.0"
        self.norm, self.out = attention.layer("group_norm"), attention.linear("to_out.0")
        self.qkv = Layer(*map(torch.cat, zip(*(attention.linear(f"to_{part}") for part in "qkv"))))
        self.levels = [
            [Resnet(w / f"up_blocks.{level}.resnets.{i}", EPS, timed=False) for i in range(3)]
            for level in range(4)
        ]
        self.upsamplers = [upsampler(w / f"up_blocks.{level}.upsamplers.0") for level in range(3)]
        self.norm_out, self.conv_out = w.layer("conv_norm_out"), w.layer("conv_out")

    def encode(self, image: Image) -> Tensor:
        """The mean latent, [1, h / 8, w / 8, 4]."""
        pixels = (torch.from_numpy(image).permute(2, 0, 1)[None] / 127.5 - 1).to(self.conv_in.bias)
        return (self.encoder(pixels)[:, :4] * SCALE).permute(0, 2, 3, 1).contiguous()

    def decode(self, latents: Tensor) -> Tensor:
        """uint8 frames [n, 8 h, 8 w, 3]."""
        ops = self.ops
        x = ops.conv(F.linear((latents / SCALE).to(self.conv_in.bias), *self.post_quant), self.conv_in)
        x = self.middle[0](ops, x)
        q, k, v = ops.group_norm_linear(x, self.norm, EPS, self.qkv).chunk(3, dim=-1)
        x = self.middle[1](ops, ops.linear(ops.attention(q, k, v, heads=1), self.out, add=x))
        for level, resnets in enumerate(self.levels):
            if level:
                x = ops.upsample(x, self.upsamplers[level - 1])
            for resnet in resnets:
                x = resnet(ops, x)
        x = ops.conv(ops.group_norm(x, self.norm_out, EPS, True), self.conv_out)
        return ((x.float() / 2 + 0.5).clamp(0, 1) * 255).to(torch.uint8)
