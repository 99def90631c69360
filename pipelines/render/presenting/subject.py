"""Renders each span of a presentation as a clip that the cache can keep, and joins the clips."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median_low
from typing import cast

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.backgrounds import Background
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.compose.layout import PRESENTATION_SIZE
from talkface.pipelines.compose.text_rendering import burn_cues
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.video.chapters import Chapter
from talkface.pipelines.media.video.decode import Transparency
from talkface.pipelines.media.video.timeline import read_repeating
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.timing import frame_count
from talkface.pipelines.options.presentation import PresentOptions
from talkface.pipelines.options.speakers import SpeakerOptions
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.render.clip import Clip, join_frames
from talkface.pipelines.render.dubbing.first_pass import FootageSource
from talkface.pipelines.render.presenting.presenters import FootagePresenter, PortraitPresenters, Presenters
from talkface.pipelines.render.presenting.segments import SegmentReader, cues_within
from talkface.pipelines.render.presenting.soundtrack import Soundtrack, Span
from talkface.pipelines.render.presenting.title_cards import draw_title_card
from talkface.pipelines.render.request import Request
from talkface.pipelines.runtime.cache import FileCache
from talkface.pipelines.runtime.digests import DigestCache
from talkface.pipelines.scenes.scene import Scene
from talkface.pipelines.scenes.slides import Slide
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.subtitles.cues import make_cues

# These options reach the frames only through the speech or the photos, which have digests of their own.
NOT_IN_FRAMES = {*VoiceOptions.model_fields, *SpeakerOptions.model_fields, "captions"}
SLIDE_SHAPE_HEIGHT = 9000  # A slide's shape is given to the layout as a size of this height.


@dataclass(frozen=True)
class PresentResult:
    output: Path
    frames: int
    fps: float
    seconds: float
    size: tuple[int, int]  # Width and height, in pixels.
    engine: str
    device: str
    seed: int
    scenes: int
    chapters: list[Chapter]
    segments: int  # The video is joined from this many parts. A long scene has several.
    reused_segments: int  # This many of them were in the cache.
    voices: dict[str, str]  # The voice of each speaker. One with no name is "".
    transcript: str | None  # This is the file in which a recording's lines were saved.
    transparency: Transparency | None  # What became of a background video's alpha.


@dataclass(frozen=True)
class PresentationSubject:
    request: Request[PresentOptions]
    scenes: Sequence[Scene]
    portraits: Sequence[Portrait]  # There are these or footage, unless the plan is only a check.
    footage: FootageSource | None
    saved_survey: Path | None
    fps: float
    cache: FileCache
    # These are the digests of the files that may show on any frame, from before the files were read.
    file_digests: Mapping[str, tuple[Path, str | None]]
    transcript_file: Path | None

    @property
    def frame_size(self) -> tuple[int, int]:
        return self.request.layout.frame_size(PRESENTATION_SIZE)

    def count_frames(self, speech_seconds: float | None) -> int:
        return frame_count(speech_seconds or 0, self.fps)

    def decode_start(self) -> None:
        """Decodes nothing, because the photos and slides were decoded when the plan was made."""

    def render(self, speech: Speech | None) -> Clip[PresentResult]:
        assert isinstance(speech, Soundtrack)
        options, context = self.request.options, self.request.context
        context.report(Stage.LOADING)
        presenters: Presenters = (
            FootagePresenter(self.footage, self.saved_survey, options, self.cache)
            if self.footage
            else PortraitPresenters(self.portraits, options, context)
        )
        renderer = _SpanRenderer(self, speech, presenters)
        parts = [renderer.clip_of(span) for span in speech.spans]
        joined, chapters = join_frames(parts), self._chapters(speech.spans)
        result = PresentResult(
            output=Path(self.request.destination.output or ""),
            frames=len(joined.times),
            fps=self.fps,
            seconds=len(joined.times) / self.fps,
            size=joined.size,
            engine=options.engine,
            device=presenters.device,
            seed=options.seed,
            scenes=len(self.scenes),
            chapters=chapters,
            segments=len(parts),
            reused_segments=sum(joined.result),
            voices=dict(speech.voices),
            transcript=str(self.transcript_file) if self.transcript_file else None,
            transparency=self.request.layout.background_transparency,
        )
        clip = cast(Clip[PresentResult], joined)  # Its result is replaced here.
        return replace(
            clip, audio=speech.original, chapters=chapters, is_footage=bool(self.footage), result=result
        )

    def _chapters(self, spans: Sequence[Span]) -> list[Chapter]:
        starts = {span.scene: span.frames.start / self.fps for span in reversed(spans)}
        titled = [(starts[index], scene.title) for index, scene in enumerate(self.scenes) if scene.title]
        ends = [*titled, (spans[-1].frames.stop / self.fps, "")]
        return [Chapter(start, end, title) for (start, title), (end, _) in pairwise(ends)]


class _SpanRenderer:
    """Holds what all the spans of one render share."""

    def __init__(self, subject: PresentationSubject, soundtrack: Soundtrack, presenters: Presenters) -> None:
        self._subject, self._presenters = subject, presenters
        request, options = subject.request, subject.request.options
        self._context, self._font = request.context, request.captions.font
        self._composition = Composition(request.layout, presenters.people, _typical_shape(subject.scenes))
        speakers = list(options.speaker_photos) if len(options.speaker) > 1 else [None]
        self._segments = SegmentReader(soundtrack, speakers, options.expression, subject.fps)
        self._cues = make_cues(soundtrack.lines, soundtrack.seconds) if self._font else []
        if self._font:
            self._font.check("".join(cue.text for cue in self._cues))
        self._scene_starts = {span.scene: span.frames.start for span in reversed(soundtrack.spans)}
        self._digest_file = DigestCache()
        self._slide_files: dict[Path, str | None] = {}
        self._slide_digests = [self._digest_slide(scene.slide) for scene in subject.scenes]
        # A scene that lacks the slide that others have shows the title of its chapter.
        has_slides = any(self._slide_digests)
        own_titles = [scene.title or "" for scene in subject.scenes]
        titles: Iterable[str] = accumulate(own_titles, lambda last, title: title or last)
        self._card_titles = [title if has_slides else None for title in titles]
        self._shared_inputs = (
            options.model_dump(exclude=NOT_IN_FRAMES, exclude_unset=True),
            {name: digest for name, (_, digest) in subject.file_digests.items()},
            (presenters.digest, presenters.device, subject.fps, request.destination.format),
            (self._composition.size, self._composition.regions),
        )
        self._frames_done = self._frames_to_render = 0

    def clip_of(self, span: Span) -> Clip[bool]:
        """Returns the span's clip, whose result says whether the cache has it."""
        subject, fps = self._subject, self._subject.fps
        slide, background = subject.scenes[span.scene].slide, subject.request.layout.background
        entry = subject.cache.entry(
            "segment",
            self._shared_inputs,
            self._segments.read(span.frames).digest(),
            cues_within(self._cues, span.frames, fps),
            self._slide_digests[span.scene] or self._card_titles[span.scene],
            # Where a picture moves, it matters when the span starts.
            self._frames_into_scene(span) if slide and slide.video else None,
            span.frames.start if background and background.video else None,
        )
        is_cached = bool(subject.request.destination.format and entry.find())
        self._frames_to_render += 0 if is_cached else len(span.frames)
        return Clip(
            frames=self._draw(span),
            times=np.arange(len(span.frames)) / fps,
            seconds=len(span.frames) / fps,
            fps=fps,
            size=self._composition.size,
            has_alpha=subject.request.layout.is_transparent,
            cache_entry=entry,
            result=is_cached,
        )

    def _draw(self, span: Span) -> Generator[Frame]:
        fps, composition = self._subject.fps, self._composition
        times, slide = np.arange(len(span.frames)) / fps, self._subject.scenes[span.scene].slide
        with self._presenters.draw(self._segments.read(span.frames), composition) as drawn:
            frames = composition.frames(
                drawn.layers,
                self._frames_into_scene(span) / fps + times,
                self._open_slide(slide) if slide else self._title_card(span.scene),
                drawn.footage_frames,
                start=self._scene_starts[span.scene] / fps,
            )
            with closing(frames):
                if self._font:
                    boxes = composition.caption_boxes(drawn.footage_frames)
                    frames = burn_cues(
                        frames, times, cues_within(self._cues, span.frames, fps), self._font, boxes
                    )
                for frame in frames:
                    self._frames_done += 1
                    total = max(self._frames_to_render, self._frames_done)
                    self._context.report(Stage.RENDERING, self._frames_done, total)
                    yield frame
        self._check_unchanged(slide)

    def _frames_into_scene(self, span: Span) -> int:
        return span.frames.start - self._scene_starts[span.scene]

    def _open_slide(self, slide: Slide) -> Background:
        """A video plays once, and then holds its last frame. Only a GIF repeats."""
        picture, video = slide.draw(self._composition.slide_size, self._context), slide.video
        if not video:
            return Background(picture)
        repeats = slide.path.suffix.lower() == ".gif"
        last_seconds = np.inf if repeats else video.seconds - video.start - video.frame_seconds / 2

        def read_at(times: Iterable[float]) -> Generator[Image]:
            own_times = (min(seconds, last_seconds) for seconds in times)
            return read_repeating(video, own_times, self._context.limits)

        return Background(picture, video, read_at)

    def _title_card(self, scene: int) -> Background | None:
        if (title := self._card_titles[scene]) is None:
            return None
        font_file, _ = self._subject.file_digests.get("font", (None, None))
        return Background(draw_title_card(title, self._composition.slide_size, font_file))

    def _digest_slide(self, slide: Slide | None) -> str | None:
        if not slide:
            return None
        self._context.report(Stage.LOADING)
        self._slide_files.setdefault(slide.path, self._digest_file(slide.path))
        return slide.digest(self._composition.slide_size)

    def _check_unchanged(self, slide: Slide | None) -> None:
        """Keeps frames out of the cache if a file that they show has changed since its digest was taken."""
        shown = [*self._subject.file_digests.values()]
        for path, digest in shown + ([(slide.path, self._slide_files[slide.path])] if slide else []):
            if self._digest_file(path) != digest:
                raise InputError(
                    f"{path.name} was changed during the render. Run it again: the finished scenes are kept."
                )


def _typical_shape(scenes: Sequence[Scene]) -> tuple[int, int] | None:
    aspects = [scene.slide.aspect for scene in scenes if scene.slide]
    return (round(median_low(aspects) * SLIDE_SHAPE_HEIGHT), SLIDE_SHAPE_HEIGHT) if aspects else None
