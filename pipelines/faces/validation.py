"""Refuses a portrait that would give a wrong video, and names the cause.

A false refusal is worse than a miss, so each threshold lies well beyond the portraits that work.
"""

from typing import NoReturn

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.errors import (
    AnimalFaceError,
    HeadRotatedError,
    HeadTurnedError,
    MouthCoveredError,
    MouthOpenError,
    MouthOutsideError,
    NoFaceError,
)
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import fit_head_transform, head_pose, overlaps
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, frontalize, lip_gap
from talkface.pipelines.faces.limits import FaceLimits
from talkface.pipelines.faces.models import classifiers
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.hands import hand_occlusion_fraction
from talkface.pipelines.faces.orientation import SURE_SCORE

COVERED, ANIMAL = 0.9, 0.45  # probabilities
SURELY_ANIMAL = 0.7  # where the picture is refused anyway, and only the wording is at stake
BEHIND_HANDS = 0.4  # of the mouth; a hand on the cheek or chin reaches its corner at most
MIN_MOUTH = 1 / 3  # of the lower lip, inside the picture
LOWER_LIP_CM = 0.6  # below the lips' line, since the mesh pulls a line that is just outside into the picture
STEEP_PITCH_DEGREES = 35  # past this, the network takes a chin or a beard for a cover
PROFILE = 0.5  # the nose's distance from the face's midline, over the distance between the eyes
MAIN_SUBJECT = 1.5  # a face so many times the speaker's size makes the speaker a bystander
# The detector's scores above which a face that the mesh rejects is still taken to be one.
PROFILE_SCORE, FACE_SCORE = 0.8, 0.88
MIN_FACE_PX = 28  # a smaller face is a blur, which the networks take for a cover or an animal
SECOND_LOOK_PX = 320  # the picture's longer side; enough for a main subject

_CAUSES = {
    AnimalFaceError: "No person's face is clear in {}, and animals are not supported: use another picture.",
    HeadTurnedError: "The head in {} is turned too far: use one that faces the camera more.",
    HeadRotatedError: "The face in {} is sideways or upside down: rotate the picture for this engine.",
    MouthOutsideError: "The mouth is out of the picture in {}: use one that shows the whole face.",
    MouthCoveredError: "The mouth in {} is covered: use a picture with nothing in front of the lips.",
    MouthOpenError: "The mouth in {} is open too wide: use a picture with the lips shut or parted.",
    NoFaceError: "The main face in {} is not clear enough: use a picture with a full view of it.",
}
Fault = type[NoFaceError]


def validate_portrait(image: Image, speaker: Face, faces: list[Face], limits: FaceLimits, name: str) -> None:
    """Raises a kind of `NoFaceError` unless `speaker`, one of `faces` in the picture `name`, can speak."""
    if speaker is faces[0] and (fault := _main_subject_fault(image, speaker)):
        raise fault(_CAUSES[fault].format(name) + " To animate the smaller face, crop the picture to it.")
    if fault := _fault(image, speaker, limits):
        others = f" Or choose another of its {len(faces)} faces." if len(faces) > 1 else ""
        raise fault(_CAUSES[fault].format(name) + others)


def refuse_faceless(image: Image, name: str) -> NoReturn:
    """For a picture in which the mesh fits no face."""
    fault: Fault | None = None
    if image.size and classifiers.animal_probability(image) > SURELY_ANIMAL:
        fault = AnimalFaceError
    elif image.size and (face := _largest_detection(image)):
        fault = _unmeshed_fault(image, face)
    if fault:
        raise fault(_CAUSES[fault].format(name))
    raise NoFaceError(f"No face was found in {name}: use a picture with a clear view of one.")


def _fault(image: Image, face: Face, limits: FaceLimits) -> Fault | None:
    assert face.mesh is not None
    pitch, yaw, roll = np.abs(head_pose(face.mesh))
    if _share_inside(_lower_lip(face.mesh), image) < MIN_MOUTH:
        return MouthOutsideError
    if face.size < MIN_FACE_PX:
        return None
    if face.score < SURE_SCORE and classifiers.animal_probability(image, face.keypoints) > ANIMAL:
        return AnimalFaceError
    if yaw > limits.yaw_degrees:
        return HeadTurnedError
    if roll > limits.roll_degrees:
        return HeadRotatedError
    if (
        pitch < STEEP_PITCH_DEGREES
        and classifiers.mouth_occlusion_probability(image, face.keypoints) > COVERED
    ):
        return MouthCoveredError
    if hand_occlusion_fraction(image, face) > BEHIND_HANDS:
        return MouthCoveredError
    if lip_gap(frontalize(face.mesh)) > limits.lip_gap_cm:
        return MouthOpenError
    return None


def _main_subject_fault(image: Image, speaker: Face) -> Fault | None:
    """Why the mesh passed over a far larger person than `speaker`, if it did."""
    face = _largest_detection(image)
    if face is None or face.size < MAIN_SUBJECT * speaker.size:
        return None
    is_speaker = overlaps(face.box[None], speaker.box)[1].item() > 0.5
    if is_speaker or face.score < (PROFILE_SCORE if _in_profile(face) else FACE_SCORE):
        return None
    if (
        classifiers.animal_probability(image, face.keypoints) > ANIMAL
    ):  # a pet does not keep its owner from speaking
        return None
    return _unmeshed_fault(image, face) or NoFaceError


def _unmeshed_fault(image: Image, face: Face) -> Fault | None:
    if classifiers.animal_probability(image, face.keypoints) > SURELY_ANIMAL:
        return AnimalFaceError
    if _in_profile(face):
        return HeadTurnedError
    if _share_inside(face.keypoints[classifiers.MOUTH], image) == 0:
        return MouthOutsideError
    if (
        face.score >= PROFILE_SCORE
        and classifiers.mouth_occlusion_probability(image, face.keypoints) > COVERED
    ):
        return MouthCoveredError
    return None


def _largest_detection(image: Image) -> Face | None:
    pack = builtin_pack()
    return max(pack.detect(image, SECOND_LOOK_PX, pack.min_score), key=lambda face: face.size, default=None)


def _in_profile(face: Face) -> bool:
    left_eye, right_eye, nose, *mouth = face.keypoints @ np.array([1, 1j])
    eyes = (left_eye + right_eye) / 2
    down = np.mean(mouth) - eyes
    return bool(abs(((nose - eyes) / down).imag) > PROFILE * abs(((right_eye - left_eye) / down).imag))


def _lower_lip(mesh: Floats) -> Floats:
    pixels_per_cm, rotation, _ = fit_head_transform(mesh)
    return mesh[INNER_BOTTOM, :2] + LOWER_LIP_CM * pixels_per_cm * rotation[:2, 1]


def _share_inside(points: Floats, image: Image) -> float:
    return float(((points >= 0) & (points < image.shape[1::-1])).all(1).mean())
