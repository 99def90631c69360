"""Refuses a portrait that would give a wrong video, and names the cause."""

from dataclasses import dataclass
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
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.classifiers import MOUTH, animal_probability, mouth_occlusion_probability
from talkface.pipelines.faces.models.hands import hand_occlusion_fraction
from talkface.pipelines.faces.orientation import CONFIDENT_SCORE


@dataclass(frozen=True)
class Thresholds:
    """The values past which a portrait is refused.

    A false refusal is worse than a miss, so each lies well beyond the portraits that work.
    """

    occlusion_probability: float = 0.9  # Above this, the mouth is covered.
    animal_probability: float = 0.45  # Above this, the face is an animal's.
    # This applies instead where the picture is refused anyway, and only the wording is at stake.
    sure_animal_probability: float = 0.7
    max_hand_fraction: float = 0.4  # A hand on the cheek or chin hides less of the mouth than this.
    min_lip_fraction: float = 1 / 3  # This much of the lower lip must be inside the picture.
    max_pitch_degrees: float = 35  # Past this, the classifier takes a chin or a beard for an occlusion.
    profile_offset: float = 0.5  # In a profile the nose is this far off the midline, in eye distances.
    main_subject_ratio: float = 1.5  # A face so many times the speaker's size makes the speaker a bystander.
    max_speaker_overlap: float = 0.5  # A detection that overlaps the speaker's box more is the speaker.
    # A detection that the mesh rejects still counts as a face from these detector scores.
    profile_score: float = 0.8
    frontal_score: float = 0.88
    min_face_px: int = 28  # A smaller face is a blur, which passes for an occlusion or an animal.
    min_occlusion_face_px: int = 48  # In a smaller face that is out of focus, a smile passes for a mask.


THRESHOLDS = Thresholds()
# The lower lip is tested this far below its inner edge, which the mesh pulls in if it is just out of view.
LOWER_LIP_CM = 0.6
MAIN_SUBJECT_DETECTOR_PX = 320  # This longer side is enough for the detector to see a main subject.

_MESSAGES = {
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
        raise fault(_MESSAGES[fault].format(name) + " To animate the smaller face, crop the picture to it.")
    if fault := _speaker_fault(image, speaker, limits):
        others = f" Or choose another of its {len(faces)} faces." if len(faces) > 1 else ""
        raise fault(_MESSAGES[fault].format(name) + others)


def refuse_faceless(image: Image, name: str) -> NoReturn:
    """Raises the error that best explains why the mesh fits no face in the picture `name`."""
    fault: Fault | None = None
    if image.size and animal_probability(image) > THRESHOLDS.sure_animal_probability:
        fault = AnimalFaceError
    elif image.size and (face := _largest_detection(image)):
        fault = _detection_fault(image, face)
    if fault:
        raise fault(_MESSAGES[fault].format(name))
    raise NoFaceError(f"No face was found in {name}: use a picture with a clear view of one.")


def _speaker_fault(image: Image, face: Face, limits: FaceLimits) -> Fault | None:
    """Returns the first reason why a face with a mesh cannot be animated, if there is one."""
    assert face.mesh is not None
    pitch, yaw, roll = np.abs(head_pose(face.mesh))
    if _fraction_inside(_lower_lip(face.mesh), image) < THRESHOLDS.min_lip_fraction:
        return MouthOutsideError
    if face.size < THRESHOLDS.min_face_px:
        return None
    if face.score < CONFIDENT_SCORE and _is_animal(image, face):
        return AnimalFaceError
    if yaw > limits.yaw_degrees:
        return HeadTurnedError
    if roll > limits.roll_degrees:
        return HeadRotatedError
    is_clear_view = pitch < THRESHOLDS.max_pitch_degrees and face.size >= THRESHOLDS.min_occlusion_face_px
    if is_clear_view and _is_mouth_occluded(image, face):
        return MouthCoveredError
    if hand_occlusion_fraction(image, face) > THRESHOLDS.max_hand_fraction:
        return MouthCoveredError
    if lip_gap(frontalize(face.mesh)) > limits.lip_gap_cm:
        return MouthOpenError
    return None


def _main_subject_fault(image: Image, speaker: Face) -> Fault | None:
    """Returns why the mesh rejected a face that is far larger than the speaker's, if there is one."""
    face = _largest_detection(image)
    if face is None or face.size < THRESHOLDS.main_subject_ratio * speaker.size:
        return None
    is_speaker = overlaps(face.box[None], speaker.box)[1].item() > THRESHOLDS.max_speaker_overlap
    min_score = THRESHOLDS.profile_score if _is_in_profile(face) else THRESHOLDS.frontal_score
    if is_speaker or face.score < min_score or _is_animal(image, face):  # A pet is never the main subject.
        return None
    return _detection_fault(image, face) or NoFaceError


def _detection_fault(image: Image, face: Face) -> Fault | None:
    """Returns the likely reason why the mesh does not fit a detected face, if one is clear."""
    if animal_probability(image, face.keypoints) > THRESHOLDS.sure_animal_probability:
        return AnimalFaceError
    if _is_in_profile(face):
        return HeadTurnedError
    if _fraction_inside(face.keypoints[MOUTH], image) == 0:
        return MouthOutsideError
    if face.score >= THRESHOLDS.profile_score and _is_mouth_occluded(image, face):
        return MouthCoveredError
    return None


def _is_animal(image: Image, face: Face) -> bool:
    return animal_probability(image, face.keypoints) > THRESHOLDS.animal_probability


def _is_mouth_occluded(image: Image, face: Face) -> bool:
    return mouth_occlusion_probability(image, face.keypoints) > THRESHOLDS.occlusion_probability


def _largest_detection(image: Image) -> Face | None:
    """Returns the largest face that the detector sees, whether or not the mesh would fit it."""
    pack = builtin_pack()
    faces = pack.detect(image, MAIN_SUBJECT_DETECTOR_PX, pack.min_score)
    return max(faces, key=lambda face: face.size, default=None)


def _is_in_profile(face: Face) -> bool:
    left_eye, right_eye, nose, *mouth = face.keypoints @ np.array([1, 1j])
    eyes = (left_eye + right_eye) / 2
    down = np.mean(mouth) - eyes
    # After a division by `down`, the imaginary part is the distance across the face.
    nose_offset, eye_distance = abs(((nose - eyes) / down).imag), abs(((right_eye - left_eye) / down).imag)
    return bool(nose_offset > THRESHOLDS.profile_offset * eye_distance)


def _lower_lip(mesh: Floats) -> Floats:
    """Returns points [n, 2] along the lower lip."""
    pixels_per_cm, rotation, _ = fit_head_transform(mesh)
    return mesh[INNER_BOTTOM, :2] + LOWER_LIP_CM * pixels_per_cm * rotation[:2, 1]


def _fraction_inside(points: Floats, image: Image) -> float:
    return float(((points >= 0) & (points < image.shape[1::-1])).all(1).mean())
