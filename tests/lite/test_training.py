import numpy as np
import torch

from talkface.pipelines.engines.lite import lips
from talkface.pipelines.engines.lite.mouth_network import MouthDenoiser
from training.lite import mouth, shapes, speech, takes, truth
from training.lite.clips import list_clips
from training.lite.letters import closures


def test_closures_are_found_once_each():
    text = "PHONE|NUMBER|HAPPY|MAP|BOOK"
    assert list(closures(text, np.arange(len(text)))) == [8, 15, 19, 21]


def test_the_mouth_learns_from_a_clip(shared):
    torch.manual_seed(0)
    pairs, palettes = map(torch.from_numpy, mouth.make_windows(list_clips(shared / "lite", "train")[-1], 2))
    batch, network = mouth.augment(pairs, palettes), MouthDenoiser()
    optimiser, losses = torch.optim.Adam(network.parameters(), 3e-4), []
    for _ in range(12):
        optimiser.zero_grad()
        losses.append(mouth.loss(network, *batch))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.9 * losses[0]


def test_the_lips_learn_from_a_few_clips(shared, engine, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(takes, "BACKGROUND_TAKES", 1)
    monkeypatch.setattr(takes, "STUDIO_TAKES", 3)
    clips = list_clips(shared / "lite", "train")[:3]
    controls, modes = shapes.fit_controls(clips)
    np.testing.assert_allclose(modes[lips.GAP, 14, 1] - modes[lips.GAP, 13, 1], 1, atol=0.1)
    made = takes.make_takes(clips, engine._encoders)
    truths = {c: truth.read_truth(controls[c], takes.read_sound(c.path), ("", np.empty(0))) for c in clips}
    network = speech.train(made, truths, members=1, steps=25)
    heard = network.raw(*speech.inputs(made[0])).numpy()
    assert truth.correlation(heard[:, lips.GAP], truths[clips[0]].at(made[0].times)[:, lips.GAP]) > 0.7
