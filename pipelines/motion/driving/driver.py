"""Transfers the motion of a driving track to a portrait."""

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
    """The parts of a video's motion that come from a driving track."""

    parts: dict[str, Series]  # These are fields of `Motion` by name, with an entry for each frame.

    def override(self, motion: Motion, first_frame: int) -> Motion:
        """Replaces those parts of generated motion, which starts at `first_frame`, that the driver gives."""
        frames = np.minimum(first_frame + np.arange(len(motion)), len(self.parts["head"]) - 1)
        # The generated gaze compensates for the generated head, which is replaced, so it is dropped.
        eyes = replace(motion.eyes, gaze_x_cm=0 * motion.eyes.gaze_x_cm, gaze_y_cm=0 * motion.eyes.gaze_y_cm)
        parts: dict[str, Any] = {"eyes": eyes} | {name: part[frames] for name, part in self.parts.items()}
        return replace(motion, **parts)


def transfer_motion(
    track: Track, portrait: Portrait, strategy: Retarget | None, liveliness: float, lips: bool
) -> DrivingMotion:
    """Returns the motion that the track gives the portrait. Without `lips`, the mouth is left to speech."""
    measured_head = track.head if strategy in (None, "naive_retarget") else None
    head = measured_head or _head_from_keypoints(track, portrait, strategy)
    parts: dict[str, Series] = {"head": limit_pose(head.scaled(liveliness))}
    if track.eyes:
        blink = track.eyes.blink * (liveliness > 0)  # Half a blink looks wrong, and no calmer.
        parts["eyes"] = replace(track.eyes.scaled(liveliness), blink=blink)
    if track.expression:
        jaw_drop_cm = track.expression.jaw_drop_cm * lips  # It belongs to the driver's speech.
        weights = track.expression.weights.clip(0, 1) * min(liveliness, 1)  # More would be a grimace.
        expression = track.expression.scaled(liveliness)
        parts["expression"] = replace(expression, jaw_drop_cm=jaw_drop_cm, weights=weights)
    if track.lips and lips:
        parts["lips"] = track.lips
    return DrivingMotion(parts)


def _head_from_keypoints(track: Track, portrait: Portrait, strategy: Retarget | None) -> Head:
    """Returns the poses that best move the portrait's eyes and nose to the retargeted keypoints."""
    face = portrait.face
    assert face.mesh is not None
    scale, rotation, _ = fit_head_transform(face.mesh)
    unposed = landmarks.frontalize(face.mesh)
    # `keypoints` gives two coordinates, so the depths come from the mesh with its axes reversed.
    points = np.column_stack([keypoints(unposed)[:3], keypoints(unposed[:, ::-1])[:3, 0]])
    shifts = retarget(track, face.keypoints[:3], portrait.size, strategy) - face.keypoints[:3]
    return fit_head(shifts, points, scale * rotation[:2].T)
