"""Changes to the sound that a video carries."""

from dataclasses import replace

import ffmpeg

from talkface.pipelines.media.audio.decode import AudioTrack

COMMON = {"sample_rates": 48000, "channel_layouts": "stereo", "sample_fmts": "fltp"}
# The old sound falls by about 18 dB under speech at a usual level, and comes back over half a second.
DUCKING = {"threshold": 0.01, "ratio": 10, "attack": 15, "release": 500}


def pad_or_trim(sound: AudioTrack, seconds: float) -> AudioTrack:
    """Cut short, or followed by silence."""
    played = sound.played.filter("apad", whole_dur=seconds).filter("atrim", end=seconds)
    return replace(sound, played=played, seconds=seconds)


def change_tempo(sound: AudioTrack, speed: float) -> AudioTrack:
    """At the same pitch."""
    return replace(sound, played=sound.played.filter("atempo", speed), seconds=sound.seconds / speed)


def duck_under(speech: AudioTrack, old: AudioTrack) -> AudioTrack:
    """The speech with the old sound ducked under it. Both are equally long."""
    voice = speech.played.filter("aformat", **COMMON).asplit()
    ducked = ffmpeg.filter([old.played.filter("aformat", **COMMON), voice[0]], "sidechaincompress", **DUCKING)
    mixed = ffmpeg.filter([voice[1], ducked], "amix", normalize=0, duration="first")
    return replace(speech, played=mixed.filter("alimiter", level=0, latency=1), stereo=True)
