"""Faces drawn on their picture."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face

GREEN, RED, WHITE = (60, 220, 90), (255, 70, 60), (255, 255, 255)


def annotate(image: Image, faces: list[Face]) -> Image:
    """A copy with each face's box, number, score, landmarks and keypoints."""
    picture = image.copy()
    for number, face in enumerate(faces):
        line = max(1, round(face.size / 150))
        left, top, right, bottom = face.box.round().astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), GREEN, line)
        dense = face.landmarks if face.size > 200 else face.landmarks68  # more would hide a small face
        if dense is not None:
            draw_points(picture, dense, max(0.5, face.size / 300), WHITE)
        draw_points(picture, face.keypoints, max(1, face.size / 70), RED)
        label = f"{number}: {face.score:.2f}" + (f" {face.gender} {face.age}" if face.gender else "")
        scale = max(0.4, face.size / 300)
        (width, height), below = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, scale, line)
        base = max(top, height + below)
        cv2.rectangle(picture, (left, base - height - below), (left + width, base), GREEN, cv2.FILLED)
        cv2.putText(
            picture,
            label,
            (left, base - below),
            cv2.FONT_HERSHEY_SIMPLEX,
            scale,
            (0, 0, 0),
            line,
            cv2.LINE_AA,
        )
    return picture


def draw_points(picture: Image, points: Floats, radius: float, colour: tuple[int, int, int] = GREEN) -> None:
    for x, y in np.round(points[:, :2] * 16).astype(int).tolist():
        cv2.circle(picture, (x, y), round(radius * 16), colour, cv2.FILLED, cv2.LINE_AA, shift=4)
