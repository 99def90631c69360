"""Teaches the listener network from a tape of labelled sound."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP
from training.lips.data.dataset import VOICELESS, Disguiser, Tape, sometimes, uniform
from training.lips.data.ground_truth import Truth
from training.lips.data.voice_augmentation import other_voices
from training.lips.networks import outputs
from training.lips.networks.gate import GATE_STEPS
from training.lips.networks.outputs import LIPS, VOICE
from training.lips.networks.spectrum import frames_of
from training.lips.networks.streaming import DELAYS, WIDTH, ListenerNetwork, Memory, by_mode
from training.lips.optimization import compiled, fit, half_precision

# A tape's labels are the lips, the voice's amplitude and Whisper's features.
AMPLITUDE, PHONETICS = LIPS.stop, slice(LIPS.stop + 1, None)
BATCH, DECAY = 40, 0.02
FROM_WHISPER = ("network.conv", "network.layers")
NEW_WEIGHTS_RATE = 5  # times that of the weights from Whisper
LEVELS_DB = -52, -12  # of a recorded voice, against full scale
MAX_JUMP_DB, JUMP_CHANCE = 14, 0.25


class Student(nn.Module):
    """The network, and an output that only training uses: guessing Whisper's features keeps what it knew."""

    def __init__(self, network: ListenerNetwork) -> None:
        super().__init__()
        self.network, self.phonetics = network, nn.Linear(WIDTH, WIDTH)
        nn.init.eye_(self.phonetics.weight)

    def loss(
        self, frames: Tensor, labels: Tensor, voices: Tensor, memory: Memory, phonetics_weight: Tensor
    ) -> Tensor:
        """Half of the batch is heard in each mode."""
        prompt = (torch.arange(len(frames), device=frames.device) < len(frames) // 2)[:, None, None]
        spectra, timbre, memory = self.network.hear(torch.unflatten(frames, 1, (-1, 2)), memory)
        with half_precision(frames):
            output, features, _ = self.network.think(spectra @ voices, timbre @ voices, prompt, memory)
            guess = self.phonetics(features)

        def late(values: Tensor, delays: tuple[int, ...] = DELAYS) -> Tensor:
            return by_mode(prompt, (F.pad(values, (0, 0, by, -by), value=torch.nan) for by in delays))

        wanted = late(outputs.targets(labels[..., LIPS], labels[..., AMPLITUDE]))
        # Whisper's own step is the one after that which the lips describe.
        phonetics = late(labels[..., PHONETICS], tuple(delay - 1 for delay in DELAYS))
        counts = wanted[..., VOICE].nan_to_num() * phonetics[..., 0].isfinite()
        error = (guess - phonetics.nan_to_num()).square().mean(2) * counts
        return outputs.loss(output.float(), wanted) + error.mean() * phonetics_weight


def record(frames: Tensor) -> Tensor:
    """At any level, which may jump or clip, and in 16 bits."""
    count = len(frames)
    jump_db = uniform(count, -MAX_JUMP_DB, MAX_JUMP_DB) * sometimes(count, JUMP_CHANCE)
    jumped = torch.linspace(0, 1, 2 * WINDOW_STEPS) > uniform(count, 0, 1)
    gain = 10 ** ((uniform(count, *LEVELS_DB) + jump_db * jumped) / 20)
    return ((frames * gain[..., None]).clamp(-1, 1) * 2**15).round() / 2**15


def teach(
    student: Student,
    tape: Tape,
    labels: Tensor,
    disguiser: Disguiser,
    updates: int,
    rate: float,
    phonetics_weight: float,
) -> float:
    student_loss, weight = compiled(Student.loss), torch.tensor(phonetics_weight)

    def loss() -> Tensor:
        frames, targets = disguiser.draw_frames(tape, labels, BATCH, VOICELESS)
        return student_loss(
            student, record(frames), targets, other_voices(BATCH), Memory.empty(BATCH), weight
        )

    weights = student.train().named_parameters()
    rates = {
        weight: rate * (1 if name.startswith(FROM_WHISPER) else NEW_WEIGHTS_RATE) for name, weight in weights
    }
    return fit(rates, loss, updates, DECAY)


@torch.no_grad()
def listen(network: ListenerNetwork, samples: Floats, prompt: bool, raw: bool = False) -> Tensor:
    """[steps, k] for a whole recording, without the delay."""
    delay = DELAYS[not prompt] + (0 if prompt or raw else GATE_STEPS)
    frames = frames_of(F.pad(torch.tensor(samples), (0, delay * HOP))).unflatten(0, (-1, 2))
    heard, _ = (network.eval().raw if raw else network.eval())(frames, torch.tensor([prompt]), Memory.empty())
    return heard[delay:]


def restore_range(network: ListenerNetwork, truths: list[Truth]) -> None:
    for mode, prompt in enumerate((True, False)):
        heard = (listen(network, truth.samples, prompt, raw=True) for truth in truths)
        network.gain[mode], network.offset[mode] = outputs.real_range(truths, heard)
