"""Cross-validates the lip models, in any benchmark that runs in this process."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from safetensors.torch import load_file

from training.clips.dataset import TrainingClip, list_clips
from training.lips import export
from training.lips.data.ground_truth import people_in_fold, read_labelled_clips

WORK_HELP = "the work folder of training, with the folds' weights"


def held_out_clips(folder: Path, work: Path) -> Iterator[TrainingClip]:
    """Yields each labelled clip, with the lip models replaced by those of the fold that held it out."""
    clips = {clip.name: clip for split in ("train", "test") for clip in list_clips(folder, split)}
    labelled, folds = read_labelled_clips(work), len(list(work.glob("offline/fold-*.safetensors")))
    if not folds:
        raise SystemExit(f"{work / 'offline'} has no folds. See docs/training.md for how to train them.")
    for fold in range(folds):
        people = people_in_fold(labelled, fold, folds)
        with ExitStack() as stack:
            for name, model in export.MODELS.items():
                network = exported(model, work / name / f"fold-{fold}.safetensors")
                stack.enter_context(patch.object(model.runtime_module, "NETWORK", network))
            yield from (clips[clip.name] for clip in labelled if clip.person in people)


def exported(model: export.BundledModel, weights: Path) -> Path:
    """Returns the ONNX file of these weights, and exports it first if it is missing or out of date."""
    network = weights.with_suffix(".onnx")
    if not network.exists() or network.stat().st_mtime < weights.stat().st_mtime:
        export.write(model, load_file(weights), network)
    return network
