"""Trains the streaming lip model on a GPU: `python -m training.lips.train_streaming WORK`."""

import argparse
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from training.lips.data.ground_truth import SHUT, unseen_people
from training.lips.data.training_data import Lessons
from training.lips.distillation import Student, restore_range, teach
from training.lips.networks.features import Features, join_middles, windows
from training.lips.networks.outputs import LIPS
from training.lips.networks.streaming import ListenerNetwork
from training.lips.networks.whisper import WhisperStart
from training.lips.networks.whisper_init import LAYERS, start_from
from training.lips.quantization import from_eight_bits, to_eight_bits

# The updates, the learning rate and the weight of Whisper's features in the loss, for each stage.
ADAPTING = 32000, 3e-4, 8.0
LEARNING_LIPS = 3300, 1e-4, 4.0
CLIPS_SHARE = 0.1  # of the crops, in the second stage; with many more, it learns the clips by heart


def whisper_labels(lessons: Lessons, whisper: WhisperStart) -> Tensor:
    """The tape's labels [steps, k], with the lips still unknown."""
    features, samples = Features({whisper: (LAYERS,)}, lessons.typical()), lessons.tape.samples
    heard = torch.cat([features(*batch) for batch in windows(samples, 64)])
    # The mean over windows is Whisper's code for the position, which the listener cannot know.
    heard = join_middles(heard - heard.mean(0), samples)
    return torch.column_stack([torch.full((len(heard), SHUT + 1), torch.nan), lessons.amplitude, heard])


def adapt(lessons: Lessons, whisper: WhisperStart, labels: Tensor) -> Student:
    """Teaches the stream to hear as Whisper does. It uses no clip, so every fold can start from it."""
    samples, _ = next(windows(lessons.typical(), 32))
    student = Student(start_from(whisper, samples))
    tape = lessons.mix(lessons.allowed(set(lessons.people)), 0)
    teach(student, tape, labels, lessons.disguiser, *ADAPTING)
    return student


def learn_lips(student: Student, lessons: Lessons, labels: Tensor, unseen: set[str]) -> ListenerNetwork:
    """Trains a copy of the student on the lips, without the `unseen` people's clips."""
    student, tape = deepcopy(student), lessons.mix(lessons.allowed(unseen), CLIPS_SHARE)
    teach(student, tape, labels, lessons.disguiser, *LEARNING_LIPS)
    restore_range(student.network, lessons.natural(unseen))
    return student.network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="gets listener/shipped.safetensors, and one for each fold")
    work = parser.parse_args().work
    torch.set_default_device("cuda:0" if torch.cuda.is_available() else "cpu")
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would compile anew for the length of every clip
    torch.set_float32_matmul_precision("high")
    torch.manual_seed(0)
    lessons, taught = Lessons(work), np.load(work / "taught.npz")
    whisper = WhisperStart.of(from_eight_bits(load_file(work / "whisper.safetensors")))
    labels = whisper_labels(lessons, whisper)
    student = adapt(lessons, whisper, labels)
    (work / "listener").mkdir(exist_ok=True)
    for name, unseen in unseen_people(lessons.truths, folds=len(taught) - 1).items():
        labels[:, LIPS] = lessons.with_real(torch.tensor(taught[name]))
        network = learn_lips(student, lessons, labels, unseen)
        save_file(to_eight_bits(network.state_dict()), work / f"listener/{name}.safetensors")


if __name__ == "__main__":
    main()
