"""A plan is a request that has been validated. Rendering it gives a clip."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Generic, Protocol

from talkface.pipelines.media.audio.music import add_music
from talkface.pipelines.options.video import VideoOptions
from talkface.pipelines.render.clip import Clip, ResultT
from talkface.pipelines.render.request import Request
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.sources import SpeechSource


class Subject(Protocol[ResultT]):
    """Who speaks in a video, such as a portrait or a person in footage, with their files probed."""

    @property
    def frame_size(self) -> tuple[int, int]:
        """An estimate of the video's width and height."""

    def count_frames(self, speech_seconds: float | None) -> int:
        """Estimates how many frames the video will have."""

    def decode_start(self) -> None:
        """Decodes the start of the subject's own files, to find the faults that probing cannot."""

    def render(self, speech: Speech | None) -> Clip[ResultT]:
        """Analyses the subject's files and returns its clip, without captions. No frame is drawn yet."""


@dataclass(frozen=True)
class Plan(Generic[ResultT]):
    """Validated options and probed inputs. Making one loads no engine or voice, and decodes no video."""

    request: Request[VideoOptions]
    subject: Subject[ResultT]
    speech: SpeechSource | None

    def __post_init__(self) -> None:
        self.request.captions.check(self.speech)
        frames = self.subject.count_frames(self.speech.seconds if self.speech else None)
        self.request.check_output_size(frames, self.subject.frame_size)

    def decode_start(self) -> int:
        """Finds the faults that a render would meet first, and returns an estimate of its frame count.

        This is for a job that will wait in a queue, so that its sender hears of such a fault at once.
        """
        seconds = self.speech.decode_start(self.request.context) if self.speech else None
        self.subject.decode_start()
        return self.subject.count_frames(seconds)


@contextmanager
def render(plan: Plan[ResultT]) -> Iterator[Clip[ResultT]]:
    """Yields the plan's clip. Its frames and audio can be read until the block ends."""
    request = plan.request
    with plan.speech.open(request.context) if plan.speech else nullcontext() as speech:
        clip = plan.subject.render(speech)
        with closing(clip.frames):
            request.check_output_size(len(clip.times), clip.size)  # The plan had only an estimate.
            clip = replace(clip, lines=request.captions.lines_of(speech, request.context))
            if request.music:
                clip = replace(
                    clip, audio=add_music(clip.audio, request.music, clip.seconds, request.context)
                )
            # A clip that has parts draws its captions on each of them, since they are encoded one by one.
            yield clip if clip.parts else replace(clip, frames=request.captions.burn_into(clip))
