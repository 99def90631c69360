"""Tests how expressions look on a portrait, whether they are asked for by name or come from a driver."""

import cv2
import numpy as np
import pytest

from talkface.pipelines import animate, dub
from talkface.pipelines.engines.lite.canvas import make_canvas
from talkface.pipelines.engines.lite.portrait.glasses import find_rim_height_cm
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import fit_head_transform
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.motion.driving import track_video
from talkface.pipelines.motion.motion import HAPPY
from tests.media import make

EACH_EXPRESSION = np.eye(4, 3, -1)  # The rows are neutral, happy, serious and concerned.


def skin_shift_cm(before, after, points):
    """Returns how far the skin at these points of the mesh has moved right and up, by optical flow."""
    mesh, greys = find_faces(before)[0].mesh, (cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in (before, after))
    start = np.ascontiguousarray(mesh[points, :2])
    end = cv2.calcOpticalFlowPyrLK(*greys, start, None, winSize=(9, 9), maxLevel=1)[0]
    return (end - start).mean(0) * (1, -1) / fit_head_transform(mesh)[0]


def test_a_smile_lifts_the_mouth_and_cheeks_and_narrows_the_eyes(posed, portraits, expressions):
    frames = posed(portraits.hopper, [0, 0], weights=EACH_EXPRESSION[:2])
    neutral, happy = expressions(frames)
    assert happy[landmarks.WIDTH] > neutral[landmarks.WIDTH] + 0.5 and happy[landmarks.GAP] < 0.1
    assert skin_shift_cm(*frames, [lid[4] for lid in landmarks.LOWER_LIDS])[1] > 0.08
    assert skin_shift_cm(*frames, landmarks.MID_CHEEKS)[1] > 0.2


def test_a_smiling_photo_can_look_serious_or_concerned(posed, portraits, expressions):
    neutral, _, serious, concerned = frames = posed(portraits.astronaut, [0] * 4, weights=EACH_EXPRESSION)
    widths = expressions(frames)[:, landmarks.WIDTH]
    assert widths[2:].max() < widths[0] - 0.2
    inner_brows = [107, 336]
    assert skin_shift_cm(neutral, serious, inner_brows)[1] < -0.1
    assert skin_shift_cm(neutral, concerned, inner_brows)[1] > 0.1


def test_an_expression_leaves_nothing_behind(posed, portraits):
    frames = posed(portraits.astronaut, [0] * 3, weights=EACH_EXPRESSION[[0, 3, 0]])
    between_brows = Box.around(find_faces(frames[0])[0].mesh[[107, 336, 151]])
    first, concerned, last = (between_brows.of(frame) for frame in frames)
    assert np.array_equal(first, last) and not np.array_equal(first, concerned)


def test_brows_rise_behind_glasses_whose_rim_stays(posed, portraits):
    weights = EACH_EXPRESSION[[0, 0, 3]]
    still, *moved = posed(portraits.hopper, [0] * 3, brows_cm=[[0], [0.4], [0]], weights=weights)
    assert skin_shift_cm(still, moved[0], [66, 296, 107, 336])[1] > 0.18
    for frame in moved:
        assert np.abs(skin_shift_cm(still, frame, [landmarks.NASION, 29, 259])).max() < 0.04


def test_the_rim_of_a_pair_of_glasses_is_found_at_its_height(portraits):
    mesh = find_faces(portraits.astronaut)[0].mesh
    picture = cv2.cvtColor(portraits.astronaut, cv2.COLOR_RGB2RGBA)
    canvas = make_canvas(picture, mesh, Box(0, 0, 256, 256))
    assert find_rim_height_cm(canvas) is None
    for height_cm in (0.6, 1.5):
        canvas = make_canvas(picture, mesh, Box(0, 0, 256, 256))
        lids_y = canvas.mesh[np.ravel(landmarks.UPPER_LIDS), 1].min()
        for y in (lids_y - height_cm * canvas.pixels_per_cm, canvas.mesh[6, 1]):
            canvas.image[round(y) : round(y) + 3, :, :3] = 0
        assert find_rim_height_cm(canvas) == pytest.approx(height_cm, abs=0.2)


def test_a_drivers_smile_carries_over_once_and_speech_is_no_smile(
    posed, render, portraits, expressions, tmp_path
):
    # The driver rests, spreads the lips for one syllable, rests again and then smiles.
    poses = posed(portraits.hopper, [0, 0.5, 0], width_cm=[0, 0.9, 0], weights=EACH_EXPRESSION[[0, 0, 1]])
    driver = poses[[0] * 4 + [1] * 2 + [0] * 6 + [2] * 10]
    track = track_video(make.video(tmp_path / "a.mp4", list(driver), 10))
    smile = track.expression.weights[:, HAPPY]
    assert smile[:9].max() < 0.15 and smile[-1] > 0.7
    wanted, shown = (
        expressions(driver[[0, -1]]),
        expressions(render(portraits.hopper, 22, track=track)[[0, -1]]),
    )
    assert np.diff(shown[:, landmarks.WIDTH]) == pytest.approx(np.diff(wanted[:, landmarks.WIDTH]), abs=0.25)


def test_the_option_and_a_driver_both_smile_over_other_speech(portraits, expressions, tmp_path):
    write_image(tmp_path / "face.png", portraits.hopper)
    speech = make.speech(tmp_path / "a.wav", 0.4)
    smiler = make.video(tmp_path / "smiler.mp4", [portraits.astronaut] * 4, 10)

    def widths(**options):
        video = animate(tmp_path / "face.png", speech, tmp_path / "out.mp4", fps=10, seed=1, **options).output
        return expressions(frame for _, frame in read_frames(video))[:, landmarks.WIDTH]

    neutral = widths()
    assert (widths(expression="happy") - neutral).mean() > 0.4
    assert (widths(driving=smiler) - neutral).mean() > 0.4


def test_what_cannot_show_an_expression_refuses_it(tmp_path):
    footage, output = make.video(tmp_path / "a.mp4", [make.head()] * 3), tmp_path / "out.mp4"
    for run, subject, engine in ((animate, make.PORTRAIT, "vexpress"), (dub, footage, "lite")):
        with pytest.raises(OptionError, match="expression"):
            run(subject, output=output, text="Hello.", engine=engine, expression="happy")
        with pytest.raises(InputError, match=r"\[happy\]"):
            run(subject, output=output, text="Hello. [happy] Goodbye.", engine=engine)
