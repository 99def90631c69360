"""Compares the lite engine's videos with real ones: `python -m benchmarks.lite_quality FOLDER`.

Everything is measured on the decoded MP4, by the same face mesh that measures the real clips.
"""

import argparse
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from talkface.pipelines import animate
from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Image
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.models.recognizer import Recognizer, load_recognizer_folder
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.media.image.raster import LUMA
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.runtime.inference.sessions import Runtime
from training.clips.dataset import FPS, TrainingClip, list_clips, read_sound, track_meshes
from training.clips.reference_frame import ReferenceFrame
from training.faces import dlib_resnet
from training.lips.data.forced_alignment import closures, find, recognize_letters

PORTRAIT = Path(__file__).parents[1] / "examples/grace_hopper.jpg"
LAGS = range(-8, 9)  # These lags are tried, in frames.
# The lips are closed on a letter if, within NEAR_LETTER_S of it, their gap falls below CLOSED_GAP_CM.
NEAR_LETTER_S = 0.09
CLOSED_GAP_CM = 0.1
SPEECH_MARGIN_S = 0.3  # The lips may move for this long before the first letter and after the last.
SENTENCES = {
    "en-us": "Maybe Peter bought a blue boat. We moved the food to a cool room by the map, too soon.",
    "de": "Mein Bruder packt am Abend bunte Blumen und Papier in die Mappe, bevor Paul mit dem Bus kommt.",
    "es": "Mi padre compra pan y bebe vino en el pueblo, pero María prefiere mirar el mapa del mundo.",
    "fr": "Mon père prépare une belle pomme pour Marie, mais beaucoup de monde préfère le pain au beurre.",
    "ru": "Мама купила папе большую белую рубашку, потому что Борис опять был в Москве.",
    "hi": "मेरे पापा बाज़ार में आम और पपीता बेचते हैं, पर माँ बच्चों को पुस्तक पढ़ाती है।",
}


@dataclass(frozen=True)
class TrackedVideo:
    """Holds a video's frames and their face meshes."""

    frames: list[Image]
    meshes: Floats

    @classmethod
    def render(cls, portrait: Path, sound: Path, folder: Path) -> "TrackedVideo":
        result = animate(portrait, sound, folder / "video.mp4", fps=FPS, seed=1, max_size=448, mark=False)
        frames = [frame for _, frame in read_frames(result.output)]
        return cls(frames, track_meshes(frames))

    def column(self, index: int) -> Floats:
        """Returns one of the measures of `landmarks.measure`, for every frame."""
        return np.array([landmarks.measure(mesh)[index] for mesh in self.meshes])

    def flicker(self) -> float:
        """Returns how far the mouth's inside differs from its neighbouring frames' mean.

        The result is a percentage of the skin's brightness.
        """
        reference = ReferenceFrame(self.frames[0], self.meshes[0])
        _, crops, layout = reference.align(self.frames, self.meshes)
        inside = layout[:, 0] > 0.99
        change = np.abs(np.diff(crops.transpose(0, 2, 3, 1) @ LUMA, 2, axis=0)) / 2
        return float(
            100 * change[inside[2:] & inside[1:-1] & inside[:-2]].mean() / (reference.mouth.palette[0] @ LUMA)
        )

    def distances(self, portrait: Image, recognizer: Recognizer) -> list[float]:
        """Returns the distance from the portrait's identity, on every twelfth frame."""
        pictures = (portrait, *self.frames[6::12])
        first, *rest = (recognizer.embed(picture, find_faces(picture)[0]) for picture in pictures)
        return [1 - recognizer.similarity(first, other) for other in rest]


@cache
def letters(sound: Path) -> tuple[str, Doubles]:
    return recognize_letters(read_sound(sound))


def correlation_by_lag(rendered: AnyFloats, real: AnyFloats) -> Doubles:
    """Returns the correlation at each of LAGS, by which the real picture follows the rendered one."""
    count = min(len(rendered), len(real))
    spans = ((lag, max(0, -lag), min(count, count - lag)) for lag in LAGS)
    return np.array([np.corrcoef(rendered[a:b], real[a + lag : b + lag])[0, 1] for lag, a, b in spans])


def minimum_near(values: Floats, times: Doubles) -> Floats:
    """Returns the lowest value within NEAR_LETTER_S of each of these times."""
    near = np.abs(np.arange(len(values)) / FPS - times[:, None]) < NEAR_LETTER_S
    return np.array([values[frames].min() for frames in near if frames.any()])


def score_letters(video: TrackedVideo, sound: Path, lag: int = 0) -> dict[str, list]:
    """Measures the lips at the letters that should close, open or round them."""
    text, times = letters(sound)
    times = times + lag / FPS
    gap, width = video.column(landmarks.GAP), video.column(landmarks.WIDTH)
    return {
        "closed on p, b, m": list(minimum_near(gap, closures(text, times)) < CLOSED_GAP_CM),
        "closed on a, i": list(minimum_near(gap, find("[AI]", text, times)) < CLOSED_GAP_CM),
        "width on oo, w (cm)": list(minimum_near(width, find("OO|W", text, times)) - np.median(width)),
        "gap spread (cm)": [gap.std()],
    }


def compare(
    clip: TrainingClip, folder: Path, recognizer: Recognizer, rows: dict[tuple[str, str], list]
) -> None:
    """Animates two portraits with the clip's speech, and adds their scores and the clip's to `rows`."""
    real = TrackedVideo(clip.frames(), clip.meshes())
    gap = real.column(landmarks.GAP)
    # The portrait is the clip's most neutral frame, with the eyes open and the lips together.
    still = real.frames[np.argmin(gap - real.column(landmarks.EYE))]
    write_image(folder / "still.png", still)
    same_person, sample = (
        TrackedVideo.render(portrait, clip.path, folder) for portrait in (folder / "still.png", PORTRAIT)
    )
    lag = 0 if clip.studio else LAGS[correlation_by_lag(sample.column(landmarks.GAP), gap).argmax()]
    for name, video in (("real", real), ("own portrait", same_person), ("sample portrait", sample)):
        results = score_letters(video, clip.path, lag if video is real else 0)
        if video is not real:
            curve = correlation_by_lag(video.column(landmarks.GAP), gap)
            # The gap alone chooses a natural clip's lag, and the width is read at that same lag.
            lag_index = LAGS.index(0) if clip.studio else curve.argmax()
            widths = video.column(landmarks.WIDTH), real.column(landmarks.WIDTH)
            results["gap correlation"] = [curve[lag_index]]
            results["width correlation"] = [correlation_by_lag(*widths)[lag_index]]
            if clip.studio and abs(LAGS[curve.argmax()]) <= 2:
                results["gap, if in sync"] = results["gap correlation"]
            results["lags"] = [curve] if clip.studio else []
        elif clip.studio:
            # The ceiling is the best that lips which close in silence could do:
            # the real lips, around the speech.
            start, stop = (letters(clip.path)[1][[0, -1]] + (-SPEECH_MARGIN_S, SPEECH_MARGIN_S)) * FPS
            frames = np.arange(len(gap))
            results["ceiling"] = [np.corrcoef(gap * ((frames >= start) & (frames <= stop)), gap)[0, 1]]
        if video is not sample:
            results |= {"flicker (%)": [video.flicker()], "identity": video.distances(still, recognizer)}
        for measure, values in results.items():
            rows[f"{clip.set}, {name}", measure] += values


def report(rows: dict[tuple[str, str], list]) -> None:
    for (case, measure), values in rows.items():
        if measure == "lags" and values:
            print(f"{case:28} best lag             {LAGS[np.mean(values, 0).argmax()]}")
        elif values:
            spread = f"{min(values):.2f} to {max(values):.2f}, n={len(values)}"
            print(f"{case:28} {measure:20} {np.mean(values):6.3f}  ({spread})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument("--speech", type=Path, nargs="*", default=[], help="more voices, without video")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    rows: dict[tuple[str, str], list] = defaultdict(list)
    with TemporaryDirectory() as name:
        folder = Path(name)
        recognizer = load_recognizer_folder(dlib_resnet.write(folder / "dlib"), Runtime())
        for clip in list_clips(arguments.folder, "test"):
            compare(clip, folder, recognizer, rows)
        voices = [PORTRAIT.with_name("speech.wav"), *arguments.speech]
        for language, text in SENTENCES.items() if shutil.which("espeak-ng") else ():
            voices.append(folder / f"espeak-{language}.wav")
            subprocess.run(["espeak-ng", "-v", language, "-s", "150", "-w", voices[-1], text], check=True)
        for voice in voices:
            for measure, values in score_letters(TrackedVideo.render(PORTRAIT, voice, folder), voice).items():
                rows[voice.stem, measure] = values
    report(rows)


if __name__ == "__main__":
    main()
