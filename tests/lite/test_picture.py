"""Tests what the lite engine draws for a portrait. Its dubs are tested in tests/dub."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.engines.lite.engine import MOUTH_DENOISER, LitePortrait
from talkface.pipelines.engines.lite.portrait.background import separate_person
from talkface.pipelines.engines.lite.portrait.head import invert_warp
from talkface.pipelines.engines.lite.portrait.inpainting import inpaint
from talkface.pipelines.engines.lite.portrait.prepared import split_portrait
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import fit_head_transform
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.matting.coarse import coarse_matte
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.motion.track import Track
from talkface.pipelines.runtime.inference.networks import load_network
from talkface.pipelines.speech.recording import open_speech
from tests.lite.conftest import portrait_of


def prepare_with_mesh(image, mesh):
    """Prepares a portrait whose face the detector would not find."""
    return LitePortrait(split_portrait(image, mesh), load_network(MOUTH_DENOISER, "cpu"))


@pytest.fixture(scope="module")
def speech(examples):
    with open_speech(examples / "speech.wav") as opened:
        yield opened


@pytest.mark.parametrize("name", ["hopper", "astronaut"])
def test_lips_shut_open_and_round_as_requested(posed, portraits, expressions, name):
    measured = expressions(posed(getattr(portraits, name), [0, 0.7, 1.4, 0.4], width_cm=[0, 0, 0, -0.9]))
    shut, half, wide, _ = measured[:, landmarks.GAP]
    assert shut < 0.1 and half > 0.5 and wide > half + 0.2
    assert measured[3, landmarks.WIDTH] < measured[1, landmarks.WIDTH] - 0.3


def test_lips_flare_on_sh_and_meet_the_teeth_on_f(posed, portraits):
    frames = posed(portraits.hopper, [0.6, 0.6, 0, 0], protrusion=[0, 1, 0, 0], tuck=[0, 0, 0, 1])
    meshes = [find_faces(frame)[0].mesh for frame in frames]
    plain, flared = (landmarks.lip_height(landmarks.frontalize(mesh)) for mesh in meshes[:2])
    assert flared > plain + 0.15
    # Teeth have far more blue than these lips.
    between_lips = Box.around(meshes[2][[82, 312]], 3)
    shut, tucked = (np.percentile(between_lips.of(frame)[..., 2], 85) for frame in frames[2:])
    assert tucked > shut + 25


def test_a_shut_lid_has_dark_lashes(posed, portraits):
    [shut] = posed(portraits.astronaut, [0], blink=1)
    mesh = find_faces(portraits.astronaut)[0].mesh
    for upper, lower in zip(landmarks.UPPER_LIDS, landmarks.LOWER_LIDS):
        columns = Box.around(mesh[upper[2:-2] + lower[2:-2]], (0, 0, 0, 3)).of(shut).mean(2)
        assert (columns.min(0) < 0.65 * columns.max(0)).all()


def test_rounded_lips_cover_the_teeth(posed, portraits):
    frames = posed(portraits.hopper, [0.9, 0.9], width_cm=[0, -1.4])
    wide, rounded = (Box.around(find_faces(frame)[0].mesh[[82, 312, 14]]).of(frame) for frame in frames)
    assert np.percentile(rounded[..., 2], 90) < 0.7 * np.percentile(wide[..., 2], 90)


def test_the_face_speaks_a_clip_that_it_never_trained_on(shared, render, portraits, expressions):
    from training.clips.dataset import list_clips

    clip = list_clips(shared / "lite", "test")[0]
    real = expressions(clip.frames())[:, landmarks.GAP]
    with open_speech(clip.path) as speech:
        rendered = expressions(render(portraits.hopper, len(real), speech, fps=25))[:, landmarks.GAP]
    assert np.corrcoef(rendered, real)[0, 1] > 0.7


def test_a_seed_repeats_a_video(render, portraits, speech):
    first, again, other = (render(portraits.astronaut, 20, speech, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.abs(first[-1].astype(int) - other[-1]).mean() > 0.5


def test_without_liveliness_only_the_lower_face_moves(render, portraits, speech):
    frames = render(portraits.hopper, 24, speech, liveliness=0)
    eyes = int(find_faces(portraits.hopper)[0].keypoints[:2, 1].max())
    assert (frames[:, :eyes] == frames[0, :eyes]).all()
    assert np.ptp(frames[:, eyes:], axis=0).max() > 100
    assert np.abs(frames[0, :eyes].astype(int) - portraits.hopper[:eyes]).mean() < 1.5


def test_the_head_turns_over_a_still_background(posed, portraits):
    portrait = portraits.hopper
    left, right = posed(portrait, [0, 0], yaw_rad=[0.12, -0.12])
    a, b = (find_faces(frame)[0].keypoints for frame in (left, right))
    eyes, nose = (b - a)[:2, 0].mean(), (b - a)[2, 0]
    assert nose > eyes + 3 > 10  # Nearer things move further.
    behind = cv2.dilate(coarse_matte(portrait), np.ones((41, 41))) < 0.05
    assert behind.mean() > 0.15
    assert (left[behind] != right[behind]).any(1).mean() < 0.01


def test_a_head_leaves_no_outline_on_a_plain_background(posed, portraits):
    portrait = portraits.astronaut
    (moved,) = posed(portrait, [0], x_cm=-2.5)
    vacated = (coarse_matte(portrait) > 0.02) & (cv2.dilate(coarse_matte(moved), np.ones((13, 13))) < 0.05)
    vacated[150:] = vacated[:, :128] = False  # Only the wall beside the hair is checked.
    assert vacated.sum() > 300
    assert np.abs(cv2.Laplacian(cv2.blur(moved[..., 2], (2, 2)), cv2.CV_32F))[vacated].max() < 14


@pytest.mark.parametrize("scale", [1, 2.5])
def test_a_moved_face_is_as_sharp_as_the_portrait(posed, portraits, scale):
    portrait = cv2.resize(portraits.hopper, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).integers(0, 12, portrait.shape, np.uint8)
    portrait = cv2.add(portrait, grain)
    forehead = Box.around(find_faces(portrait)[0].mesh[[67, 297, 9]])
    still, *moved = posed(portrait, [0] * 4, x_cm=[0, 0.02, 0.04, 0.06])
    assert np.abs(still.astype(int) - portrait).mean() < 2.5
    detail = [cv2.Laplacian(forehead.of(frame), cv2.CV_32F).std() for frame in (portrait, still, *moved)]
    assert 0.65 < min(detail) / detail[0] < 1.1


def test_a_blink_shuts_the_eyes_and_leaves_the_glasses(posed, portraits):
    awake, shut = posed(portraits.hopper, [0, 0], blink=[0, 1])
    mesh, changed = find_faces(portraits.hopper)[0].mesh, np.abs(awake.astype(int) - shut).max(2) > 8
    for upper, lower, iris in zip(landmarks.UPPER_LIDS, landmarks.LOWER_LIDS, landmarks.IRISES):
        pupil = Box.around(mesh[[iris]], 1)
        assert np.median(pupil.of(shut)) > np.median(pupil.of(awake)) + 30
        Box.around(mesh[upper + lower], 7).of(changed[..., None])[:] = False
    assert not changed.any()


def test_a_grey_portrait_stays_grey(posed, portraits):
    for portrait in vars(portraits).values():
        grey = cv2.cvtColor(cv2.cvtColor(portrait, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        assert np.ptp(posed(grey, [0, 0.6, 1.5], blink=1), axis=3).max() <= 2


def test_a_smile_keeps_its_own_teeth(posed, portraits):
    portrait = portraits.astronaut.copy()
    mesh = find_faces(portrait)[0].mesh
    x, y = ((mesh[82, :2] + mesh[87, :2]) / 2).round().astype(int)
    portrait[y - 2 : y + 1, x - 1 : x + 2] = (60, 90, 255)  # This paints one tooth blue.
    shut, *parted = posed(portrait, [0, 1, 1.5])[:, y - 1, x].astype(int)
    assert shut[2] < shut[0]
    assert all(colour[2] > colour[0] + 60 for colour in parted)


@pytest.mark.parametrize("rows", [slice(0, 160), slice(75, 256)])
def test_a_face_cut_by_the_edge_renders(posed, portraits, rows):
    portrait = portraits.astronaut[rows, 82:190].copy()
    shut, wide = posed(portrait, [0, 1.5], pitch_rad=0.02)
    assert shut.shape == portrait.shape
    assert np.abs(shut.astype(int) - wide).max() > 80


@pytest.mark.parametrize("side", [1, -1])
def test_a_turn_of_twenty_degrees_measures_about_twenty(posed, portraits, side):
    frames = posed(portraits.astronaut, [0, 0], yaw_rad=[0, side * np.radians(20)])
    front, turned = (find_faces(frame)[0] for frame in frames)
    assert 15 < side * (turned.pose[1] - front.pose[1]) < 24


@given(st.integers(0, 1000), st.floats(0, 2.5))
def test_inverting_a_warp_finds_where_each_point_came_from(seed, size):
    noise = np.random.default_rng(seed).uniform(-size, size, (4, 4, 2)).astype(np.float32)
    shifts = cv2.resize(noise, (60, 50), interpolation=cv2.INTER_CUBIC)
    [sources] = invert_warp(shifts[None], (30, 25))
    reached = sources + cv2.remap(shifts, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(reached - Box(0, 0, 60, 50).grid())[5:-5, 5:-5].max() < 0.1


def test_the_inpainted_background_carries_lines_on():
    stripes = np.tile(
        np.where(np.arange(200) // 14 % 2, 40, 200).astype(np.uint8)[:, None, None], (1, 240, 3)
    )
    hole = np.zeros((200, 240), bool)
    hole[50:, 90:150] = True
    inpainted = inpaint(np.where(hole[..., None], np.uint8(255), stripes), hole, 8)
    assert np.abs(inpainted.astype(int) - stripes)[50:190, 90:106].mean() < 15


def test_nothing_streaks_at_the_edge_of_a_tight_crop(posed, portraits):
    portrait = portraits.hopper[110:360, 110:300].copy()
    for frame in posed(portrait, [0, 0], x_cm=[3, -3], y_cm=[2, -2], yaw_rad=[-0.3, 0.3]):
        for quarter_turns in range(4):
            edge, original = (np.rot90(image, quarter_turns)[:4].astype(int) for image in (frame, portrait))
            assert np.abs(np.diff(edge, axis=0)).mean() > 0.4 * np.abs(np.diff(original, axis=0)).mean()


def test_a_person_who_is_cut_by_the_edge_never_leaves_it(posed, portraits):
    portrait = portraits.hopper[110:360, 110:300].copy()
    mesh = find_faces(portrait)[0].mesh
    # Red marks the top rows, and green the bottom ones. A mirror image or a streak would thicken them.
    cut_out = cv2.cvtColor(portrait // 2, cv2.COLOR_RGB2RGBA)
    cut_out[:3, :, 0] = cut_out[-3:, :, 1] = 255
    frames = posed(prepare_with_mesh(cut_out, mesh), [0] * 3, pitch_rad=[0.2, -0.2, 0], zoom=[0, 0, -0.1])
    assert (frames[:, 6:, :, 0] < 200).all() and (frames[:, :-6, :, 1] < 200).all()
    assert (frames[[0, 2], 1, 80:110, 0] > 200).all()


def test_a_hat_that_the_edge_cuts_moves_with_the_head(examples):
    portrait = read_image(examples / "grace_hopper.jpg")[60:390, 150:380].copy()
    mesh = find_faces(portrait)[0].mesh
    person, _ = separate_person(portrait, mesh, fit_head_transform(mesh)[0])
    assert person[:50, 70:170, 3].min() > 200


@pytest.mark.parametrize("quarter_turns", [1, 2])
def test_a_face_speaks_at_any_roll(posed, portraits, quarter_turns):
    portrait, motion = portraits.astronaut, {"yaw_rad": 0.1, "blink": 1}
    mesh, side = find_faces(portrait)[0].mesh.copy(), len(portrait) - 1
    for _ in range(quarter_turns):
        mesh[:, 0], mesh[:, 1] = mesh[:, 1].copy(), side - mesh[:, 0]
    [turned] = posed(prepare_with_mesh(np.rot90(portrait, quarter_turns).copy(), mesh), [1.2], **motion)
    assert (
        np.abs(np.rot90(turned, -quarter_turns).astype(int) - posed(portrait, [1.2], **motion)[0]).mean() < 2
    )


def test_teeth_clench_and_part_as_requested(posed, portraits):
    frames = posed(portraits.hopper, [1.2, 1.2], teeth_gap_cm=[0, 1.2])
    clenched, parted = (Box.around(find_faces(frame)[0].mesh[[82, 312, 14]]).of(frame) for frame in frames)
    assert clenched[..., 2].mean() > 1.2 * parted[..., 2].mean()


def test_a_silent_driver_moves_the_head_lids_brows_and_lips(render, portraits, expressions):
    portrait = portraits.astronaut
    keypoints = np.repeat(find_faces(portrait)[0].keypoints[None, :3], 5, axis=0)
    keypoints[1] += (6, 0)
    driver = Motion.at_rest(5).map(np.copy)
    driver.eyes.blink[2], driver.expression.brows_cm[3], driver.lips.gap_cm[4] = 1, 0.5, 1.3
    frames = render(
        portrait,
        5,
        track=Track(keypoints, 30, eyes=driver.eyes, expression=driver.expression, lips=driver.lips),
    )
    noses = [find_faces(frame)[0].keypoints[2] for frame in frames[:2]]
    np.testing.assert_allclose(noses[1] - noses[0], (6, 0), atol=1.5)
    measured = expressions(frames)
    assert measured[2, landmarks.EYE] < 0.6 * measured[0, landmarks.EYE]
    assert measured[3, landmarks.BROW] > measured[0, landmarks.BROW] + 0.1
    assert measured[4, landmarks.GAP] > 1 > 0.1 > measured[0, landmarks.GAP]


def test_the_onnx_denoiser_matches_its_torch_definition():
    from talkface.pipelines.engines.lite.mouth.denoiser import EXAMPLE

    inputs = [np.random.default_rng(0).random(shape, np.float32) for shape in EXAMPLE.values()]
    through_torch = load_network(MOUTH_DENOISER, "cpu:0")  # Any name but "cpu" takes the GPU's path.
    np.testing.assert_allclose(
        load_network(MOUTH_DENOISER, "cpu")(*inputs), through_torch(*inputs), 1e-3, 1e-3
    )


def test_a_face_of_a_few_pixels_renders(posed, portraits):
    mesh = find_faces(portraits.astronaut)[0].mesh
    for side in range(20, 70, 2):
        portrait = cv2.resize(portraits.astronaut, (side, side), interpolation=cv2.INTER_AREA)
        prepared = prepare_with_mesh(portrait, (mesh + 0.5) * side / 256 - 0.5)
        assert np.abs(posed(prepared, [1, 1], width_cm=1)[0].astype(int) - portrait).mean() < 8


def test_two_renders_share_one_subject_and_match_separate_renders(engine, draw, portraits, speech):
    subject = engine.prepare_portrait(portrait_of(portraits.astronaut))
    before = pickle.dumps(subject.parts)

    def render(seed, subject=subject):
        return draw(subject, *MotionGenerator(30, seed).generate(speech.chunks(), 50), seed=seed)

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(render, (1, 2)))
    assert not np.array_equal(*together)
    np.testing.assert_array_equal(together, [render(seed, portraits.astronaut) for seed in (1, 2)])
    assert pickle.dumps(subject.parts) == before


@pytest.mark.parametrize("liveliness", [0, 0.5, 1])
def test_liveliness_scales_a_drivers_motion(render, portraits, liveliness):
    keypoints = find_faces(portraits.astronaut)[0].keypoints[:3] + np.float32([[[0, 0]], [[8, 0]]])
    frames = render(portraits.astronaut, 2, track=Track(keypoints, 30), liveliness=liveliness)
    before, after = (find_faces(frame)[0].keypoints[2, 0] for frame in frames)
    assert after - before == pytest.approx(8 * liveliness, abs=1.5)


def test_a_portrait_is_prepared_again_only_if_it_differs(engine, portraits, draw):
    portrait = portrait_of(portraits.astronaut.copy())
    prepared = engine.prepare_portrait(portrait)
    before = draw(prepared, Motion.at_rest(1))
    assert engine.prepare_portrait(portrait_of(portraits.astronaut)).parts is prepared.parts
    portrait.image[:8, :8] ^= 128
    assert np.array_equal(draw(prepared, Motion.at_rest(1)), before)
    assert not np.array_equal(draw(engine.prepare_portrait(portrait), Motion.at_rest(1)), before)
