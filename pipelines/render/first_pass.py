"""Opens footage and finds its speaker, for dubs, saved surveys and live sessions alike."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.faces.portrait import Portrait, read_portrait
from talkface.pipelines.media.video.decode import Video, open_video, read_native_frames
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.people import LoadRecognizer, optional_recognizer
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

    def find_speaker(self, saved_survey: Path | None = None) -> Footage:
        """Makes the first pass over the video, unless `saved_survey` holds its result."""
        if saved_survey:
            return read_survey(saved_survey, self.video, self.fingerprint(), self.context)
        name, models = self.options.recognizer, self.context.models
        if self.photo:
            recognizer = load_recognizer(name, builtin_pack(), models)
            embedding = recognizer.embed(self.photo.image, self.photo.face)
            survey = self._survey(lambda: recognizer)
            person = match_person(survey, embedding, recognizer, self.video)
        else:
            survey = self._survey(lambda: optional_recognizer(name, builtin_pack(), models))
            person = main_speaker(survey) if self.options.face is None else self.options.face
        return select_speaker(survey, person, self.video)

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

    def _survey(self, load: LoadRecognizer) -> Survey:
        survey = make_survey(self.video, load, self.context)
        if not survey.tracks:
            name = self.video.path.name
            raise NoFaceError(f"No face was found in {name}: use a video with a clear view of the speaker.")
        return survey


def probe_footage(path: Path, photo: Path | None, options: SubjectOptions, context: Context) -> FootageSource:
    """Validates footage without decoding it, so it cannot tell whether the speaker is in it."""
    if photo and options.face is not None:
        raise OptionError("Give a face's number or a photo of the person, not both.")
    video = open_video(path, context)
    portrait = read_portrait(photo, context, PHOTO_PIXELS) if photo else None
    return FootageSource(video, photo, portrait, options, context)
