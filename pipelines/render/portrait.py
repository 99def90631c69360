"""Plans and renders a portrait, whose head moves with the speech or as a driving video does."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.context import Context
from talkface.pipelines.engines import ENGINES, load_portrait_engine
from talkface.pipelines.engines.protocols import PortraitEngine, RenderInput
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.portrait import Portrait, read_portrait
from talkface.pipelines.faces.validation import validate_portrait
from talkface.pipelines.media.audio.decode import NoAudioError, open_audio
from talkface.pipelines.media.video.decode import Transparency, Video, open_video
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.driving import track_driver
from talkface.pipelines.motion.driving.driver import transfer_motion
from talkface.pipelines.motion.expressions import ExpressionEasing
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.motion.timing import SAME_LENGTH_SECONDS, fit_track, frame_count
from talkface.pipelines.motion.track import Track, load_track
from talkface.pipelines.options.motion import MotionOptions
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.options.video import PortraitOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.render.clip import Clip
from talkface.pipelines.render.plan import Plan
from talkface.pipelines.render.request import Request
from talkface.pipelines.runtime.prefetch import prefetch
from talkface.pipelines.speech.lines import expression_changes
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.text.tags import refuse_expressions
from talkface.pipelines.speech.timing import UnfittedLine
from talkface.pipelines.tracking.driver import check_driver

# A driving video is tracked this far past the speech, which is enough to tell that the rest would be cut.
DRIVER_MARGIN_SECONDS = SAME_LENGTH_SECONDS + 1


@dataclass(frozen=True)
class AnimateResult:
    output: Path
    frames: int
    fps: float
    size: tuple[int, int]  # Width and height, in pixels.
    engine: str
    device: str
    seed: int
    faces: int  # How many faces were found in the portrait.
    face: int  # Which of them speaks.
    missing: int  # How many frames of the driving video had no face, and were interpolated.
    transparency: Transparency | None  # What became of a background video's alpha.
    unfitted: list[UnfittedLine]  # These lines of subtitles were too long for their slots.


@dataclass(frozen=True)
class PortraitSubject:
    request: Request[PortraitOptions]
    portrait: Portrait | None  # Without it, the rest of the request can be checked but not rendered.
    driving_video: Video | None
    keypoints: Track | None
    driver_speaks: bool  # Whether the lips are the driver's too, because no other speech was given.

    @property
    def frame_size(self) -> tuple[int, int]:
        longest = self.request.options.max_size
        return self.request.layout.frame_size(self.portrait.size if self.portrait else (longest, longest))

    def count_frames(self, speech_seconds: float | None) -> int:
        driver = self.keypoints or self.driving_video
        return frame_count(speech_seconds or (driver.seconds if driver else 0), self.request.options.fps)

    def decode_start(self) -> None:
        if self.driving_video:
            check_driver(self.driving_video, self.request.context)

    def render(self, speech: Speech | None) -> Clip[AnimateResult]:
        assert self.portrait
        options, context, layout = self.request.options, self.request.context, self.request.layout
        render_input = self.make_render_input(speech)
        frames, track = render_input.frames, render_input.track
        context.report(Stage.LOADING)
        engine = load_portrait_engine(options.engine, options.device, context.models)
        times = np.arange(frames) / options.fps
        composition = Composition(layout, [self.portrait])
        return Clip(
            frames=self._draw(composition, engine, render_input, times),
            times=times,
            seconds=frames / options.fps,
            fps=options.fps,
            size=self.frame_size,
            audio=speech.original if speech else None,
            caption_boxes=composition.caption_boxes(),
            has_alpha=layout.is_transparent,
            result=AnimateResult(
                output=Path(self.request.destination.output or ""),
                frames=frames,
                fps=options.fps,
                size=self.frame_size,
                engine=options.engine,
                device=engine.device,
                seed=render_input.seed,
                faces=len(self.portrait.faces),
                face=options.face or 0,
                missing=track.missing if track else 0,
                transparency=layout.background_transparency,
                unfitted=list(speech.timing.unfitted) if speech and speech.timing else [],
            ),
        )

    def make_render_input(self, speech: Speech | None) -> RenderInput:
        """Tracks any driving video, and fits its motion to the length of the speech."""
        options, track = self.request.options, self.keypoints
        if self.driving_video:
            needed = speech.seconds + DRIVER_MARGIN_SECONDS if speech and options.fit != "stretch" else inf
            track = track_driver(
                self.driving_video, self.request.context, seconds=needed, recognizer=options.recognizer
            )
        frames = frame_count(speech.seconds if speech else track.seconds if track else 0, options.fps)
        return RenderInput(
            frames,
            options.choose_seed(),
            options.engine_options,
            speech=speech,
            track=track and fit_track(track, frames, options.fps, options.fit),
            retarget=options.retarget,
            fast_start=options.fast_start,
        )

    def _draw(
        self, composition: Composition, engine: PortraitEngine, render_input: RenderInput, times: Doubles
    ) -> Generator[Frame]:
        [portrait] = composition.portraits
        # The first of the motion is generated while the engine prepares the portrait.
        with prefetch(self._generate_motion(portrait, render_input)) as motion:
            prepared = engine.prepare_portrait(portrait)
            with closing(
                prepared.render(replace(render_input, motion=motion), self.request.context)
            ) as layers:
                yield from composition.frames([layers], times)

    def _generate_motion(self, portrait: Portrait, render_input: RenderInput) -> Generator[Motion]:
        options, speech, track = self.request.options, render_input.speech, render_input.track
        if not ENGINES[options.engine].takes_motion:
            return
        liveliness = MotionOptions.pick(options).liveliness
        driving = (
            transfer_motion(track, portrait, options.retarget, liveliness, lips=self.driver_speaks)
            if track
            else None
        )
        generator = MotionGenerator(options.fps, render_input.seed, liveliness, driving)
        changes = expression_changes(speech.lines if speech else ())
        ease = ExpressionEasing(options.fps, MotionOptions.pick(options).expression, changes)
        yield from map(ease, generator.generate(speech.chunks() if speech else (), render_input.frames))


def plan_portrait(
    request: Request[PortraitOptions], photo: Path | None, driving: Path | None, keypoints: Path | None
) -> Plan[AnimateResult]:
    options, context = request.options, request.context
    if driving and keypoints:
        raise OptionError("Give a driving video or a keypoint file, not both.")
    portrait = read_speaking_portrait(photo, options, options.max_size, context) if photo else None
    speech = request.probe_speech()
    if speech and not ENGINES[options.engine].takes_motion:
        refuse_expressions(speech.lines, f"the {options.engine} engine cannot change a face's expression")
    if not driving and not keypoints:
        if options.fit != "auto" or options.retarget not in (None, "fix_face"):
            raise OptionError("The retarget and fit options need a driving video or a keypoint file.")
        if not speech:
            raise OptionError("Give audio, text, a script, a driving video or a keypoint file.")
    subject = PortraitSubject(
        request,
        portrait,
        driving_video=open_video(driving, context) if driving else None,
        keypoints=load_track(keypoints, options.fps, context.limits) if keypoints else None,
        driver_speaks=not speech,
    )
    if driving and not speech:
        with suppress(NoAudioError):
            speech = Recording(open_audio(driving, context))
    return Plan(request, subject, speech)


def read_speaking_portrait(path: Path, options: SubjectOptions, max_size: int, context: Context) -> Portrait:
    """Reads a photo, and refuses it if the engine could not make the chosen face speak."""
    portrait = read_portrait(path, context, max_size, options.face or 0)
    validate_portrait(
        portrait.image, portrait.face, portrait.faces, ENGINES[options.engine].face_limits, path.name
    )
    return portrait
