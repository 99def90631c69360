"""Cuts the layers that the lips listen to out of OpenAI's Whisper: `python -m training.lite.whisper`."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import WhisperModel

from talkface.pipelines.engines.lite.whisper_network import WhisperStart

MODEL = "openai/whisper-base"


def write(path: Path) -> None:
    original, state = WhisperModel.from_pretrained(MODEL).encoder.state_dict(), {}
    for key in WhisperStart().state_dict():
        state[key] = weight = original[key]
        if weight.ndim > 1:
            state[f"{key}.scale"] = scale = weight.abs().amax(tuple(range(1, weight.ndim)), True) / 127
            state[key] = (weight / scale).round().to(torch.int8)
    save_file(state, path)


if __name__ == "__main__":
    write(Path("model_ckpts/lite/whisper.safetensors"))
