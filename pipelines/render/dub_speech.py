"""Chooses where a dub's speech comes from."""

from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.first_pass import FootageSource
from talkface.pipelines.render.request import Request
from talkface.pipelines.speech.sources import SpeechSource


def probe_dub_speech(request: Request[DubOptions], source: FootageSource | None) -> SpeechSource | None:
    return request.probe_speech()
