"""Makes an archive of footage, and of the surveys that the installed release of talkface saves of it.

The surveys of format 1 are from release 0.2.0. Never remake one. To add a release's own, install it and run
`python -m tests.dub.make_old_surveys NAME`.
"""

import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from talkface.pipelines.dubbing import prepare
from tests.media import make
from tests.service.make_old_data import LOSSLESS, anonymous, two_people

ARCHIVES = Path(__file__).with_name("old_data")
FPS = 6
SPEAKER = 1  # This is the smaller face, on the right, who would not be chosen by default.


def write_videos(folder):
    """Both start with two people. One cuts to the other person alone, and one dissolves to a slide."""
    both = two_people()
    alone = np.zeros_like(both)
    alone[:, :160] = both[:, :160]
    slide = cv2.circle(np.full_like(alone, (30, 40, 80)), (160, 80), 40, (250, 250, 230), -1)
    dissolve = [cv2.addWeighted(both, 1 - share, slide, share, 0) for share in np.linspace(0, 1, 7)]
    return [
        make.video(folder / "cut.mp4", [both] * 4 + [alone] * 2, FPS, LOSSLESS),
        make.video(folder / "slide.mp4", [*dissolve, *[slide] * FPS], FPS),
    ]


def main(name):
    with TemporaryDirectory() as folder, tarfile.open(ARCHIVES / f"{name}.tar.xz", "x:xz") as archive:
        for video in write_videos(Path(folder)):
            prepare(video, video.with_suffix(".npz"), face=SPEAKER)
        archive.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
