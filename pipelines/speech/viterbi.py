"""Labels a sequence, such as utterances with languages or words with speakers, by the Viterbi algorithm."""

import numpy as np

from talkface.pipelines.arrays import AnyFloats


def best_path(scores: AnyFloats, change_cost: float) -> list[int]:
    """Returns the labels with the highest sum of `scores` [steps, labels], less a cost for each change."""
    # A total is the score of the best path that ends at this step with this label.
    totals = scores.copy()
    for step in range(1, len(scores)):
        totals[step] += np.maximum(totals[step - 1], totals[step - 1].max() - change_cost)
    path = [int(totals[-1].argmax())]
    for before in totals[-2::-1]:
        stays = before[path[-1]] >= before.max() - change_cost
        path.append(path[-1] if stays else int(before.argmax()))
    return path[::-1]
