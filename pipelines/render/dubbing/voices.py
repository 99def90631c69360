"""Gives each speaker of a dub a voice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.speakers import match_names
from talkface.pipelines.options.speech import without_region
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.tts.narration import check_voice_language
from talkface.pipelines.speech.tts.registry import find_voice, is_downloaded, is_kokoro, stock_voices
from talkface.pipelines.speech.tts.voice import Voice, VoiceError

MATCH = "match"  # This takes the place of a voice's name.
DEFAULT_LANGUAGE = "en"
PIPER_QUALITY = "-medium"  # A voice that must be downloaded is of this quality, if its language has one.


@dataclass(frozen=True)
class VoicePlan:
    """The validated voices that a dub may use. A speaker gets one from the first field that has one."""

    named: Mapping[str, Voice]  # These are from `speaker_voice`, by each name as it was typed.
    saved: Mapping[str, Voice]  # These are from the note in a saved translation.
    candidates: Sequence[Voice]  # There is one, unless the nearest to each speaker is to be chosen.
    is_matching: bool

    def fixed_voices(self, lines: Sequence[Line]) -> dict[str | None, Voice]:
        """Returns the voices that do not depend on how the speakers sound."""
        speakers = list(dict.fromkeys(line.speaker for line in lines))
        names = match_names(self.named, speakers, "speaker_voice")
        voices = {speaker: self.saved[speaker or ""] for speaker in speakers if (speaker or "") in self.saved}
        voices |= {names[name]: voice for name, voice in self.named.items()}
        return dict.fromkeys(speakers, self.candidates[0]) | voices if len(self.candidates) == 1 else voices

    def choose(self, lines: Sequence[Line], old: Speech | None, context: Context) -> dict[str | None, Voice]:
        """Returns each speaker's voice. `old` is the footage's sound, in which the lines have their times."""
        voices = self.fixed_voices(lines)
        if not (unvoiced := [line for line in lines if line.speaker not in voices]):
            return voices
        taken = {voice.name for voice in voices.values()}
        free = [voice for voice in self.candidates if voice.name not in taken] or list(self.candidates)
        if old is None:
            speakers = dict.fromkeys(line.speaker for line in unvoiced)
            return voices | {speaker: free[index % len(free)] for index, speaker in enumerate(speakers)}
        # This imports SciPy, which is slow.
        from talkface.pipelines.speech.diarization.voice_matching import nearest_voices

        by_name, nearest = {voice.name: voice for voice in free}, nearest_voices(old, unvoiced, free, context)
        return voices | {speaker: by_name[name] for speaker, name in nearest.items()}

    def try_out(self, context: Context) -> None:
        """Says a word with the voices, so that one that cannot be had fails before any slow work."""
        for voice in (*self.named.values(), self.candidates[0]):
            voice.speak(["okay"], context)


def plan_voices(
    options: DubOptions, context: Context, saved: Mapping[str, str], match_by_default: bool
) -> VoicePlan:
    """Validates the voices of a dub that is to be spoken in `options.language`, and loads none of them."""
    is_given = "voice" in options.model_fields_set
    if is_given and options.voice == MATCH and options.tts:
        raise OptionError("Bad option: a speech service has no voice to match. Name one of its voices.")
    is_matching = options.voice == MATCH or (match_by_default and not is_given and not options.tts)
    if is_given and not is_matching:
        saved = {}
    names = (
        matching_candidates(options.language or DEFAULT_LANGUAGE, context) if is_matching else [options.voice]
    )
    return VoicePlan(
        named={speaker: _find(name, options, context) for speaker, name in options.speaker_voices.items()},
        saved={speaker: _find(name, options, context) for speaker, name in saved.items()},
        candidates=[_find(name, options, context) for name in names],
        is_matching=is_matching,
    )


def _find(name: str, options: DubOptions, context: Context) -> Voice:
    voice = find_voice(name, options, context)
    check_voice_language(voice, options)
    return voice


def matching_candidates(language: str, context: Context) -> list[str]:
    """Returns the voices to choose among, which together need no more than one download."""
    if not (names := stock_voices(language, context)):
        error = VoiceError(f"No stock voice speaks {without_region(language)}.")
        error.add_note(
            "Put a Piper voice that does in a folder and give --models DIR, or give --tts with the address "
            "of a speech service. `talkface transcribe --translate` makes subtitles with no voice."
        )
        raise error
    ready = [name for name in names if is_kokoro(name) or is_downloaded(name, context.models)]
    return ready or [next((name for name in names if name.endswith(PIPER_QUALITY)), names[0])]
