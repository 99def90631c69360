"""The mouth denoiser: a small 3D UNet that joins the warped lips to the mouth's interior.

It is trained as a diffusion model (see training/mouth_denoiser), and run for one step from pure noise on a
window of frames. Its design keeps it from spoiling the portrait. It sees the warp only blurred, so it cannot
cancel detail. Around the lips it may only lighten or darken. Inside them it mixes the portrait's own colours,
so grey stays grey.

On a CPU the ONNX export runs instead, and this module is never imported. The names of the layers are keys in
the weights file.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

WIDTHS = (32, 64, 96)  # The UNet has this many channels at 1/4, 1/8 and 1/16 of the crop's size.
PATCH_PIXELS = 4  # The stem turns each square of this side into one position.
RIM_CM = 0.14  # It may paint this far on to the lower lip. That is the wet part, which closed lips hide.
RIM_GAP_CM = 0.3  # The rim fades in as the lips part to this gap.
EXAMPLE = {"warp": (8, 3, 64, 96), "layout": (8, 8, 64, 96), "noisy": (1, 4, 64, 96), "palette": (1, 2, 3)}


class ResidualBlock(nn.Module):
    """Applies two convolutions in space and, optionally, one over three neighbouring frames."""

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
    fade: Tensor  # This takes the gain to 1 at the crop's edge.

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.stem = nn.Conv2d(8, fine, PATCH_PIXELS, PATCH_PIXELS)
        self.stem_colour = nn.Conv2d(3, fine, 3, padding=1)
        self.stem_noise = nn.Conv2d(4, fine, PATCH_PIXELS, PATCH_PIXELS)
        self.stem_palette = nn.Linear(6, fine)
        self.down = nn.ModuleList([nn.Conv2d(fine, middle, 2, 2), nn.Conv2d(middle, coarse, 2, 2)])
        self.up = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        widths = (fine, middle, coarse, middle, fine)
        self.blocks = nn.ModuleList(ResidualBlock(width, temporal=width != fine) for width in widths)
        self.head = nn.Conv2d(fine, 5 * PATCH_PIXELS**2, 3, padding=1)
        nn.init.zeros_(self.head.weight)
        self.head.bias = nn.Parameter(torch.zeros(5 * PATCH_PIXELS**2))
        x, y = (1 - torch.linspace(-1, 1, n).abs() for n in (96, 64))
        self.register_buffer("fade", (5 * y[:, None]).clamp(max=1) * (5 * x).clamp(max=1), persistent=False)

    def forward(self, warp: Tensor, layout: Tensor, noisy: Tensor, palette: Tensor) -> Tensor:
        """Predicts the clean mouth.

        Args:
            warp: [windows * frames, 3, 64, 96], the warped mouth.
            layout: [windows * frames, 8, 64, 96], from `MouthRegion.layout`.
            noisy: [windows * frames or 1, 4, 64, 96], the noised target and its noise level.
            palette: [windows, 2, 3], the colours of the skin and the lips.

        Returns:
            [windows * frames, 5, 64, 96]: an RGB colour, a gain for the warp, and the rim's alpha.
        """
        windows = len(palette)
        frames = warp.shape[0] // windows
        log_palette = torch.log(palette + 0.02)[:, None].expand(-1, frames, -1, -1).flatten(0, 1)
        skin, lips = log_palette[:, 0, :, None, None], log_palette[:, 1, :, None, None]
        opening = layout[:, :1]
        blurred = torch.log(F.avg_pool2d(warp * (1 - opening), PATCH_PIXELS) + 0.02) - skin
        x = self.stem(layout) + self.stem_colour(blurred) + self.stem_noise(noisy)
        x = x + self.stem_palette(log_palette.flatten(1))[..., None, None]
        skips = []
        for block, down in zip(self.blocks, self.down):
            skips.append(block(x, windows))
            x = down(skips[-1])
        x = self.blocks[2](x, windows)
        for block, up in zip(self.blocks[3:], self.up):
            x = block(skips.pop() + F.interpolate(up(x), scale_factor=2, mode="bilinear"), windows)
        light, skin_mix, lip_mix, gain, rim = F.pixel_shuffle(self.head(x), PATCH_PIXELS).float().chunk(5, 1)

        # In log space, the colour is a grey level plus a mixture of the hues of the skin and the lips.
        grey = skin.mean(1, keepdim=True)
        hue = skin_mix * (skin - grey) + (1 + lip_mix) * (lips - lips.mean(1, keepdim=True))
        below_top, below_bottom, beyond_corners = layout[:, 2:3], layout[:, 3:4], layout[:, 6:7]
        parted = ((below_top - below_bottom) / RIM_GAP_CM).clamp(0, 1)
        # The rim reaches a quarter as far on to the upper lip as on to the lower.
        outside_cm = torch.maximum(torch.maximum(-4 * below_top, below_bottom), beyond_corners)
        max_rim = parted * (1 - outside_cm / RIM_CM).clamp(0, 1)
        colour = torch.exp(grey + light - 0.5 + hue)
        return torch.cat([colour, torch.exp(gain * self.fade), torch.sigmoid(rim) * max_rim], 1)


def build(weights: Path) -> nn.Module:
    network = MouthDenoiser()
    network.load_state_dict(load_file(weights))
    return network
