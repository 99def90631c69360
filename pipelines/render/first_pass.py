"""Opens footage and finds its speaker, for dubs, saved surveys and live sessions alike."""

from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Doubles, Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.faces.portrait import Portrait, read_portrait
from talkface.pipelines.media.audio.decode import NoAudioError, open_audio, read_samples
from talkface.pipelines.media.video.decode import Video, open_video, read_native_frames
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.generator import lip_motion_at
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.tracking.active_speaker import find_active_speakers
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.people import optional_recognizer
from talkface.pipelines.tracking.speaker import main_speaker, match_person, select_speaker
from talkface.pipelines.tracking.survey import Survey, make_survey
from talkface.pipelines.tracking.survey_file import read_survey

PHOTO_PIXELS = 1920  # A photo of the speaker is read with no side longer than this.


@dataclass(frozen=True)
class FootageSource:
    """A probed video, and how its speaker is to be chosen. It is also the engine's `FootageReader`."""

    video: Video
    photo_path: Path | None
    photo: Portrait | None  # The speaker is whoever this shows.
    options: SubjectOptions
    context: Context
    speaker_photos: Mapping[str, Portrait] = field(default_factory=dict)  # They are by the speaker's name.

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

    def survey(self) -> Survey:
        """Makes the first pass over the video, which may show nobody."""
        if self.photo or self.speaker_photos:
            recognizer = self._recognizer  # A missing one is reported before the pass.
            return make_survey(self.video, lambda: recognizer, self.context)
        load = partial(optional_recognizer, self.options.recognizer, builtin_pack(), self.context.models)
        return make_survey(self.video, load, self.context)

    def find_person(self, survey: Survey, photo: Portrait, description: str) -> int:
        embedding = self._recognizer.embed(photo.image, photo.face)
        return match_person(survey, embedding, self._recognizer, self.video, description)

    def find_active_speakers(
        self, survey: Survey, slots: Doubles, speakers: Sequence[str | None], taken: Collection[int] = ()
    ) -> list[list[int]]:
        """Returns the people whose lips moved with the video's sound in each of the `slots` [lines, 2]."""
        if not survey.tracks:
            return [[] for _ in speakers]
        predicted_cm, done = np.zeros((len(survey.times), 2), np.float32), 0
        with (
            suppress(NoAudioError),
            closing(read_samples(open_audio(self.video.path, self.context), self.context.limits)) as samples,
        ):
            for motion in lip_motion_at(survey.times, samples):
                lips, start, done = motion.lips, done, done + len(motion)
                predicted_cm[start:done] = np.column_stack([lips.gap_cm, lips.width_cm])
                self.context.report(Stage.DIARIZING, done * self.video.frame_seconds, self.video.seconds)
        return find_active_speakers(survey, self.video.frame_seconds, predicted_cm, slots, speakers, taken)

    def fingerprint(self) -> str:
        """Identifies the files and the speaker. Surveys store it, so it must be the same in every release."""
        photo_digest = self.photo_path and file_digest(self.photo_path)
        return f"{file_digest(self.video.path)} {photo_digest} {self.options.face}"

    def read(self, indices: Sequence[int]) -> Generator[Frame]:
        with closing(read_native_frames(self.video, self.context.limits, indices=indices)) as frames:
            for seconds, frame in frames:
                self.context.report(Stage.PREPARING, seconds, self.video.seconds)
                yield frame

    def fit_mesh(self, image: Image, near: Face) -> Face | None:
        return builtin_pack().measure(image, near)

    @cached_property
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
