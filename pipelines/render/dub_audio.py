"""Mixes the audio track of a dub."""

from contextlib import suppress

from talkface.pipelines.context import Context
from talkface.pipelines.media.audio import mixing
from talkface.pipelines.media.audio.decode import AudioTrack, NoAudioError, open_audio
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.speech.recording import Speech


def mix_dub_audio(
    speech: Speech, video: Video, seconds: float, options: DubOptions, context: Context
) -> AudioTrack:
    track = mixing.pad_or_trim(speech.original, seconds)
    if options.keep_sound and not video.path.samefile(track.path):
        with suppress(NoAudioError):
            return mixing.duck_under(track, mixing.pad_or_trim(open_audio(video.path, context), seconds))
    return track
