"""Labels all the sound by a model too large to ship: `python -m training.lips.train_teacher WORK`.

The teacher is small networks on Whisper's and wav2vec2's features. They learn the lips from the clips.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP
from training.lips.data import forced_alignment
from training.lips.data.audio import AUDIBLE
from training.lips.data.ground_truth import CONTROLS, unseen_people
from training.lips.data.training_data import Lessons
from training.lips.networks.features import Features, join_middles, wav2vec2, windows
from training.lips.networks.head import Noise, make_head
from training.lips.networks.whisper import WhisperStart, download
from training.lips.optimization import fit, half_precision, lip_loss

WHISPER = "openai/whisper-small"
WHISPER_LAYERS, WAV2VEC2_LAYERS = (5, 6, 7), (4, 5)  # later ones know more of the words and less of the lips
# Each member hears one layer of each model, by their places above. With so little speech, each overfits in
# its own way, so the teacher is their mean.
MEMBERS = ((0, 3), (1, 3), (1, 4), (2, 3))
LAYER_WIDTH = 768
FEATURES = 2 * LAYER_WIDTH
DILATIONS = (1, 2, 4, 1)
TAKES, TAKES_AT_ONCE = 900, 4
CROP, BATCH, UPDATES = 48, 24, 1100
LEARNING_RATE, DECAY, HABIT = 2e-3, 2, 0.4
NOISE = Noise(shift=0.7, channels_dropped=0.62, steps_dropped=0.42)
MAX_MIXED, UNMIXED_SHARE = 0.5, 0.25  # of another crop in a crop; of the crops
SHUT_WEIGHT = 2  # a missed p, b or m shows more than a needless one


@dataclass
class Takes:
    """Crops of the clips in disguise, as the large models hear them."""

    features: Tensor  # [count, WINDOW_STEPS, layers * LAYER_WIDTH]
    labels: Tensor  # [count, WINDOW_STEPS, CONTROLS + 1]
    people: Tensor  # [count]


def pick(features: Tensor, layers: tuple[int, int]) -> Tensor:
    return torch.cat([features.split(LAYER_WIDTH, 2)[layer] for layer in layers], 2)


class Teacher(nn.ModuleList):
    def forward(self, features: Tensor) -> Tensor:
        """[batch, steps, k] -> the controls in their spreads, and the chance of p, b or m."""
        with half_precision(features):
            outputs = [member(pick(features, layers)) for member, layers in zip(self, MEMBERS)]
        mean = torch.stack(outputs).float().mean(0)
        return torch.cat([mean[..., :CONTROLS], mean[..., CONTROLS:].sigmoid()], 2)


def train_member(takes: Takes, layers: tuple[int, int], allowed: Tensor, updates: int) -> nn.Module:
    member = make_head(FEATURES, DILATIONS, CONTROLS + 1)
    labelled = takes.labels[:, CROP // 2 : -CROP // 2, 0].isfinite() & allowed[takes.people, None]
    starts = labelled.nonzero()  # [count, 2]: a take, and the first step of a crop whose middle has a label

    def loss() -> Tensor:
        take, start = starts[torch.randint(len(starts), (BATCH,))].split(1, 1)
        steps = start + torch.arange(CROP)
        x, y = pick(takes.features[take, steps], layers), takes.labels[take, steps]
        other = torch.rand(BATCH, 1, 1) * MAX_MIXED * (torch.rand(BATCH, 1, 1) > UNMIXED_SHARE)
        x, y = torch.lerp(x, x.roll(1, 0), other.bfloat16()), torch.lerp(y, y.roll(1, 0).nan_to_num(), other)
        with half_precision(x):
            output = member(NOISE.added_to(x))
        return lip_loss(output.float(), y, HABIT, shut_weight=SHUT_WEIGHT)

    fit(dict.fromkeys(member.parameters(), LEARNING_RATE), loss, updates, DECAY)
    return member


def make_takes(lessons: Lessons, features: Features) -> Takes:
    tape, batches = lessons.mix(lessons.allowed(set()), 1), []
    labels = torch.column_stack([lessons.real, lessons.amplitude[: len(lessons.real)]])
    for _ in range(TAKES // TAKES_AT_ONCE):
        sound, crops = lessons.disguiser.draw(tape, TAKES_AT_ONCE)
        targets = crops.labels(labels, torch.arange(WINDOW_STEPS) * HOP)
        heard = features(sound[:, : WINDOW_STEPS * HOP], targets[..., -1] > AUDIBLE)
        batches.append((heard, targets[..., :-1], crops.recordings))
    return Takes(*map(torch.cat, zip(*batches)))


def large_models(typical: Tensor) -> Features:
    whisper = WhisperStart.of(download(WHISPER, max(WHISPER_LAYERS)))
    return Features(
        {whisper: WHISPER_LAYERS, wav2vec2(forced_alignment.MODEL, max(WAV2VEC2_LAYERS)): WAV2VEC2_LAYERS},
        typical,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="as `corpus` and `labels` left it; gets taught.npz")
    parser.add_argument("--folds", type=int, default=0, help="one more teacher for each, to cross-validate")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    lessons = Lessons(arguments.work)
    features = large_models(lessons.typical())
    takes = make_takes(lessons, features)
    teachers = {
        name: Teacher(train_member(takes, layers, lessons.allowed(people), UPDATES) for layers in MEMBERS)
        for name, people in unseen_people(lessons.truths, arguments.folds).items()
    }
    with torch.no_grad():
        heard = (features(*batch) for batch in windows(lessons.tape.samples))
        taught = zip(*([teacher(batch).half() for teacher in teachers.values()] for batch in heard))
    lips = [join_middles(torch.cat(batches), lessons.tape.samples).numpy() for batches in taught]
    np.savez(arguments.work / "taught.npz", allow_pickle=False, **dict(zip(teachers, lips)))


if __name__ == "__main__":
    main()
