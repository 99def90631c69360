"""Trains the offline lip model on a GPU: `python -m training.lips.train_offline WORK`."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP
from training.lips.data.dataset import VOICELESS, Crops, sometimes
from training.lips.data.ground_truth import unseen_people
from training.lips.data.training_data import Lessons
from training.lips.networks import outputs
from training.lips.networks.features import Standardiser, join_middles, windows
from training.lips.networks.head import Noise, make_head
from training.lips.networks.offline import DILATIONS, FEATURES, LAYERS, MODEL, ReaderNetwork
from training.lips.networks.whisper import download
from training.lips.optimization import fit, half_precision
from training.lips.quantization import from_eight_bits, to_eight_bits

TAKES, TAKES_AT_ONCE = 2400, 4
CLIPS_SHARE, CLEAN_SHARE = 0.3, 0.5  # of the takes
CROP, BATCH, UPDATES = 64, 24, 2200
LEARNING_RATE, DECAY = 2e-3, 0.5
NOISE = Noise(shift=0.3, channels_dropped=0.4, steps_dropped=0.15)


@dataclass
class Takes:
    """Windows of the tape, many in disguise, as the reader's Whisper hears them."""

    features: Tensor  # [count, WINDOW_STEPS, FEATURES]
    crops: list[Crops]

    def labels(self, labels: Tensor) -> Tensor:
        return torch.cat([crops.labels(labels, torch.arange(WINDOW_STEPS) * HOP) for crops in self.crops])


def untrained(lessons: Lessons) -> ReaderNetwork:
    network = ReaderNetwork()
    as_shipped = from_eight_bits(to_eight_bits(download(MODEL, max(LAYERS))))
    network.whisper.load_state_dict(as_shipped)
    network.standardise = Standardiser.fitted(network.encode, lessons.typical())
    return network


def make_takes(network: ReaderNetwork, lessons: Lessons) -> Takes:
    tape = lessons.mix(lessons.allowed(set()), CLIPS_SHARE)
    takes = Takes(torch.empty(TAKES, WINDOW_STEPS, FEATURES, dtype=torch.bfloat16), [])
    for features in takes.features.split(TAKES_AT_ONCE):
        disguised, crops = lessons.disguiser.draw(tape, len(features), VOICELESS)
        clean = sometimes(len(features), CLEAN_SHARE) & (crops.stop > 0)  # silence alone would teach little
        sound = torch.where(clean, crops.sound(tape), disguised)
        features[:] = network.features(sound[:, : WINDOW_STEPS * HOP])
        takes.crops.append(crops)
    return takes


def train_head(takes: Takes, lessons: Lessons, taught: Tensor, unseen: set[str]) -> nn.Module:
    labels = takes.labels(torch.column_stack([lessons.with_real(taught), lessons.amplitude]))
    wanted = outputs.targets(labels[..., :-1], labels[..., -1])
    recordings = torch.cat([crops.recordings for crops in takes.crops])
    allowed = lessons.mix(lessons.allowed(unseen), CLIPS_SHARE).chances[recordings].nonzero()
    head = make_head(FEATURES, DILATIONS, outputs.OUTPUTS)

    def loss() -> Tensor:
        take = allowed[torch.randint(len(allowed), (BATCH,))]
        steps = torch.randint(WINDOW_STEPS - CROP + 1, (BATCH, 1)) + torch.arange(CROP)
        features = NOISE.added_to(takes.features[take, steps])
        with half_precision(features):
            output = head(features)
        return outputs.loss(output.float(), wanted[take, steps])

    fit(dict.fromkeys(head.parameters(), LEARNING_RATE), loss, UPDATES, DECAY)
    return head


@torch.no_grad()
def features_of(network: ReaderNetwork, samples: Floats) -> Tensor:
    """[steps, FEATURES] for a whole recording."""
    recording = torch.tensor(samples)
    return join_middles(torch.cat([network.features(some) for some, _ in windows(recording)]), recording)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="gets reader/shipped.safetensors, and one for each fold")
    work = parser.parse_args().work
    torch.manual_seed(0)
    lessons, taught = Lessons(work), np.load(work / "taught.npz")
    network = untrained(lessons)
    takes = make_takes(network, lessons)
    clips = {truth: features_of(network, truth.samples) for truth in lessons.natural(set())}
    (work / "reader").mkdir(exist_ok=True)
    for name, unseen in unseen_people(lessons.truths, folds=len(taught) - 1).items():
        network.head = train_head(takes, lessons, torch.tensor(taught[name]), unseen).requires_grad_(False)
        seen = lessons.natural(unseen)
        heard = (network.head(clips[truth][None])[0] for truth in seen)
        network.gain[:], network.offset[:] = outputs.real_range(seen, heard)
        save_file(to_eight_bits(network.state_dict()), work / f"reader/{name}.safetensors")


if __name__ == "__main__":
    main()
