"""Draws faces' boxes, labels and landmarks on their picture."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face

GREEN = (60, 220, 90)
RED = (255, 70, 60)
WHITE = (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
DENSE_LANDMARKS_PX = 200  # A smaller face gets only 68 landmarks, since more would hide it.


def annotate(image: Image, faces: list[Face]) -> Image:
    """Returns a copy of the image with each face's box, number, score, landmarks and keypoints."""
    picture = image.copy()
    for number, face in enumerate(faces):
        # Lines, dots and letters grow with the face.
        thickness, scale = max(1, round(face.size / 150)), max(0.4, face.size / 300)
        left, top, right, bottom = face.box.round().astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), GREEN, thickness)
        landmarks = face.landmarks if face.size > DENSE_LANDMARKS_PX else face.landmarks68
        if landmarks is not None:
            draw_points(picture, landmarks, max(0.5, face.size / 300), WHITE)
        draw_points(picture, face.keypoints, max(1, face.size / 70), RED)
        label = f"{number}: {face.score:.2f}" + (f" {face.gender} {face.age}" if face.gender else "")
        (width, height), descent = cv2.getTextSize(label, FONT, scale, thickness)
        y = max(top - descent, height)  # The label stands on the box, unless it would be cut off.
        cv2.rectangle(picture, (left, y - height), (left + width, y + descent), GREEN, cv2.FILLED)
        cv2.putText(picture, label, (left, y), FONT, scale, (0, 0, 0), thickness, cv2.LINE_AA)
    return picture


def draw_points(picture: Image, points: Floats, radius: float, colour: tuple[int, int, int] = GREEN) -> None:
    """Draws a dot at each of `points` [n, 2 or 3], to a sixteenth of a pixel."""
    for x, y in np.round(points[:, :2] * 16).astype(int).tolist():
        cv2.circle(picture, (x, y), round(radius * 16), colour, cv2.FILLED, cv2.LINE_AA, shift=4)
