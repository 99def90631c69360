"""Everything that the teacher, the reader and the listener learn from, on the device."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from talkface.pipelines.motion.lips.prediction import HOP
from training.lips.data import audio
from training.lips.data.audio import RATE, at_unit_level, read_opus
from training.lips.data.dataset import Disguiser, Tape
from training.lips.data.ground_truth import CONTROLS, Truth, read_truths, step_times

STUDIO_SHARE = 0.35  # of the crops from clips
REAL_SHARE = 0.5  # of a clip's labels; the rest is the teacher's
MADE_UP_BACKGROUNDS = 150


class Lessons:
    """One tape has a recording for each person in the clips, and then the speech that has no video."""

    def __init__(self, work: Path) -> None:
        with ThreadPoolExecutor() as pool:
            speech = pool.map(read_opus, sorted(work.glob("speech/*.opus")))
            backgrounds = pool.map(read_opus, sorted(work.glob("background/*.opus")))
            self.truths, random = read_truths(work), np.random.default_rng(0)
            made_up = [at_unit_level(audio.background(3 * RATE, random)) for _ in range(MADE_UP_BACKGROUNDS)]
        self.disguiser = Disguiser(Tape.of([*backgrounds, np.concatenate(made_up)]))

        usable = [truth for truth in self.truths if truth.matches]
        self.people = sorted({truth.person for truth in usable})
        groups = [[truth for truth in usable if truth.person == person] for person in self.people]
        self.tape = Tape.of(
            [*(np.concatenate([truth.samples for truth in group]) for group in groups), *speech]
        )
        self.amplitude = self.tape.samples.view(-1, HOP).std(1)
        self.real = torch.tensor(np.concatenate([t.at(step_times(t)) for group in groups for t in group]))
        self.real[:, :CONTROLS] /= torch.tensor(np.nanstd(self.real[:, :CONTROLS].cpu().numpy(), 0))

        # Someone with more speech counts more, but not in proportion.
        self._lengths = self.tape.chances.clone()
        weights, studio = self._lengths[: len(groups)].sqrt(), torch.tensor([g[0].studio for g in groups])
        self._weights = weights * torch.where(
            studio, STUDIO_SHARE / weights[studio].sum(), (1 - STUDIO_SHARE) / weights[~studio].sum()
        )

    def typical(self) -> Tensor:
        """A second from each of a hundred places in the speech without video."""
        seconds = self.tape.samples[len(self.real) * HOP :].unfold(0, RATE, RATE)
        return seconds[:: max(len(seconds) // 100, 1)].flatten()

    def allowed(self, unseen: set[str]) -> Tensor:
        return torch.tensor([person not in unseen for person in self.people])

    def with_real(self, taught: Tensor) -> Tensor:
        """The teacher's labels of the whole tape, moved towards the real lips where those are known."""
        labels = taught.to(torch.float32, copy=True)
        labels[: len(self.real)] += REAL_SHARE * (self.real - labels[: len(self.real)]).nan_to_num()
        return labels

    def natural(self, unseen: set[str]) -> list[Truth]:
        return [t for t in self.truths if t.matches and not t.studio and t.person not in unseen]

    def mix(self, allowed: Tensor, clips_share: float) -> Tape:
        """The tape, with this share of its crops from the `allowed` people, and none from the others."""
        clips, others = self._weights * allowed, self._lengths[len(self.people) :]
        chances = torch.cat(
            [clips_share * F.normalize(clips, 1, 0), (1 - clips_share) * others / others.sum()]
        )
        return Tape(self.tape.samples, self.tape.spans, chances)
