"""Trains the streaming lip network on the teacher's labels and on Whisper's features."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data.dataset import VOICELESS_SHARE, AudioDataset, Augmenter, bernoulli, uniform
from training.lips.data.ground_truth import LabelledClip
from training.lips.data.visemes import VISEMES
from training.lips.data.voice_augmentation import random_voice_transforms
from training.lips.networks import outputs
from training.lips.networks.gate import GATE_STEPS
from training.lips.networks.outputs import VOICE
from training.lips.networks.spectrum import split_frames
from training.lips.networks.streaming import DELAYS, WIDTH, StreamingLipNetwork, StreamMemory, by_mode
from training.lips.optimization import compiled, fit, half_precision, viseme_loss
from training.muon import Muon

# The dataset's labels have the columns that `outputs.targets` takes, and then these.
VISEME_COLUMNS = slice(VOICE + 1, VOICE + 1 + len(VISEMES))
WHISPER_FEATURES = slice(VISEME_COLUMNS.stop, None)
VISEME_WEIGHT = 1
BATCH_SIZE = 40
LOW_LATENCY_SHARE = 0.625  # This share of a batch runs in the low-latency mode, which has the harder task.
WEIGHT_DECAY = 0.05
PRETRAINED_PREFIXES = ("network.conv", "network.layers")  # These weights start from Whisper's.
NEW_WEIGHTS_RATE = 4  # The other weights have this many times their learning rate.
LEVELS_DB = (-52, -12)  # A recorded voice is within this range, relative to full scale.
JUMP_CHANCE = 0.25  # This is the chance that the level changes suddenly within a crop.
MAX_JUMP_DB = 14


@dataclass(frozen=True)
class Schedule:
    """Holds the settings of one stage of training."""

    updates: int
    learning_rate: float  # This is the peak rate of the weights that come from Whisper.
    feature_weight: float  # This is the weight in the loss of the error in Whisper's features.


class Student(nn.Module):
    """Wraps the network with two outputs that only training uses.

    One predicts Whisper's features, which keeps the network from forgetting its pretraining. The other
    predicts the visemes, which teaches it to recognize a sound from its first moments.
    """

    def __init__(self, network: StreamingLipNetwork) -> None:
        super().__init__()
        self.network = network
        self.feature_head, self.viseme_head = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, len(VISEMES))
        nn.init.eye_(self.feature_head.weight)

    def loss(
        self, frames: Tensor, labels: Tensor, voices: Tensor, memory: StreamMemory, feature_weight: Tensor
    ) -> Tensor:
        """Returns the loss of a batch, part of which runs in each mode."""
        low_latency = (torch.arange(len(frames), device=frames.device) < len(frames) * LOW_LATENCY_SHARE)[
            :, None, None
        ]
        spectra, timbre, memory = self.network.extract_spectra(torch.unflatten(frames, 1, (-1, 2)), memory)
        with half_precision(frames):
            output, features, _ = self.network.encode(spectra @ voices, timbre @ voices, low_latency, memory)
            prediction, logits = self.feature_head(features), self.viseme_head(features)

        def delayed(values: Tensor, delays: tuple[int, ...] = DELAYS) -> Tensor:
            return by_mode(
                low_latency, (F.pad(values, (0, 0, delay, -delay), value=torch.nan) for delay in delays)
            )

        target = delayed(outputs.targets(labels))
        # Whisper's own step is the one after that which the lips describe.
        teacher_features = delayed(labels[..., WHISPER_FEATURES], tuple(delay - 1 for delay in DELAYS))
        mask = target[..., VOICE].nan_to_num() * teacher_features[..., 0].isfinite()
        error = (prediction - teacher_features.nan_to_num()).square().mean(2) * mask
        visemes = viseme_loss(logits.float(), delayed(labels[..., VISEME_COLUMNS]))
        return outputs.loss(output.float(), target) + error.mean() * feature_weight + visemes * VISEME_WEIGHT


def simulate_recording(frames: Tensor) -> Tensor:
    """Returns the frames as if recorded in 16 bits at a random level, which may jump or clip."""
    count = len(frames)
    jump_db = uniform(count, -MAX_JUMP_DB, MAX_JUMP_DB) * bernoulli(count, JUMP_CHANCE)
    jumped = torch.linspace(0, 1, 2 * WINDOW_STEPS) > uniform(count, 0, 1)
    gain = 10 ** ((uniform(count, *LEVELS_DB) + jump_db * jumped) / 20)
    return ((frames * gain[..., None]).clamp(-1, 1) * 2**15).round() / 2**15


def train_student(
    student: Student,
    dataset: AudioDataset,
    labels: Tensor,
    augmenter: Augmenter,
    schedule: Schedule,
) -> float:
    """Trains the student in place, and returns its final loss."""
    student_loss, weight = compiled(Student.loss), torch.tensor(schedule.feature_weight)

    def loss() -> Tensor:
        frames, targets = augmenter.draw_frames(dataset, labels, BATCH_SIZE, VOICELESS_SHARE)
        return student_loss(
            student,
            simulate_recording(frames),
            targets,
            random_voice_transforms(BATCH_SIZE),
            StreamMemory.empty(BATCH_SIZE),
            weight,
        )

    rates = {
        parameter: schedule.learning_rate * (1 if name.startswith(PRETRAINED_PREFIXES) else NEW_WEIGHTS_RATE)
        for name, parameter in student.train().named_parameters()
    }
    return fit(rates, loss, schedule.updates, WEIGHT_DECAY, Muon)


@torch.no_grad()
def predict_recording(
    network: StreamingLipNetwork, samples: Floats, low_latency: bool, raw: bool = False
) -> Tensor:
    """Returns the outputs [steps, k] for a whole recording, with the network's delay removed."""
    delay = DELAYS[not low_latency] + (0 if low_latency or raw else GATE_STEPS)
    frames = split_frames(F.pad(torch.tensor(samples), (0, delay * HOP_SAMPLES))).unflatten(0, (-1, 2))
    predicted, _ = (network.eval().raw if raw else network.eval())(
        frames, torch.tensor([low_latency]), StreamMemory.empty()
    )
    return predicted[delay:]


def calibrate_range(network: StreamingLipNetwork, clips: list[LabelledClip]) -> None:
    """Sets each mode's gain and offset, so that the lips move as far as they did in these clips."""
    for mode, low_latency in enumerate((True, False)):
        predicted = (predict_recording(network, clip.samples, low_latency, raw=True) for clip in clips)
        network.gain[mode], network.offset[mode] = outputs.fit_gain_and_offset(clips, predicted)
