"""Chooses where a dub's speech comes from, and joins the steps that a translation takes.

Those steps are transcription, diarization, translation, the choice of voices and timed narration.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.media.audio.decode import NoAudioError, open_audio
from talkface.pipelines.options.speech import without_region
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.dubbing.cache import CachedVoice, DubCache
from talkface.pipelines.render.dubbing.first_pass import FootageSource
from talkface.pipelines.render.dubbing.translation_file import (
    TranslationNote,
    format_translation,
    read_note,
    translation_path,
)
from talkface.pipelines.render.dubbing.voices import MATCH, VoicePlan, plan_voices
from talkface.pipelines.render.dubbing.window import dub_window
from talkface.pipelines.render.request import Request
from talkface.pipelines.runtime.checkpoints import cached_checkpoints, remove_checkpoints
from talkface.pipelines.speech.asr.transcription import check_language
from talkface.pipelines.speech.diarization.speakers import diarize
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.sources import SpeechSource
from talkface.pipelines.speech.subtitles.dialogue import join_sentences
from talkface.pipelines.speech.subtitles.files import read_subtitles
from talkface.pipelines.speech.text.script import is_subtitles, read_script
from talkface.pipelines.speech.timed import TimedNarration, plan_timed_narration
from talkface.pipelines.speech.timing import Window
from talkface.pipelines.speech.translation import (
    Translator,
    find_speech_translator,
    find_translator,
    transcribe_for,
    translate_lines,
)
from talkface.pipelines.speech.tts.narration import Narration, plan_narration
from talkface.pipelines.speech.tts.voice import Voice


class NoSpeechError(InputError):
    code = "no_speech"


def probe_dub_speech(request: Request[DubOptions], source: FootageSource | None) -> SpeechSource | None:
    """Validates a dub's speech, its translator and its voices. A mere check has no `source`."""
    options = request.options
    window = dub_window(options, source.video if source else None)
    if request.audio and options.translate:
        raise OptionError("Give audio or translate, not both: the video's own speech is what is translated.")
    if request.audio or (request.script and options.text is not None):
        _refuse_speaker_voices(options)
        return request.probe_speech(window)  # This also refuses two kinds of speech together.
    text = read_script(request.script) if request.script else options.text
    if text is not None and is_subtitles(text):
        return _plan_subtitles(text, request, source, window)
    if text is None and options.translate:
        return _plan_transcription(request, source, window)
    if options.translate:
        raise OptionError("Only subtitles or the video's own speech can be translated, and not plain text.")
    _refuse_speaker_voices(options)
    if text is not None and options.voice == MATCH:
        return _plan_matched_script(text, request, source)
    return request.probe_speech(window)


def saved_translation(speech: SpeechSource) -> Path | None:
    """Returns the file in which a dub's speech saves its translation, if it makes one."""
    return translation_path(speech.request) if isinstance(speech, DubbedLines) and speech.translator else None


@dataclass(frozen=True)
class DubbedLines:
    """A `SpeechSource` for subtitles or the footage's own speech, with a voice for each speaker."""

    request: Request[DubOptions]
    source: FootageSource | None
    voice_options: DubOptions  # Their language is the one that the dub is spoken in.
    window: Window
    cues: Sequence[Line]  # There are none if the footage is to be transcribed.
    seconds: float
    voices: VoicePlan
    translator: Translator | None
    old_sound: Recording | None  # This is None if the footage is silent, or its sound is not needed.

    @cached_property
    def cache(self) -> DubCache:
        """Only a translation starts one. A caller with its own `checkpoints` gets none, as a server must."""
        if not self.source or self.request.checkpoints:
            return DubCache()
        return DubCache.of(self.source.video.path, may_create=bool(self.translator))

    @property
    def lines(self) -> Sequence[Line]:
        """These are not known before they are translated."""
        return () if self.translator else self.cues

    def decode_start(self, context: Context) -> float:
        if self.old_sound:
            self.old_sound.decode_start(context)
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        checkpoints = None
        if self.translator:
            assert self.source
            self.translator.fetch(context)
            self.voices.try_out(context)
            video, target = self.source.video.path, self.translator.target
            checkpoints = self.request.checkpoints or cached_checkpoints(video, target)
        with _open_if_any(self.old_sound, context) as old:
            lines = self._original_lines(old, checkpoints, context)
            voices = self.voices.choose(lines, old, context)
        if self.translator:
            lines = self._save(translate_lines(lines, self.translator, context, checkpoints), voices)
        options = self.voice_options
        settings = options.language, options.tts, options.tts_model, self.cache.versions_of(context.models)
        voices = {speaker: CachedVoice(voice, self.cache, settings) for speaker, voice in voices.items()}
        with self.narration(lines, voices).open(context) as speech:
            yield speech
        if checkpoints:  # The video has been written.
            remove_checkpoints(checkpoints)

    def narration(self, lines: Sequence[Line], voices: Mapping[str | None, Voice]) -> TimedNarration:
        context = self.request.context
        return plan_timed_narration(lines, voices.__getitem__, self.voice_options, context, self.window)

    def _original_lines(self, old: Speech | None, checkpoints: Path | None, context: Context) -> list[Line]:
        """Returns the lines in their first language, with their speakers if those are needed."""
        if old is None:
            return list(self.cues)
        lines = list(self.cues) or self._transcribe(old, checkpoints, context)
        return diarize(old, lines, None, context) if _needs_diarization(self.cues, self.voices) else lines

    def _transcribe(self, old: Speech, checkpoints: Path | None, context: Context) -> list[Line]:
        lines = transcribe_for(self.translator, old, self.request.options.language_code, context, checkpoints)
        if not lines:
            raise NoSpeechError(
                f"No speech was heard in {old.original.path.name}, so there is nothing to translate. "
                "Give its subtitles as the script."
            )
        return lines

    def _save(self, lines: Sequence[Line], voices: Mapping[str | None, Voice]) -> list[Line]:
        """Saves the translation, and returns its lines exactly as a dub from that file will read them.

        It is saved before it is spoken, so that the user can correct a line that no voice can read.
        """
        assert self.request.options.translate
        names = {speaker or "": voice.name for speaker, voice in voices.items()}
        subtitles = format_translation(lines, self.request.options.translate, names)
        if path := translation_path(self.request):
            self.request.save_editable_file(path, "translation", subtitles)
        return read_subtitles(subtitles)


@dataclass(frozen=True)
class MatchedScript:
    """A `SpeechSource` for a script with no times, which is read by the voice nearest to the footage's."""

    draft: Narration  # It has the first of the candidates as its voice.
    voices: VoicePlan
    old_sound: Recording | None

    @property
    def seconds(self) -> float:
        return self.draft.seconds

    @property
    def lines(self) -> Sequence[Line]:
        return self.draft.lines

    def decode_start(self, context: Context) -> float:
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        with _open_if_any(self.old_sound, context) as old:
            voice = self.voices.choose([Line("", 0, old.seconds if old else 0)], old, context)[None]
        with replace(self.draft, voice=voice).open(context) as speech:
            yield replace(speech, voices={"": voice.name})


def _plan_transcription(
    request: Request[DubOptions], source: FootageSource | None, window: Window
) -> DubbedLines:
    options = request.options
    check_language(options.language_code)
    translator = find_speech_translator(options, options.language_code)
    voice_options = _spoken_in(options, options.translate)
    voices = plan_voices(voice_options, request.context, {}, match_by_default=True)
    _check_saving(request)
    old_sound = _probe_old_sound(source, needed_for="translate. Give its subtitles as the script")
    seconds = source.video.seconds if source else 0
    return DubbedLines(request, source, voice_options, window, (), seconds, voices, translator, old_sound)


def _plan_subtitles(
    text: str, request: Request[DubOptions], source: FootageSource | None, window: Window
) -> DubbedLines:
    options, note = request.options, read_note(text)
    names = [*options.speaker_faces, *options.speaker_voices, *(source.speaker_photos if source else ())]
    cues = read_subtitles(text, names)
    translator = _subtitle_translator(options, note)
    if translator:
        _check_saving(request)
        cues = join_sentences(cues, translator.source or options.language_code or "en")
    voice_options = _spoken_in(
        options, options.translate or options.language or (note.language if note else None)
    )
    saved = note.voices if note and not translator else {}
    voices = plan_voices(voice_options, request.context, saved, bool(translator or note))
    old_sound, fixed = None, {}
    if not (needs_speakers := _needs_diarization(cues, voices)):
        fixed = voices.fixed_voices(cues)
    if needs_speakers or any(cue.speaker not in fixed for cue in cues):
        old_sound = _probe_old_sound(source, "match a voice to" if options.voice == MATCH else None)
    planned = DubbedLines(request, source, voice_options, window, cues, 0, voices, translator, old_sound)
    # Planning the narration with any voices finds the faults of the subtitles.
    draft = planned.narration(
        cues, {cue.speaker: fixed.get(cue.speaker, voices.candidates[0]) for cue in cues}
    )
    return replace(planned, seconds=draft.seconds)


def _plan_matched_script(
    text: str, request: Request[DubOptions], source: FootageSource | None
) -> MatchedScript:
    voices = plan_voices(request.options, request.context, {}, match_by_default=True)
    draft_options = request.options.model_copy(update={"voice": voices.candidates[0].name})
    draft = plan_narration(text, draft_options, request.context)
    return MatchedScript(draft, voices, _probe_old_sound(source, needed_for="match a voice to"))


def _subtitle_translator(options: DubOptions, note: TranslationNote | None) -> Translator | None:
    """Returns None if no translation is asked for, or the subtitles are that translation already."""
    language = without_region(note.language) if note else options.language_code
    if not options.translate or (note and language == without_region(options.translate)):
        return None
    return find_translator(options, language)


def _needs_diarization(cues: Sequence[Line], voices: VoicePlan) -> bool:
    """Speakers are told apart by voice if the subtitles name none, and they may get different voices."""
    if not cues:
        return True
    is_unnamed = not any(cue.speaker for cue in cues) and "" not in voices.saved
    return is_unnamed and (voices.is_matching or bool(voices.named))


def _spoken_in(options: DubOptions, language: str | None) -> DubOptions:
    return options.model_copy(update={"language": language})


def _check_saving(request: Request[DubOptions]) -> None:
    if path := translation_path(request):
        request.check_editable_file(path, "translation")


def _refuse_speaker_voices(options: DubOptions) -> None:
    if options.speaker_voice:
        raise OptionError("The speaker_voice option needs subtitles or translate.")


def _probe_old_sound(source: FootageSource | None, needed_for: str | None) -> Recording | None:
    """Returns the footage's sound. Silent footage is an error if `needed_for` says what its sound is for."""
    try:
        return Recording(open_audio(source.video.path, source.context)) if source else None
    except NoAudioError:
        if source and needed_for:
            raise NoAudioError(f"{source.video.path.name} has no sound to {needed_for}.") from None
        return None


def _open_if_any(recording: Recording | None, context: Context) -> AbstractContextManager[Speech | None]:
    return recording.open(context) if recording else nullcontext()
