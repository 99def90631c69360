"""Runs a peer's side of `benchmarks.faces`, in the peer's own Python: faces_peer.py NAME

It reads the images from stdin. Then, for each line, it works through them and prints the seconds and faces.
"""

import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def back_and_forth(images: list[Any]) -> list[Any]:
    """Repeats the images forwards and backwards, which gives four times the work with no cut in a video."""
    return (images + images[::-1]) * 2


def dlib() -> Callable[[list[Any]], int]:
    import face_recognition

    # Its defaults are its quickest models: HOG, the 5-point predictor and no jitter.
    return lambda images: sum(len(face_recognition.face_encodings(image)) for image in images)


def mediapipe() -> Callable[[list[Any]], int]:
    from mediapipe.python.solutions.face_mesh import FaceMesh

    mesh = FaceMesh(refine_landmarks=True)  # This is the same 478-point network, tracking one face.
    return lambda frames: sum(bool(mesh.process(frame).multi_face_landmarks) for frame in frames)


if __name__ == "__main__":
    work = {"dlib": dlib, "mediapipe": mediapipe}[sys.argv[1]]()
    sent = pickle.load(sys.stdin.buffer)
    images = back_and_forth([np.frombuffer(data, np.uint8).reshape(shape).copy() for shape, data in sent])
    for _ in sys.stdin.buffer:
        started = time.perf_counter()
        faces = work(images)
        print(time.perf_counter() - started, faces, flush=True)
