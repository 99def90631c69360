"""Transcribes recorded speech."""

from pathlib import Path

from talkface.pipelines.runtime.models import REGISTRY
from talkface.pipelines.runtime.paths import cache_root

MODEL = "whisper-small"
# The converted model and the checkpoints are named after this, so other weights never use them.
MODEL_VERSION = f"{MODEL}-{REGISTRY[MODEL].files['model.safetensors'][:8]}"


def converted_folder() -> Path:
    """Returns where the cache keeps the converted model, which may not be there yet."""
    return cache_root() / "whisper" / MODEL_VERSION
