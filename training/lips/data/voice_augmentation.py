"""Turns one voice into many, by changes to its spectrum that do not affect what the lips do."""

import torch
from torch import Tensor
from torch.nn import functional as F

from training.lips.data.dataset import bernoulli, uniform
from training.lips.networks.spectrum import BANDS

ENVELOPE_BANDS = 2.5  # A blur of this deviation removes the harmonics and leaves the formants.
SHIFT = 0.12  # The formants move by up to this share of their band's index.
BEND = 1.2  # They also move by a random amount at each knot, with this deviation in bands.
KNOTS = 6
HARMONICS = (0.6, 1.3)  # The harmonics' depth is scaled within this range, from breathy to pressed.


def random_voice_transforms(count: int) -> Tensor:
    """Returns matrices [count, BANDS, BANDS] for log spectra, which move the formants and not the pitch."""
    bands, same = torch.arange(BANDS), torch.eye(BANDS)
    envelope = torch.softmax(-((bands - bands[:, None]) / ENVELOPE_BANDS).square() / 2, 0)
    bends = F.interpolate(torch.randn(count, 1, KNOTS) * BEND, BANDS, mode="linear", align_corners=True)[:, 0]
    # The mel scale is linear up to 1 kHz and logarithmic above, where a shift is the same number of bands.
    shifts = uniform(count, -SHIFT, SHIFT) * bands.clamp(max=26) + bends * (bands / 20).clamp(max=1)
    sources = (bands + shifts).clamp(0, BANDS - 1)
    moved = envelope @ (1 - (sources[:, None] - bands[:, None]).abs()).relu()
    changed = moved + (same - envelope) * uniform(count, *HARMONICS)[..., None]
    return torch.where(bernoulli(count, 0.75)[..., None], changed, same)
