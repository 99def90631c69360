"""Measures a dub's quality or speed: `python -m benchmarks.dub quality FOLDER`, or `... speed FOOTAGE`.

Quality is measured on decoded video, in two ways. With new speech, one part of a clip is dubbed with the next
part's sound, so the true mouths are never in the bank. With its own sound, as other systems are usually
shown, they are, and the lips are fitted to the very frames that are scored, so those correlations flatter.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.folds import WORK_HELP, held_out_clips
from benchmarks.lite_quality import TrackedVideo, correlation_by_lag, score_letters
from benchmarks.measure import TALKFACE, measure, x264_seconds
from benchmarks.samples import SPEECH, convert
from talkface.pipelines import dub
from talkface.pipelines.arrays import Doubles, Floats
from talkface.pipelines.dubbing import prepare
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.recognizer import Recognizer, load_recognizer_folder
from talkface.pipelines.media.image.raster import LUMA, Box
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.runtime.inference.sessions import Runtime
from training.clips.dataset import FPS, TrainingClip, track_meshes
from training.faces import dlib_resnet

OWN_SECONDS = 3  # This much of a clip is dubbed with its own sound.
NEW_SECONDS = 4  # This much is dubbed with as much of the sound that follows.
# The renderer was tuned by looking at these people, so they are left out.
TUNED_ON = {
    *("RD_Radio34", "RD_Radio35", "WDA_AlexandriaOcasioCortez", "WDA_BobMenendez", "WDA_DebbieStabenow"),
    *("WDA_JamesClyburn1", "WDA_KatherineClark", "WDA_KatieHill", "WRA_MikeCrapo"),
    *("WDA_AndyKim", "WRA_VickyHartzler"),
}
OPEN_CM = 0.2
SPEED_SECONDS = 30


def decode_video(path: Path) -> TrackedVideo:
    frames = [frame for _, frame in read_frames(path, exact=True)]
    return TrackedVideo(frames, track_meshes(frames))


def outside_psnr(source: TrackedVideo, result: TrackedVideo) -> float:
    """Returns the PSNR of everything outside the box from the eyes to the neck."""
    errors = []
    for before, after, mesh in zip(source.frames, result.frames, source.meshes):
        outside = np.ones(before.shape[:2], bool)
        (left, _), (right, bottom) = mesh[:, :2].min(0), mesh[:, :2].max(0)
        margin = (right - left) / 3
        top = int(mesh[landmarks.NASION, 1])
        outside[top : int(bottom + margin), max(int(left - margin), 0) : int(right + margin)] = False
        errors.append(np.square(cv2.absdiff(before, after)[outside], dtype=float).mean())
    return float(10 * np.log10(255**2 / np.mean(errors)))


def lip_pictures(video: TrackedVideo) -> Iterator[Floats]:
    """Yields the lips' box of each frame in grey, with the same box of the frames before and after it."""
    for index, mesh in enumerate(video.meshes[1:-1]):
        box = Box.around(mesh[landmarks.OUTER_TOP + landmarks.OUTER_BOTTOM])
        yield np.array([box.of(frame) @ LUMA for frame in video.frames[index : index + 3]])


def picture_measures(video: TrackedVideo) -> Doubles:
    """Returns the detail and the flicker in the lips' box, and the flicker inside the mouth.

    Detail is the deviation of the Laplacian. Flicker is the difference from the neighbouring frames' mean.
    """
    in_box = [
        (cv2.Laplacian(now, cv2.CV_32F).std(), np.abs(now - (before + after) / 2).mean())
        for before, now, after in lip_pictures(video)
    ]
    return np.array([*np.mean(in_box, 0), video.flicker()])


def compare(source: TrackedVideo, result: TrackedVideo, real_meshes: Floats) -> dict[str, float]:
    """Scores the result's picture against its source, and its lips against those that made the sound."""
    real = TrackedVideo([], real_meshes)
    ratios = picture_measures(result) / picture_measures(source)
    return {
        f"{name} correlation": correlation_by_lag(result.column(column), real.column(column)).max()
        for name, column in (("gap", landmarks.GAP), ("width", landmarks.WIDTH))
    } | dict(zip(["detail", "flicker, lips' box", "flicker, inside the mouth"], ratios))


def with_own_sound(clip: TrainingClip, folder: Path) -> dict[str, float]:
    footage = convert(clip.path, folder / "footage.mp4", t=OWN_SECONDS, crf=14)
    source = decode_video(footage)
    result = decode_video(dub(footage, footage, folder / "dub.mp4", length="video").output)
    return compare(source, result, source.meshes)


def with_new_speech(clip: TrainingClip, folder: Path, recognizer: Recognizer) -> dict[str, float]:
    """Dubs the start of a clip with its later speech and with silence, and scores both results."""
    footage = convert(clip.path, folder / "footage.mp4", t=NEW_SECONDS, crf=14)
    # The letters are cached by the file's name.
    speech = convert(clip.path, folder / f"{clip.path.stem}.wav", ss=NEW_SECONDS, t=NEW_SECONDS)
    silence = convert(speech, folder / "silence.wav", af="volume=0")
    source, survey = decode_video(footage), prepare(footage, folder / "survey.npz").output
    spoken, silent = (
        decode_video(dub(footage, sound, folder / "dub.mp4", survey=survey, length="video").output)
        for sound in (speech, silence)
    )
    closed = score_letters(spoken, speech)["closed on p, b, m"]
    return compare(source, spoken, clip.meshes()[NEW_SECONDS * FPS :]) | {
        "p, b and m": len(closed),
        "of which closed": sum(closed),
        "open in silence (%)": 100 * (silent.column(landmarks.GAP) > OPEN_CM).mean(),
        "identity, source": float(np.mean(source.distances(source.frames[0], recognizer))),
        "identity, dub": float(np.mean(spoken.distances(source.frames[0], recognizer))),
        "outside (dB)": outside_psnr(source, spoken),
    }


def report_quality(clips: Iterable[TrainingClip], folder: Path) -> None:
    """Scores the first clip of each person that is long enough, in each of the two ways."""
    recognizer = load_recognizer_folder(dlib_resnet.write(folder / "dlib"), Runtime())
    cases: dict[str, tuple[int, Callable[[TrainingClip, Path], dict[str, float]]]] = {
        "own sound": (OWN_SECONDS, with_own_sound),
        "new speech": (2 * NEW_SECONDS, partial(with_new_speech, recognizer=recognizer)),
    }
    rows: dict[str, dict[str, dict[str, float]]] = {case: {} for case in cases}
    for clip in (clip for clip in clips if not clip.studio and clip.person not in TUNED_ON):
        for case, (seconds, score) in cases.items():
            if clip.person not in rows[case] and len(clip.meshes()) >= seconds * FPS:
                rows[case][clip.person] = row = score(clip, folder)
                print(case, clip.person, *(f"{value:.2f}" for value in row.values()), sep=", ", flush=True)
    for case, people in rows.items():
        print(f"With {case}, {len(people)} people:")
        for name in next(iter(people.values()), ()):
            values = [row[name] for row in people.values()]
            print(f"  {name:26} {np.mean(values):6.3f}  ({min(values):.2f} to {max(values):.2f})")


def report_speed(source: Path, folder: Path, minutes: list[float]) -> None:
    """Times dubs of the source, looped to each length. Each repeat is a shot of its own."""
    cases = [(height, SPEED_SECONDS) for height in (720, 1080)] + [(360, 60 * each) for each in minutes]
    for height, seconds in cases:
        once = convert(
            source, folder / "once.mp4", vf=f"scale=-2:{height}", r=30, preset="veryfast", crf=18, an=None
        )
        footage = convert(once, folder / "footage.mp4", loop=True, t=seconds, codec="copy")
        speech = convert(SPEECH, folder / "speech.wav", loop=True, t=seconds)
        run = measure(*TALKFACE, "dub", footage, speech, "-o", folder / "dub.mp4")
        line = f"{height}p, {seconds:g} s: {run.seconds:.1f} s, {run.peak_mb:.0f} MB"
        line += f", {seconds * 30 / run.seconds:.0f} fps"
        print(
            line + (f", {run.seconds / x264_seconds(footage):.2f} x x264" if height == 1080 else ""),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "speed"])
    parser.add_argument("source", type=Path, help="a folder with clips.csv; or footage of one speaker")
    parser.add_argument(
        "--minutes", type=float, nargs="*", default=[1, 30], help="lengths to compare, at 360p"
    )
    parser.add_argument("--work", type=Path, help=f"for quality: {WORK_HELP}")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.what == "quality":
            report_quality(held_out_clips(arguments.source, arguments.work), Path(folder))
        else:
            report_speed(arguments.source, Path(folder), arguments.minutes)


if __name__ == "__main__":
    main()
