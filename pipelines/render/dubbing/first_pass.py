"""Opens footage and finds its speaker, for dubs, saved surveys and live sessions alike."""

import functools
import hashlib
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Doubles, Image
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import DubEngine, PreparedFootage
from talkface.pipelines.errors import InputError, NoFaceError, OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.faces.portrait import Portrait, read_portrait
from talkface.pipelines.media.audio.decode import open_audio, read_samples
from talkface.pipelines.media.video.decode import Video, open_video, read_native_frames
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.generator import lip_motion_at
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from talkface.pipelines.motion.motion import Lips
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.progress import Stage, ignore_progress
from talkface.pipelines.render.dubbing.cache import DubCache
from talkface.pipelines.render.dubbing.shared_pass import ReadFrames, share_pass
from talkface.pipelines.runtime.background import run_in_background
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.tracking.active_speaker import find_active_speakers
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.people import optional_recognizer
from talkface.pipelines.tracking.speaker import main_speaker, match_person, select_speaker
from talkface.pipelines.tracking.survey import Survey, make_survey, take_turns
from talkface.pipelines.tracking.survey_file import read_everyone, read_survey, write_everyone

PHOTO_PIXELS = 1920  # A photo of the speaker is read with no side longer than this.
SPEAKERS_PER_PASS = 8  # The frames of many more would not fit in ffmpeg's command line on Windows.


@dataclass(frozen=True)
class FootageSource:
    """A probed video, and how its speaker is to be chosen. It is also the engine's `FootageReader`."""

    video: Video
    photo_path: Path | None
    photo: Portrait | None  # The speaker is whoever this shows.
    options: SubjectOptions
    context: Context
    speaker_photos: Mapping[str, Portrait] = field(default_factory=dict)  # They are by the speaker's name.
    cache: DubCache = field(default_factory=DubCache)
    wait_for_survey: Callable[[], Survey] | None = None  # This is set once the first pass has been started.
    shared_read: ReadFrames | None = None  # This gives frames from a pass that other speakers share.
    # Copies of a source share these. Each has an entry for every step of the lip model.
    _predicted_lips: dict[Path, Lips] = field(default_factory=dict)

    def find_speaker(self, saved_survey: Path | None = None) -> Footage:
        """Makes the first pass over the video, unless `saved_survey` holds its result."""
        if saved_survey:
            return read_survey(saved_survey, self.video, self.fingerprint(), self.context)
        survey = self.survey()
        if not survey.tracks:
            name = self.video.path.name
            raise NoFaceError(f"No face was found in {name}: use a video with a clear view of the speaker.")
        if self.photo:
            person = self.find_person(survey, self.photo, "the photo")
        else:
            person = main_speaker(survey) if self.options.face is None else self.options.face
        return select_speaker(survey, person, self.video)

    @contextmanager
    def surveying(self) -> Iterator["FootageSource"]:
        """Starts the first pass on another thread, and yields a source whose `survey` waits for it."""

        def work(context: Context) -> Survey:
            source = replace(self, context=context)
            with source.predicting_lips():  # Both the choice of speakers and the engine will ask for them.
                return source.survey()

        with run_in_background(work, self.context) as result:
            yield replace(self, wait_for_survey=result)

    @contextmanager
    def predicting_lips(self) -> Iterator[None]:
        """Does the work of `predict_lips` on another thread during the block, and then waits for it."""

        def work(context: Context) -> Lips:
            return replace(self, context=context)._lips_at_each_step()

        with run_in_background(work, self.context) as result:
            yield
            result()

    def survey(self) -> Survey:
        """Returns the result of the first pass over the video, which may show nobody."""
        return self.wait_for_survey() if self.wait_for_survey else self._find_survey()

    def prepare(self, engine: DubEngine, speakers: Sequence[Footage]) -> list[PreparedFootage]:
        """Has the engine prepare each speaker. Their mouths are collected in one pass over the video."""
        if len(speakers) == 1:
            return [self._prepare(engine, speakers[0])]
        self._lips_at_each_step()  # Otherwise each speaker's thread would compute it.
        unreported = replace(self.context, on_progress=ignore_progress)

        def work(footage: Footage, read: ReadFrames) -> PreparedFootage:
            return replace(self, context=unreported, shared_read=read)._prepare(engine, footage)

        works = [functools.partial(work, footage) for footage in speakers]
        groups = (works[first:][:SPEAKERS_PER_PASS] for first in range(0, len(works), SPEAKERS_PER_PASS))
        return [prepared for group in groups for prepared in share_pass(self.read, group)]

    def find_person(self, survey: Survey, photo: Portrait, description: str) -> int:
        embedding = self._recognizer.embed(photo.image, photo.face)
        return match_person(survey, embedding, self._recognizer, self.video, description)

    def find_active_speakers(
        self, survey: Survey, slots: Doubles, speakers: Sequence[str | None], taken: Collection[int] = ()
    ) -> list[list[int]]:
        """Returns the people whose lips moved with the video's sound in each of the `slots` [lines, 2]."""
        if not survey.tracks:
            return [[] for _ in speakers]
        lips = self.predict_lips(survey.times)
        predicted_cm = np.column_stack([lips.gap_cm, lips.width_cm]).astype(np.float32)
        return find_active_speakers(survey, self.video.frame_seconds, predicted_cm, slots, speakers, taken)

    def predict_lips(self, times: Doubles) -> Lips:
        """Returns the lip model's output for the video's own sound. Without usable sound, the lips rest."""
        lips = self._lips_at_each_step()
        return lips.at((times * STEPS_PER_SECOND).clip(0, len(lips) - 1))

    def fingerprint(self) -> str:
        """Identifies the files and the speaker. Surveys store it, so it must be the same in every release."""
        photo_digest = self.photo_path and file_digest(self.photo_path)
        return f"{file_digest(self.video.path)} {photo_digest} {self.options.face}"

    def read(self, indices: Sequence[int]) -> Generator[Frame]:
        if self.shared_read:
            yield from self.shared_read(indices)
            return
        with closing(read_native_frames(self.video, self.context.limits, indices=indices)) as frames:
            for seconds, frame in frames:
                self.context.report(Stage.PREPARING, seconds, self.video.seconds)
                yield frame

    def fit_mesh(self, image: Image, near: Face) -> Face | None:
        return builtin_pack().measure(image, near)

    def _prepare(self, engine: DubEngine, footage: Footage) -> PreparedFootage:
        """Has the engine prepare one speaker, from what a saved survey or the cache holds if it can."""
        if footage.prepared or not self.cache.folder:
            return engine.prepare_footage(footage, self)
        # A speaker's number can change with the recogniser, but what was seen of them cannot.
        seen = hashlib.sha256()
        for block in footage.observations.blocks():
            seen.update(block.tobytes())
        key = "mouths", type(engine).__name__, seen.hexdigest()
        saved = self.cache.load_arrays(key)
        prepared = engine.prepare_footage(replace(footage, prepared=saved or {}), self)
        if not saved:
            self.cache.save_arrays(key, prepared.to_arrays)
        return prepared

    def _lips_at_each_step(self) -> Lips:
        """Runs the lip model once. It needs no frame times, so it need not wait for the first pass."""
        if (path := self.video.path) not in self._predicted_lips:
            try:
                self._predicted_lips[path] = Lips.join(list(self._predict_lips()))
            except InputError:  # Whoever needs the sound itself will report its fault.
                self._predicted_lips[path] = Lips.at_rest(1)
        return self._predicted_lips[path]

    def _predict_lips(self) -> Iterator[Lips]:
        track, seconds, done = open_audio(self.video.path, self.context), self.video.seconds, 0
        times = np.arange(ceil(seconds * STEPS_PER_SECOND) + 1) / STEPS_PER_SECOND
        with closing(read_samples(track, self.context.limits)) as samples:
            for motion in lip_motion_at(times, samples):
                done += len(motion)
                self.context.report(Stage.READING_AUDIO, min(done / STEPS_PER_SECOND, seconds), seconds)
                yield motion.lips

    def _find_survey(self) -> Survey:
        @functools.cache
        def load() -> Recognizer | None:
            if self.photo or self.speaker_photos:
                return self._recognizer
            return optional_recognizer(self.options.recognizer, builtin_pack(), self.context.models)

        if self.photo or self.speaker_photos:
            load()  # A missing one is reported before the pass.
        name = self.options.recognizer
        folders = self.context.models, Path(name).expanduser() if name else None
        key = "survey", name, *map(self.cache.versions_of, folders)
        if saved := self.cache.load(key, read_everyone):
            needs_recognizer = take_turns([track.frames for track in saved.tracks])
            # It is stale if it lacked a recogniser that has been installed since.
            if saved.had_recognizer or not (needs_recognizer and load()):
                return saved
        survey = make_survey(self.video, load, self.context)
        self.cache.save(key, lambda path: write_everyone(path, survey))
        return survey

    @functools.cached_property
    def _recognizer(self) -> Recognizer:
        return load_recognizer(self.options.recognizer, builtin_pack(), self.context.models)


def probe_footage(
    path: Path,
    photo: Path | None,
    options: SubjectOptions,
    context: Context,
    speaker_photos: Mapping[str, Path] | None = None,
) -> FootageSource:
    """Validates footage without decoding it, so it cannot tell whether the speaker is in it."""
    if photo and options.face is not None:
        raise OptionError("Give a face's number or a photo of the person, not both.")
    video = open_video(path, context)
    portrait = read_portrait(photo, context, PHOTO_PIXELS) if photo else None
    portraits = {
        name: read_portrait(file, context, PHOTO_PIXELS) for name, file in (speaker_photos or {}).items()
    }
    return FootageSource(video, photo, portrait, options, context, portraits)
