"""Draws the presenters of each segment, who are portraits or one person in footage."""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from math import ceil
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from talkface.pipelines.arrays import Integers
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.compose.shots import FilmedPerson
from talkface.pipelines.context import Context
from talkface.pipelines.engines import load_dub_engine, load_portrait_engine
from talkface.pipelines.engines.protocols import Layer, PreparedFootage, PreparedPortrait, RenderInput
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.video.timeline import MAX_LOOP_BYTES, MAX_LOOP_SECONDS
from talkface.pipelines.media.video.yuv import Frame, samples_of
from talkface.pipelines.options.motion import MotionOptions
from talkface.pipelines.options.presentation import PresentOptions
from talkface.pipelines.progress import ignore_progress
from talkface.pipelines.render.dubbing.first_pass import FootageSource
from talkface.pipelines.render.presenting.segments import Segment
from talkface.pipelines.runtime.cache import FileCache
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.prefetch import prefetch
from talkface.pipelines.runtime.spool import Spool
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.survey_file import write_survey

SPAN_MARGIN_SECONDS = (
    0.2  # Where a visible span fades in or out, the filmed speech shows for nearly this long.
)


class DrawnPresenters(NamedTuple):
    layers: list[Iterator[list[Layer]]]  # For each presenter, this yields the layers of each frame.
    footage_frames: Integers | None = None  # [frames]: the index of each frame in the footage.


class Presenters(Protocol):
    """Everyone who presents. Each is prepared once, when the first segment that is not cached is drawn."""

    people: Sequence[Portrait | FilmedPerson]
    device: str
    digest: str  # This changes whenever they would look different.

    def draw(self, segment: Segment, composition: Composition) -> AbstractContextManager[DrawnPresenters]: ...


class PortraitPresenters:
    def __init__(self, portraits: Sequence[Portrait], options: PresentOptions, context: Context) -> None:
        self._options, self._context = options, replace(context, on_progress=ignore_progress)
        self._engine = load_portrait_engine(options.engine, options.device, context.models)
        self._prepared: list[PreparedPortrait] = []
        self.people: Sequence[Portrait | FilmedPerson] = portraits
        self.device = self._engine.device
        self.digest = " ".join(
            f"{portrait.image.shape} {hashlib.sha256(portrait.foreground.tobytes()).hexdigest()} "
            f"{hashlib.sha256(portrait.image.tobytes()).hexdigest()}"
            for portrait in portraits
        )

    @contextmanager
    def draw(self, segment: Segment, composition: Composition) -> Iterator[DrawnPresenters]:
        options = self._options
        with ExitStack() as stack:
            motions = [
                stack.enter_context(
                    prefetch(segment.generate_motion(index, options.seed, options.liveliness))
                )
                for index in range(len(self.people))
            ]
            self._prepared = self._prepared or list(map(self._engine.prepare_portrait, composition.portraits))
            render_input = RenderInput(segment.frames, options.seed, MotionOptions.pick(options))
            renders = [
                prepared.render(replace(render_input, motion=motion), self._context)
                for prepared, motion in zip(self._prepared, motions)
            ]
            yield DrawnPresenters([stack.enter_context(closing(render)) for render in renders])


class FootagePresenter:
    """Plays one stretch of footage back and forth, so that each segment starts and ends on one frame."""

    def __init__(
        self, source: FootageSource, saved_survey: Path | None, options: PresentOptions, cache: FileCache
    ) -> None:
        self._source, self._options = source, options
        self._quiet_context = replace(source.context, on_progress=ignore_progress)
        self._engine = load_dub_engine(options.engine, options.device, source.context.models)
        survey = saved_survey or self._find_or_make_survey(cache)
        self._footage = footage = source.find_speaker(survey)
        self._stretch = _choose_stretch(footage)
        self.people: Sequence[Portrait | FilmedPerson] = [
            FilmedPerson(footage.size, footage.shots(), 1 / footage.video.frame_seconds)
        ]
        self.device = self._engine.device
        self.digest = str(file_digest(survey))  # A survey holds the digest of its video.

    @contextmanager
    def draw(self, segment: Segment, composition: Composition) -> Iterator[DrawnPresenters]:
        speed = 1 / (segment.fps * self._footage.video.frame_seconds)
        offsets = _there_and_back(segment.frames, speed, len(self._stretch) - 1)
        indices, strengths = self._stretch.start + offsets, np.ones(segment.frames, np.float32)
        with prefetch(segment.generate_motion(0, self._options.seed, liveliness=0)) as motion:
            frames = zip(indices.tolist(), self._read(offsets))
            with closing(self._prepared.render(frames, motion, strengths, self._quiet_context)) as layers:
                yield DrawnPresenters([layers], indices)

    def _find_or_make_survey(self, cache: FileCache) -> Path:
        source, fingerprint = self._source, self._source.fingerprint()

        def write(path: Path) -> None:
            footage = source.find_speaker()
            arrays = self._engine.prepare_footage(footage, source).to_arrays()
            write_survey(path, replace(footage, prepared=arrays), fingerprint)

        entry = cache.entry("survey", fingerprint, self._options.recognizer, self._options.engine)
        return entry.find() or entry.save(".npz", write)

    @cached_property
    def _prepared(self) -> PreparedFootage:
        return self._engine.prepare_footage(self._footage, self._source)

    @cached_property
    def _decoded(self) -> tuple[Frame, Spool]:
        """Returns the stretch's first frame, and the samples of all its frames, which wait on disk."""
        with closing(replace(self._source, context=self._quiet_context).read(self._stretch)) as frames:
            first = next(frames)
            return first, Spool(np.dtype(np.uint8), map(samples_of, chain([first], frames)))

    def _read(self, offsets: Integers) -> Generator[Frame]:
        first, spool = self._decoded
        size = samples_of(first).size
        for offset in offsets.tolist():
            frame = first.copy()
            samples_of(frame).reshape(-1)[:] = spool.read(offset * size, (offset + 1) * size)
            yield frame


def _choose_stretch(footage: Footage) -> range:
    """Returns the start of the longest run of frames that has the speaker's mouth in view, and no cut.

    A run with no fade to or from a plain colour is preferred, and only `footage.loop` is known to be such.
    """
    margin = ceil(SPAN_MARGIN_SECONDS / footage.video.frame_seconds)
    runs = [
        range(span.frames.start + margin * span.fades_in, span.frames.stop - margin * span.fades_out)
        for span in footage.spans
    ]
    run = max(runs, key=len) or max((span.frames for span in footage.spans), key=len)
    run = range(max(run.start, footage.loop.start), min(run.stop, footage.loop.stop)) or run
    frame_bytes = 3 * footage.size[0] * footage.size[1]
    return run[
        : max(1, min(int(MAX_LOOP_SECONDS / footage.video.frame_seconds), MAX_LOOP_BYTES // frame_bytes))
    ]


def _there_and_back(frames: int, speed: float, furthest: int) -> Integers:
    """Returns a position for each frame, which moves by `speed` and makes a whole number of round trips."""
    if not furthest or frames < 2:
        return np.zeros(frames, int)
    travelled = np.arange(frames) * speed
    reach = travelled[-1] / (2 * ceil(travelled[-1] / (2 * furthest)))
    return np.round(reach - np.abs(travelled % (2 * reach) - reach)).astype(int)
