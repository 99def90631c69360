"""Finds when each viseme of a transcript is spoken, by Viterbi training from a flat start.

The visemes are first spread evenly over each line's sound. A linear discriminant is fitted to those labels,
the lines are aligned with its scores, and the two steps are repeated.
"""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from training.lips.data.visemes import VISEMES, Transcript

ROUNDS = 10
MAX_STEPS = 600  # Longer lines are left out, and so are those with too many visemes for their length.
MIN_STEPS_PER_VISEME = 2
RIDGE = 0.1  # This share of a feature's variance is added to it.


def align(transcripts: list[Transcript], features: Tensor, audible: Tensor) -> Tensor:
    """Returns one-hot labels [steps, visemes] for a dataset's features [steps, k], with NaN where unknown."""
    lines = [
        line for line in transcripts if MIN_STEPS_PER_VISEME * len(line.visemes) <= line.steps <= MAX_STEPS
    ]
    visemes = pad_sequence([torch.tensor(line.visemes) for line in lines], batch_first=True)
    first, lengths, counts = torch.tensor([(*line[:2], len(line.visemes)) for line in lines]).T[..., None]
    inside = torch.arange(MAX_STEPS) < lengths  # [lines, MAX_STEPS]
    steps = (first + torch.arange(MAX_STEPS)) * inside
    x = features[steps[inside]].float()
    heard = (audible[steps] & inside).cumsum(1)
    states = (heard * (counts - 2) / heard[:, -1:].clamp(min=1)).ceil().long() + (heard == heard[:, -1:])
    scores = torch.zeros(*steps.shape, len(VISEMES))
    for _ in range(ROUNDS):
        scores[inside] = discriminant_scores(x, visemes.gather(1, states)[inside])
        states = viterbi(scores, visemes, inside, counts - 1)
    labels = torch.full((len(features), len(VISEMES)), torch.nan)
    labels[steps[inside]] = F.one_hot(visemes.gather(1, states)[inside], len(VISEMES)).float()
    return labels


def discriminant_scores(x: Tensor, labels: Tensor) -> Tensor:
    """Returns each row's log likelihood under a Gaussian for each viseme. They share one covariance."""
    members = F.one_hot(labels, len(VISEMES)).float()
    means = F.normalize(members, 1, 0).T @ x
    deviations = x - means[labels]
    covariance = deviations.T @ deviations / len(x) + RIDGE * torch.eye(x.shape[1])
    weights = torch.linalg.solve(covariance, means.T)
    return x @ weights - (means.T * weights).sum(0) / 2


def viterbi(scores: Tensor, visemes: Tensor, inside: Tensor, last: Tensor) -> Tensor:
    """Returns the best position in its line's `visemes` for each step, as [lines, steps].

    A path starts at the first viseme, ends at position `last` [lines, 1], and skips none.
    """
    totals, advanced = torch.full(visemes.shape, -torch.inf), []
    for step, step_scores in enumerate(scores.unbind(1)):
        before = F.pad(totals[:, :-1], (1, 0), value=-torch.inf if step else 0)
        advanced.append((before > totals) & inside[:, step, None])
        totals = torch.maximum(before, totals) + step_scores.gather(1, visemes)
    path = [last]
    for moves in advanced[:0:-1]:
        path.append(path[-1] - moves.gather(1, path[-1]).long())
    return torch.cat(path[::-1], 1)
