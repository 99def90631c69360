"""Measures a dub's quality or speed: `python -m benchmarks.dub quality FOLDER`, or `... speed FOOTAGE`.

For quality, one part of a clip is dubbed with another part's sound, so the true mouths are never in the bank.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.folds import WORK_HELP, held_out_clips
from benchmarks.lite_quality import TrackedVideo, correlation_by_lag
from benchmarks.measure import TALKFACE, measure, x264_seconds
from benchmarks.samples import SPEECH, convert
from talkface.pipelines import dub
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.recognizer import Recognizer, load_recognizer_folder
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.runtime.inference.sessions import Runtime
from training.clips.dataset import FPS, TrainingClip, track_meshes
from training.faces import dlib_resnet

FOOTAGE_SECONDS = 8  # This much of a clip is the footage, and the speech comes from what follows.
MIN_SPEECH_SECONDS = 4
MAX_SPEECH_SECONDS = 8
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


def quality(clip: TrainingClip, folder: Path, recognizer: Recognizer) -> dict[str, float]:
    """Dubs the start of a clip with its later speech and with silence, and scores both results."""
    footage = convert(clip.path, folder / "footage.mp4", t=FOOTAGE_SECONDS, crf=14, an=None)
    speech = convert(clip.path, folder / "speech.wav", ss=FOOTAGE_SECONDS, t=MAX_SPEECH_SECONDS)
    silence = convert(speech, folder / "silence.wav", af="volume=0")
    source = decode_video(footage)
    spoken, silent = (
        decode_video(dub(footage, sound, folder / "dub.mp4", length="audio").output)
        for sound in (speech, silence)
    )
    real_gap = np.array(
        [landmarks.measure(mesh)[landmarks.GAP] for mesh in clip.meshes()[FOOTAGE_SECONDS * FPS :]]
    )
    first = source.frames[0]
    return {
        "correlation": correlation_by_lag(spoken.column(landmarks.GAP), real_gap).max(),
        "open in silence (%)": 100 * (silent.column(landmarks.GAP) > OPEN_CM).mean(),
        "flicker, source (%)": source.flicker(),
        "flicker, dub (%)": spoken.flicker(),
        "identity, source": float(np.mean(source.distances(first, recognizer))),
        "identity, dub": float(np.mean(spoken.distances(first, recognizer))),
        "outside (dB)": outside_psnr(source, spoken),
    }


def report_quality(clips: Path, work: Path, folder: Path) -> None:
    recognizer = load_recognizer_folder(dlib_resnet.write(folder / "dlib"), Runtime())
    natural_clips = (clip for clip in held_out_clips(clips, work) if not clip.studio)
    rows = []
    for clip in (
        clip for clip in natural_clips if len(clip.meshes()) >= (FOOTAGE_SECONDS + MIN_SPEECH_SECONDS) * FPS
    ):
        rows.append(quality(clip, folder, recognizer))
        print(clip.speaker, *(f"{value:.2f}" for value in rows[-1].values()), flush=True)
    for name in rows[0]:
        print(f"{name:22} {np.mean([row[name] for row in rows]):6.2f}")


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
            report_quality(arguments.source, arguments.work, Path(folder))
        else:
            report_speed(arguments.source, Path(folder), arguments.minutes)


if __name__ == "__main__":
    main()
