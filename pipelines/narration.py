"""Reads a script aloud, and writes only the audio and its captions."""

import wave
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import AudioTrack, read_channels
from talkface.pipelines.options.speech import SpeechOptions, VoiceOptions
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.render.caption_files import plan_caption_file, writing_captions
from talkface.pipelines.runtime.files import StrPath, atomic_write, check_output, optional_path
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.sources import probe_speech
from talkface.pipelines.speech.subtitles.cues import make_cues
from talkface.pipelines.speech.text.lexicon import with_lexicon
from talkface.pipelines.speech.timing import UnfittedLine

PCM16 = np.iinfo(np.int16)


@dataclass(frozen=True)
class SayResult:
    output: Path
    captions: Path | None
    seconds: float
    sample_rate: int
    lines: list[Line]  # Each is a sentence, with the times of its words.
    unfitted: list[UnfittedLine]  # These are the lines of subtitles that overran their time slots.

    def to_dict(self) -> dict[str, Any]:
        lines = [
            {
                "text": line.text,
                "start": line.start,
                "end": line.end,
                "words": [w._asdict() for w in line.words],
            }
            for line in self.lines
        ]
        return vars(self) | {"lines": lines, "unfitted": [asdict(line) for line in self.unfitted]}


def say(
    text: str | None = None,
    output: StrPath = "out.wav",
    *,
    script: StrPath | None = None,
    lexicon: StrPath | None = None,
    captions: StrPath | None = None,
    overwrite: bool = False,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    **values: Any,
) -> SayResult:
    """Has a voice read `text` or a `script` file into a mono WAV file, as it would for a video.

    Bad input raises an `InputError` before anything is spoken, and no file is touched until all of it is.

    Args:
        captions: An .srt or .vtt file to write, or one of those formats to write it beside the output.
        overwrite: Whether to replace a caption file that talkface did not write, or that has been edited.
        values: The fields of `VoiceOptions`.
    """
    context, output = Context(limits, optional_path(models), on_progress), Path(output)
    options = SpeechOptions.pick(VoiceOptions.parse(values | {"text": text}))
    inputs = [Path(name) for name in (script, lexicon) if name]
    if text is None and not script:
        raise InputError("There is nothing to say. Give text or a script.")
    if output.suffix.lower() != ".wav" or output.is_dir():
        raise InputError(f"Cannot write the speech to {output}: name a .wav file.")
    check_output(output, *inputs)
    caption_file = plan_caption_file(captions, output, inputs, overwrite) if captions else None
    source = probe_speech(None, script, with_lexicon(options, optional_path(lexicon)), context)
    assert source
    with source.open(context) as speech:
        cues = make_cues(speech.lines, speech.seconds) if caption_file else []
        with writing_captions(caption_file, cues, overwrite, "audio") if caption_file else nullcontext():
            _write_wav(speech.original, output, limits)
        lines, unfitted = list(speech.lines), list(speech.timing.unfitted if speech.timing else ())
        return SayResult(output, caption_file, speech.seconds, speech.original.rate, lines, unfitted)


def _write_wav(track: AudioTrack, path: Path, limits: Limits) -> None:
    with (
        atomic_write(path) as draft,
        wave.open(str(draft), "wb") as file,
        closing(read_channels(track, track.rate, 1, limits)) as blocks,
    ):
        file.setparams((1, PCM16.bits // 8, track.rate, 0, "NONE", ""))
        for block in blocks:
            file.writeframes(np.clip(block * -PCM16.min, PCM16.min, PCM16.max).astype(np.int16).tobytes())
