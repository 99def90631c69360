"""Transcribes recorded speech."""

from talkface.pipelines.runtime.models import REGISTRY

MODEL = "whisper-small"
# The converted model and the checkpoints are named after this, so other weights never use them.
MODEL_VERSION = f"{MODEL}-{REGISTRY[MODEL].files['model.safetensors'][:8]}"
