"""Speaks through an OpenAI-compatible speech service, which is how hosted and cloned voices are used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, OutputError, UnreadableFileError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import open_audio, read_channels
from talkface.pipelines.options.services import DEFAULT_TTS_MODEL, DEFAULT_TTS_VOICE, TTS_KEY_VARIABLE
from talkface.pipelines.options.speech import DEFAULT_VOICE, VoiceOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.openai_client import BadReply, OpenAiClient
from talkface.pipelines.speech.tts.alignment import align, audible_span, read_reference
from talkface.pipelines.speech.tts.process import require_piper
from talkface.pipelines.speech.tts.voice import Utterance

UNDETERMINED_LANGUAGE = "und"  # This is ISO 639's code. Text in it is sent as it was written.
SAMPLE_RATE = 48_000  # Every reply is resampled to this rate, because the next one may have another.
TIMEOUT_SECONDS = 60  # The service has this long for each try at a sentence.
MIN_PEAK = 0.001  # A reply whose amplitude stays below this is silent.
MARGIN_SECONDS = 0.05  # So much is kept of the silence before and after a sentence.
# Some models fail to stop. A reply may last this long, plus so long for each character of its text.
SPARE_SECONDS = 10
MAX_SECONDS_PER_CHARACTER = 0.5


@dataclass(frozen=True)
class ServiceVoice:
    name: str
    language: str
    model: str
    client: OpenAiClient

    def speak(self, words: Sequence[str], context: Context) -> Utterance:
        # A service gives no word times, so they come from a reference reading. That is made first, so that
        # its failure wastes no paid call.
        reference = read_reference(words, self.language, context)
        text = "".join(words).strip()
        request = {"model": self.model, "input": text, "voice": self.name, "response_format": "wav"}
        decode = partial(_decode_reply, max_seconds=SPARE_SECONDS + MAX_SECONDS_PER_CHARACTER * len(text))
        samples = self.client.post("audio/speech", request, decode, partial(context.report, Stage.SPEAKING))
        samples = _trim_silence(samples)
        return Utterance(samples, SAMPLE_RATE, align(samples, SAMPLE_RATE, reference))

    def speak_all(self, sentences: Sequence[Sequence[str]], context: Context) -> Iterator[Utterance]:
        return (self.speak(words, context) for words in sentences)


def service_voice(name: str, options: VoiceOptions) -> ServiceVoice:
    """Returns a voice of the service at `options.tts`. Only the service knows if it has that voice."""
    assert options.tts
    require_piper()
    if name == DEFAULT_VOICE and "voice" not in options.model_fields_set:
        name = DEFAULT_TTS_VOICE
    client = OpenAiClient("The speech service", options.tts, TTS_KEY_VARIABLE, TIMEOUT_SECONDS)
    language = options.language_code or UNDETERMINED_LANGUAGE
    return ServiceVoice(name, language, options.tts_model or DEFAULT_TTS_MODEL, client)


def _decode_reply(reply: bytes, max_seconds: float) -> Floats:
    """Returns a reply's audio, in whichever format and at whichever rate the service sent it."""
    limits = Limits(seconds=max_seconds)
    with (
        os_errors_as(OutputError, f"Cannot keep the speech in {gettempdir()}"),
        TemporaryDirectory() as folder,
    ):
        (path := Path(folder, "reply")).write_bytes(reply)
        try:
            blocks = read_channels(open_audio(path, Context(limits)), SAMPLE_RATE, 1, limits)
            samples = np.concatenate(list(blocks))[:, 0]
        except UnreadableFileError:
            raise BadReply("sent a reply that is not audio, or is cut off") from None
        except LimitError:
            raise BadReply(f"sent more than {max_seconds:.0f} s of audio for one sentence") from None
    if np.abs(samples).max() < MIN_PEAK:
        raise BadReply("sent only silence")
    return samples


def _trim_silence(samples: Floats) -> Floats:
    """Removes the silence that a service adds, which would lengthen pauses and make timed lines late."""
    start, end = audible_span(samples, SAMPLE_RATE)
    first, stop = round((start - MARGIN_SECONDS) * SAMPLE_RATE), round((end + MARGIN_SECONDS) * SAMPLE_RATE)
    return samples[max(first, 0) : stop]
