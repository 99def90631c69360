"""Loads everything that the teacher and the two lip models are trained on, onto the default device."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data import audio
from training.lips.data.audio import RATE, normalize_level, read_opus
from training.lips.data.dataset import AudioDataset, Augmenter
from training.lips.data.ground_truth import CONTROLS, LabelledClip, read_labelled_clips, step_times
from training.lips.data.visemes import Transcript

STUDIO_SHARE = 0.35  # Of the crops that come from clips, this share comes from studio clips.
GROUND_TRUTH_SHARE = 0.5  # A clip's labels are this share ground truth, and the rest is the teacher's.
SYNTHETIC_BACKGROUNDS = 150  # Each lasts three seconds.


class TrainingData:
    """Holds the labelled clips, the speech that has no video, and the backgrounds for augmentation.

    `dataset` has one recording for each person in `people`, followed by the speech without video.
    `ground_truth` covers only the people's steps, with each control in units of its standard deviation.
    """

    def __init__(self, work: Path) -> None:
        with ThreadPoolExecutor() as pool:
            speech = pool.map(read_opus, speech_files := sorted(work.glob("speech/*.opus")))
            backgrounds = pool.map(read_opus, sorted(work.glob("background/*.opus")))
            self.clips, random = read_labelled_clips(work), np.random.default_rng(0)
            synthetic = [
                normalize_level(audio.background(3 * RATE, random)) for _ in range(SYNTHETIC_BACKGROUNDS)
            ]
        self.augmenter = Augmenter(AudioDataset.from_recordings([*backgrounds, np.concatenate(synthetic)]))

        usable = [clip for clip in self.clips if clip.matches]
        self.people = sorted({clip.person for clip in usable})
        groups = [[clip for clip in usable if clip.person == person] for person in self.people]
        self.dataset = AudioDataset.from_recordings(
            [*(np.concatenate([clip.samples for clip in group]) for group in groups), *speech]
        )
        self.transcripts = [
            Transcript(start + first_step, steps, visemes)
            for file, (start, _) in zip(speech_files, self.dataset.spans[len(groups) :].tolist())
            for first_step, steps, visemes in json.loads(file.with_suffix(".json").read_bytes())
        ]
        self.amplitude = self.dataset.samples.view(-1, HOP_SAMPLES).std(1)
        self.ground_truth = torch.tensor(
            np.concatenate([clip.at(step_times(clip)) for group in groups for clip in group])
        )
        self.ground_truth[:, :CONTROLS] /= torch.tensor(
            np.nanstd(self.ground_truth[:, :CONTROLS].cpu().numpy(), 0)
        )

        # Someone with more speech counts more, but not in proportion.
        self._lengths = self.dataset.sampling_weights.clone()
        weights, studio = self._lengths[: len(groups)].sqrt(), torch.tensor([g[0].studio for g in groups])
        self._weights = weights * torch.where(
            studio, STUDIO_SHARE / weights[studio].sum(), (1 - STUDIO_SHARE) / weights[~studio].sum()
        )

    def calibration_audio(self) -> Tensor:
        """Returns about a hundred seconds of audio, taken evenly from the speech without video."""
        seconds = self.dataset.samples[len(self.ground_truth) * HOP_SAMPLES :].unfold(0, RATE, RATE)
        return seconds[:: max(len(seconds) // 100, 1)].flatten()

    def allowed_people(self, held_out: set[str]) -> Tensor:
        """Returns a mask over `people` that is false for those who are held out."""
        return torch.tensor([person not in held_out for person in self.people])

    def blend_with_ground_truth(self, teacher_labels: Tensor) -> Tensor:
        """Returns the teacher's labels, moved towards the ground truth where that is known."""
        labels = teacher_labels.to(torch.float32, copy=True)
        labels[: len(self.ground_truth)] += (
            GROUND_TRUTH_SHARE * (self.ground_truth - labels[: len(self.ground_truth)]).nan_to_num()
        )
        return labels

    def natural_clips(self, held_out: set[str]) -> list[LabelledClip]:
        """Returns the usable clips of natural speech, without those of the held-out people."""
        return [
            clip for clip in self.clips if clip.matches and not clip.studio and clip.person not in held_out
        ]

    def sampling_dataset(self, allowed_people: Tensor, clips_share: float) -> AudioDataset:
        """Returns the dataset, weighted so that `clips_share` of its crops come from the allowed people.

        None come from the other people, and the rest come from the speech without video.
        """
        clips, others = self._weights * allowed_people, self._lengths[len(self.people) :]
        sampling_weights = torch.cat(
            [clips_share * F.normalize(clips, 1, 0), (1 - clips_share) * others / others.sum()]
        )
        return AudioDataset(self.dataset.samples, self.dataset.spans, sampling_weights)
