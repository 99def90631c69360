"""What the face does on each frame, from the speech and the driving track."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

from talkface.pipelines.engines.lite import lips
from talkface.pipelines.engines.lite.raster import ramp
from talkface.pipelines.engines.lite.speech import STEPS, step_times
from talkface.pipelines.faces import expression
from talkface.pipelines.faces.geometry import head_frame
from talkface.pipelines.faces.mesh import keypoints
from talkface.pipelines.motion import pose
from talkface.pipelines.motion.idle import idle_poses, smooth
from talkface.pipelines.motion.retarget import retarget
from talkface.pipelines.motion.timing import interpolate

if TYPE_CHECKING:
    from talkface.pipelines.arrays import Floats
    from talkface.pipelines.engines import Scene

LEAD = 0.008  # seconds; a frame stays on the screen after its time, so it shows a moment later
AUDIBLE = -38  # decibels from the voice's level


def at_frames(values: Floats, scene: Scene) -> Floats:
    """[steps, k] -> [frames, k]."""
    times, steps = np.arange(scene.frames) / scene.options.fps + LEAD, step_times(len(values))
    return interpolate(times, steps, values)


def voice_gate(chance: Floats, loudness: Floats) -> Floats:
    """[steps]: 1 around speech, and exactly 0 in a pause."""
    reach = np.ones((4 * STEPS // 5 + 1, 1), np.uint8)
    audible = cv2.dilate(smooth(loudness, 0.04)[:, None], reach) > AUDIBLE
    sure = ramp(smooth(chance, 0.1), 0.55, 0.7)[:, None] * audible
    return smooth(cv2.morphologyEx(sure, cv2.MORPH_CLOSE, reach)[:, 0], 0.05)  # a breath is no pause


def spoken(heard: Floats, loudness: Floats, scene: Scene) -> tuple[Floats, Floats]:
    """Controls and poses for each frame, from the results of `speech.listen`."""
    talking = voice_gate(heard[:, -1], loudness)
    controls = heard[:, : lips.CONTROLS] * talking[:, None]
    # The jaw is slower than the lips.
    controls[:, lips.WIDTH + 1 :] = smooth(controls[:, lips.WIDTH + 1 :], 0.035)
    # Pursed lips also push forward, which a flat picture can show only by narrowing them more.
    controls[:, lips.WIDTH] -= 0.3 * np.tanh(np.maximum(-controls[:, lips.WIDTH], 0) / 0.7)
    # A drawn mouth looks wider open than a real one with the same gap.
    controls[:, [lips.GAP, lips.TEETH]] -= 0.35 * np.maximum(controls[:, [lips.GAP]] - 1.15, 0)
    emphasis = ramp(loudness, -18, 5) * controls[:, lips.GAP]
    poses = idle_poses(talking, emphasis, scene.options.liveliness, scene.seed)
    return at_frames(controls, scene), at_frames(poses, scene)


def silent(scene: Scene) -> tuple[Floats, Floats]:
    """The same without speech: the lips do as the driver's do, if there is one."""
    controls = np.zeros((scene.frames, lips.CONTROLS), np.float32)
    if scene.track and scene.track.expression is not None:
        gap, width = scene.track.expression[:, [expression.GAP, expression.WIDTH]].T
        controls[:, lips.GAP] = np.clip(gap - 0.03, 0, 2.2)
        controls[:, lips.WIDTH] = np.clip(width - np.median(width), -1, 0.8)
        controls[:, lips.TEETH] = np.maximum(controls[:, lips.GAP] - 0.5, 0) * 0.8
    nothing = np.zeros(int(scene.frames / scene.options.fps * STEPS) + 2, np.float32)
    return controls, at_frames(idle_poses(nothing, nothing, scene.options.liveliness, scene.seed), scene)


def follow(poses: Floats, scene: Scene, mesh: Floats) -> None:
    """Replaces the head's motion with the track's, and the blinks and brows too if it has them."""
    assert scene.track
    scale, rotation, _ = head_frame(mesh)
    unposed = expression.unposed(mesh)
    shape = np.column_stack([keypoints(unposed)[:3], keypoints(unposed[:, ::-1])[:3, 0]])
    start, (height, width) = scene.face.keypoints[:3], scene.portrait.shape[:2]
    moved = retarget(scene.track, start, (width, height), scene.options.retarget)
    head = slice(pose.PITCH, pose.ZOOM + 1)
    poses[:, head] = pose.fit_poses(moved - start, shape, scale * rotation[:2].T)[:, head]
    poses[:, [pose.GAZE_X, pose.GAZE_Y]] = 0
    if scene.track.expression is not None:
        eye, brow = scene.track.expression[:, [expression.EYE, expression.BROW]].T
        # The mesh never shows an eye quite shut.
        poses[:, pose.BLINK] = ramp(eye / max(np.percentile(eye, 70), 0.1), 0.85, 0.4)
        poses[:, pose.BROW] = np.clip(brow - np.median(brow), -0.25, 0.5)
