"""The 3D UNet that denoises the mouth over a window of frames.

It cannot spoil the portrait: it sees the warp only blurred, so it cannot cancel detail; around the lips it
may only lighten or darken; and inside them it mixes the portrait's own colours, so grey stays grey.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

WIDTHS = (32, 64, 96)  # at 1/4, 1/8 and 1/16 of the crop
FOLD = 4  # pixels along each side that fold into channels
RIM_CM = 0.14  # how far on to the lower lip it may paint: the wet part, which shut lips hide
EXAMPLE = {"warp": (8, 3, 64, 96), "layout": (8, 8, 64, 96), "noisy": (1, 4, 64, 96), "palette": (1, 2, 3)}


class Block(nn.Module):
    """Two convolutions in space and, optionally, one over three frames."""

    def __init__(self, width: int, temporal: bool = True) -> None:
        super().__init__()
        self.space = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )
        self.time = nn.Conv2d(3 * width, width, 1) if temporal else None

    def forward(self, x: Tensor, windows: int) -> Tensor:
        x = F.relu(x + self.space(x))
        if self.time is None:
            return x
        frames = x.unflatten(0, (windows, -1))
        padded = torch.cat([frames[:, :1], frames, frames[:, -1:]], 1)
        return x + self.time(torch.cat([padded[:, :-2], frames, padded[:, 2:]], 2).flatten(0, 1))


class MouthDenoiser(nn.Module):
    fade: Tensor  # the gain dies away at the crop's edge

    def __init__(self) -> None:
        super().__init__()
        a, b, c = WIDTHS
        self.stem = nn.Conv2d(8, a, FOLD, FOLD)
        self.stem_colour = nn.Conv2d(3, a, 3, padding=1)
        self.stem_noise = nn.Conv2d(4, a, FOLD, FOLD)
        self.stem_palette = nn.Linear(6, a)
        self.down = nn.ModuleList([nn.Conv2d(a, b, 2, 2), nn.Conv2d(b, c, 2, 2)])
        self.up = nn.ModuleList([nn.Conv2d(c, b, 1), nn.Conv2d(b, a, 1)])
        self.blocks = nn.ModuleList([Block(a, False), Block(b), Block(c), Block(b), Block(a, False)])
        self.head = nn.Conv2d(a, 5 * FOLD**2, 3, padding=1)
        nn.init.zeros_(self.head.weight)
        self.head.bias = nn.Parameter(torch.zeros(5 * FOLD**2))
        x, y = (1 - torch.linspace(-1, 1, n).abs() for n in (96, 64))
        self.register_buffer("fade", (5 * y[:, None]).clamp(max=1) * (5 * x).clamp(max=1), persistent=False)

    def forward(self, warp: Tensor, layout: Tensor, noisy: Tensor, palette: Tensor) -> Tensor:
        """Predicts the clean mouth.

        warp [windows * frames, 3, 64, 96]; layout [windows * frames, 8, 64, 96], see `Mouth.layout`;
        noisy [the same or 1, 4, 64, 96], the noised target and its level; palette [windows, 2, 3], the skin
        and the lips. Returns [windows * frames, 5, 64, 96]: colour, the gain on the warp, and the rim.
        """
        windows = len(palette)
        logs = torch.log(palette + 0.02)[:, None].expand(-1, warp.shape[0] // windows, -1, -1).flatten(0, 1)
        skin, lips = logs[:, 0, :, None, None], logs[:, 1, :, None, None]
        opening = layout[:, :1]
        seen = torch.log(F.avg_pool2d(warp * (1 - opening), FOLD) + 0.02) - skin
        x = self.stem(layout) + self.stem_colour(seen) + self.stem_noise(noisy)
        x = x + self.stem_palette(logs.flatten(1))[..., None, None]
        skips = []
        for block, down in zip(self.blocks, self.down):
            skips.append(block(x, windows))
            x = down(skips[-1])
        x = self.blocks[2](x, windows)
        for block, up in zip(self.blocks[3:], self.up):
            x = block(skips.pop() + F.interpolate(up(x), scale_factor=2, mode="bilinear"), windows)
        light, like_skin, like_lips, gain, rim = F.pixel_shuffle(self.head(x), FOLD).float().chunk(5, 1)

        grey = skin.mean(1, keepdim=True)
        hue = like_skin * (skin - grey) + (1 + like_lips) * (lips - lips.mean(1, keepdim=True))
        top, bottom, beyond = layout[:, 2:3], layout[:, 3:4], layout[:, 6:7]
        parted = ((top - bottom) / 0.3).clamp(0, 1)
        near = parted * (1 - torch.maximum(torch.maximum(-4 * top, bottom), beyond) / RIM_CM).clamp(0, 1)
        colour = torch.exp(grey + light - 0.5 + hue)
        return torch.cat([colour, torch.exp(gain * self.fade), torch.sigmoid(rim) * near], 1)


def build(weights: Path) -> nn.Module:
    network = MouthDenoiser()
    network.load_state_dict(load_file(weights))
    return network
