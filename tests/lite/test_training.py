import numpy as np
import torch

from talkface.pipelines.engines.lite.mouth.denoiser import MouthDenoiser
from training.clips.dataset import list_clips
from training.lips.data.forced_alignment import closures
from training.mouth_denoiser import train


def test_closures_are_found_once_each():
    text = "PHONE|NUMBER|HAPPY|MAP|BOOK"
    assert list(closures(text, np.arange(len(text)))) == [8, 15, 19, 21]


def test_the_mouth_learns_from_a_clip(shared):
    torch.manual_seed(0)
    pairs, palettes = map(torch.from_numpy, train.make_windows(list_clips(shared / "lite", "train")[-1], 2))
    batch, network = train.augment(pairs, palettes), MouthDenoiser()
    optimiser, losses = torch.optim.Adam(network.parameters(), 3e-4), []
    for _ in range(12):
        optimiser.zero_grad()
        losses.append(train.loss(network, *batch))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.9 * losses[0]
