"""Saves an embedding of each of Kokoro's voices, so that matching a voice does not have them all speak.

python -m training.speaker_encoder.stock_voices
"""

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.speech.diarization.encoder import SpeakerEncoder
from talkface.pipelines.speech.diarization.voice_matching import STOCK_EMBEDDINGS, embed_voice
from talkface.pipelines.speech.tts.kokoro import KokoroVoice
from talkface.pipelines.speech.tts.kokoro_styles import VOICE_NAMES


def main() -> None:
    encoder = SpeakerEncoder()
    embeddings = {name: embed_voice(encoder, KokoroVoice(name), Context()) for name in VOICE_NAMES}
    halves = {name: embedding.astype(np.float16) for name, embedding in embeddings.items()}
    np.savez_compressed(STOCK_EMBEDDINGS, allow_pickle=False, **halves)


if __name__ == "__main__":
    main()
