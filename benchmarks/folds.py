"""Cross-validation of the speech models, in any benchmark that runs in this process."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from safetensors.torch import load_file

from training.clips.dataset import Clip, list_clips
from training.lips import export
from training.lips.data.ground_truth import held_out, read_truths

WORK_HELP = "as training left it, with the folds' weights"


def unseen_clips(folder: Path, work: Path) -> Iterator[Clip]:
    """Each labelled clip. Until the next, the speech models are a fold that never heard its person."""
    clips = {clip.name: clip for split in ("train", "test") for clip in list_clips(folder, split)}
    truths, folds = read_truths(work), len(list(work.glob("reader/fold-*.safetensors")))
    for fold in range(folds):
        people = held_out(truths, fold, folds)
        with ExitStack() as stack:
            for name, model in export.MODELS.items():
                network = exported(model, work / name / f"fold-{fold}.safetensors")
                stack.enter_context(patch.object(model.user, "NETWORK", network))
            yield from (clips[truth.name] for truth in truths if truth.person in people)


def exported(model: export.Model, weights: Path) -> Path:
    network = weights.with_suffix(".onnx")
    if not network.exists() or network.stat().st_mtime < weights.stat().st_mtime:
        export.write(model, load_file(weights), network)
    return network
