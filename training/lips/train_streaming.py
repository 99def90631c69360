"""Trains the streaming lip model on a GPU: `python -m training.lips.train_streaming WORK`."""

import argparse
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from training.lips.data.ground_truth import CLOSURE, held_out_by_model
from training.lips.data.training_data import TrainingData
from training.lips.distillation import Schedule, Student, calibrate_range, train_student
from training.lips.networks.features import FeatureExtractor, join_window_centres, windows
from training.lips.networks.outputs import LIPS, gestures
from training.lips.networks.streaming import StreamingLipNetwork
from training.lips.networks.whisper import WhisperEncoder
from training.lips.networks.whisper_init import initialize_from_whisper
from training.lips.optimization import use_gpu_if_present
from training.lips.quantization import dequantize_int8, quantize_int8

FEATURE_LAYER = 3  # The student learns to reproduce this layer of Whisper, counting from 1.
ADAPTATION = Schedule(updates=26000, learning_rate=5e-4, feature_weight=8.0)
FINE_TUNING = Schedule(updates=7000, learning_rate=1.5e-4, feature_weight=5.0)
CLIPS_SHARE = 0.05  # In fine-tuning, this share of the crops comes from the clips. Many more would overfit.


def audio_labels(data: TrainingData, whisper: WhisperEncoder, visemes: Tensor) -> Tensor:
    """Returns the dataset's labels [steps, k], with NaN in the columns of the lips."""
    features, samples = (
        FeatureExtractor({whisper: (FEATURE_LAYER,)}, data.calibration_audio()),
        data.dataset.samples,
    )
    extracted = torch.cat([features(*batch) for batch in windows(samples, 64)])
    # The mean over windows is Whisper's encoding of the position, which the streaming model cannot know.
    extracted = join_window_centres(extracted - extracted.mean(0), samples)
    lips = torch.full((len(extracted), CLOSURE + 1), torch.nan)
    return torch.column_stack([lips, gestures(visemes), data.amplitude, visemes, extracted])


def adapt(data: TrainingData, whisper: WhisperEncoder, labels: Tensor) -> Student:
    """Trains a student on Whisper's features and the visemes. It uses no clip, so the folds share it."""
    samples, _ = next(windows(data.calibration_audio(), 32))
    student = Student(initialize_from_whisper(whisper, samples))
    dataset = data.sampling_dataset(data.allowed_people(set(data.people)), 0)
    train_student(student, dataset, labels, data.augmenter, ADAPTATION)
    return student


def fine_tune(
    student: Student, data: TrainingData, labels: Tensor, held_out: set[str]
) -> StreamingLipNetwork:
    """Trains a copy of the student on the lips, without the held-out people's clips."""
    student = deepcopy(student)
    dataset = data.sampling_dataset(data.allowed_people(held_out), CLIPS_SHARE)
    train_student(student, dataset, labels, data.augmenter, FINE_TUNING)
    calibrate_range(student.network, data.natural_clips(held_out))
    return student.network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="gets streaming/final.safetensors, and one for each fold")
    work = parser.parse_args().work
    use_gpu_if_present()
    data, teacher_labels = TrainingData(work), np.load(work / "teacher_labels.npz")
    whisper = WhisperEncoder.from_state(dequantize_int8(load_file(work / "whisper.safetensors")))
    labels = audio_labels(data, whisper, torch.tensor(np.load(work / "visemes.npy")).float())
    student = adapt(data, whisper, labels)
    (work / "streaming").mkdir(exist_ok=True)
    for name, held_out in held_out_by_model(data.clips, folds=len(teacher_labels) - 1).items():
        labels[:, LIPS] = data.blend_with_ground_truth(torch.tensor(teacher_labels[name]))
        network = fine_tune(student, data, labels, held_out)
        save_file(quantize_int8(network.state_dict()), work / f"streaming/{name}.safetensors")


if __name__ == "__main__":
    main()
