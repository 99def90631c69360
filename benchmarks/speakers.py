"""Measures how often a dub gives a line to the right face: `python -m benchmarks.speakers CLIPS`.

Two HDTF clips are put side by side, and the sound passes between them from line to line. Both faces keep
talking throughout, which is harder than a conversation, in which the listener's lips mostly rest. Each clip
keeps its own error of sync. The settings were tuned on the `tuning` people, so the others are reported.
"""

import argparse
import wave
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks.samples import pcm
from talkface.pipelines.arrays import Doubles, Integers
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.render.dubbing.first_pass import FootageSource, probe_footage
from talkface.pipelines.tracking.survey import Survey

# The first two of each are on screen, and the third is a narrator. Each is a folder of HDTF clips.
CASTS = {
    "tuning": [
        ("RD_Radio1", "RD_Radio11", "RD_Radio3"),
        ("RD_Radio13", "RD_Radio18", "RD_Radio33"),
        ("RD_Radio21", "RD_Radio22", "RD_Radio53"),
        ("RD_Radio3", "RD_Radio33", "RD_Radio4"),
        ("RD_Radio4", "RD_Radio53", "RD_Radio18"),
    ],
    "reported": [
        ("WDA_AlexandriaOcasioCortez", "WDA_BobMenendez", "WRA_VickyHartzler"),
        ("WDA_ChrisVanHollen1", "WDA_DebbieStabenow", "WDA_TedLieu"),
        ("WDA_EdMarkey0", "WDA_NancyPelosi0", "WRA_SamBrownback"),
        ("WDA_TedLieu", "WRA_PeterRoskam0", "WDA_DebbieStabenow"),
        ("WRA_SamBrownback", "WRA_VickyHartzler", "WDA_EdMarkey0"),
    ],
    # The lip model was not trained on these people either.
    "unseen": [
        ("WDA_KatieHill", "WRA_MikeCrapo", "RD_Radio34"),
        ("RD_Radio34", "WRA_MikeCrapo", "WDA_KatieHill"),
    ],
}
NARRATOR = 2
SECONDS = 8
FACE_PIXELS = 256
LINE_SECONDS = (1, 3)
CONVERSATIONS = 8  # Each video is given this many sound tracks, with lines of their own.


class Conversation(NamedTuple):
    source: FootageSource
    survey: Survey
    slots: Doubles  # [lines, 2], in seconds.
    voices: Integers  # [lines]: who is heard, as an index into the cast.
    faces: list[list[int]]  # These are the right faces for each line.


def conversations(clips: Path, cast: tuple[str, ...], folder: Path) -> Iterator[Conversation]:
    """Yields conversations over one video. Every other one has a narrator as its third voice."""
    paths = [min((clips / "clips/hdtf" / name).glob("*.mp4")) for name in cast]
    pictures = [ffmpeg.input(str(p), t=SECONDS).filter("scale", FACE_PIXELS, FACE_PIXELS) for p in paths[:2]]
    video = folder / f"{'-'.join(cast)}.mp4"
    ffmpeg.filter(pictures, "hstack").output(str(video), crf=20, preset="veryfast").run(
        get_ffmpeg_exe(), quiet=True, overwrite_output=True
    )
    source = probe_footage(video, None, SubjectOptions.parse({}), Context())
    survey = source.survey()
    sides = [int(tracks[0].first_face.centre[0] > FACE_PIXELS) for tracks in survey.people()]
    sounds, random = [pcm(path) for path in paths], np.random.default_rng(0)
    for number in range(CONVERSATIONS):
        edges = np.cumsum([0, *random.uniform(*LINE_SECONDS, SECONDS)])
        edges = edges[edges <= SECONDS]
        slots = np.column_stack([edges[:-1], edges[1:]])
        voices = random.integers(NARRATOR + number % 2, size=len(slots))
        track = video.with_suffix(f".{number}.wav")
        with wave.open(str(track), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            for voice, (start, stop) in zip(voices, (slots * SAMPLE_RATE).astype(int)):
                file.writeframes(sounds[voice][start:stop].tobytes())
        # The picture is surveyed once, and after that only the sound is read from the video's path.
        with_sound = replace(source, video=replace(source.video, path=track))
        faces = [[face for face, side in enumerate(sides) if side == voice] for voice in voices]
        yield Conversation(with_sound, survey, slots, voices, faces)


def outcomes(conversation: Conversation) -> Iterator[tuple[str, str]]:
    """Yields each line's kind and its outcome, first with the speakers' names and then without."""
    source, survey, slots, voices, right = conversation
    for kind, names in (("named", [str(voice) for voice in voices]), ("unnamed", [None] * len(voices))):
        for voice, faces, found in zip(voices, right, source.find_active_speakers(survey, slots, names)):
            outcome = "right" if set(found) & set(faces) or found == faces else "wrong" if found else "nobody"
            yield f"{kind}, {'narrator' if voice == NARRATOR else 'on screen'}", outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder that holds clips.csv")
    parser.add_argument("--people", nargs="+", choices=CASTS, default=["reported", "unseen"])
    arguments = parser.parse_args()
    print("| People | Lines | Count | Right | A wrong face | No face |\n|---|---|---|---|---|---|")
    for people in arguments.people:
        results = defaultdict(list)
        with TemporaryDirectory() as folder:
            for cast in CASTS[people]:
                for conversation in conversations(arguments.clips, cast, Path(folder)):
                    for kind, outcome in outcomes(conversation):
                        results[kind].append(outcome)
        for kind, found in sorted(results.items()):
            shares = (f"{found.count(outcome) / len(found):.1%}" for outcome in ("right", "wrong", "nobody"))
            print(f"| {people} | {kind} | {len(found)} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
