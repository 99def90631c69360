"""A driving track, as the motion that it gives a portrait."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import fit_head_transform
from talkface.pipelines.faces.models.mesh import keypoints
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.motion.driving.retarget import retarget
from talkface.pipelines.motion.head import fit_head, limit_pose
from talkface.pipelines.motion.motion import Head, Motion, Series
from talkface.pipelines.motion.track import Track
from talkface.pipelines.options.base import Retarget


@dataclass(frozen=True)
class DrivingMotion:
    parts: dict[
        str, Series
    ]  # the fields of `Motion` that it gives, with an entry for each frame of the video

    def over(self, motion: Motion, first_frame: int) -> Motion:
        frames = np.minimum(first_frame + np.arange(len(motion)), len(self.parts["head"]) - 1)
        # The idle gaze makes up for the idle head, which is replaced.
        eyes = replace(motion.eyes, gaze_x_cm=0 * motion.eyes.gaze_x_cm, gaze_y_cm=0 * motion.eyes.gaze_y_cm)
        parts: dict[str, Any] = {"eyes": eyes} | {name: part[frames] for name, part in self.parts.items()}
        return replace(motion, **parts)


def transfer_motion(
    track: Track, portrait: Portrait, strategy: Retarget | None, liveliness: float, lips: bool
) -> DrivingMotion:
    """`lips` is whether the track gives the mouth too, or leaves it to other speech."""
    posed = track.head is not None and strategy in (None, "naive_retarget")
    head = track.head if track.head and posed else _from_keypoints(track, portrait, strategy)
    parts: dict[str, Series] = {"head": limit_pose(head.scaled(liveliness))}
    if track.eyes:
        blink = track.eyes.blink * (liveliness > 0)  # half a blink is no calmer, only wrong
        parts["eyes"] = replace(track.eyes.scaled(liveliness), blink=blink)
    if track.expression:
        jaw_drop_cm = track.expression.jaw_drop_cm * lips  # it belongs to the driver's own speech
        parts["expression"] = replace(track.expression.scaled(liveliness), jaw_drop_cm=jaw_drop_cm)
    if track.lips and lips:
        parts["lips"] = track.lips
    return DrivingMotion(parts)


def _from_keypoints(track: Track, portrait: Portrait, strategy: Retarget | None) -> Head:
    face = portrait.face
    assert face.mesh is not None
    scale, rotation, _ = fit_head_transform(face.mesh)
    unposed = landmarks.frontalize(face.mesh)
    points = np.column_stack([keypoints(unposed)[:3], keypoints(unposed[:, ::-1])[:3, 0]])
    shifts = retarget(track, face.keypoints[:3], portrait.size, strategy) - face.keypoints[:3]
    return fit_head(shifts, points, scale * rotation[:2].T)
