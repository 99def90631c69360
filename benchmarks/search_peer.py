"""Runs the usual loop over face_recognition, in the peer's own Python: search_peer.py FFMPEG PHOTO VIDEO

It is given what `find` has: five frames a second, 640 px wide. It prints the seconds and the appearances.
"""

import json
import subprocess
import sys
import time

import face_recognition
import numpy as np

FPS = 5
WIDTH = 640
HEIGHT = 360
TOLERANCE = 0.5

if __name__ == "__main__":
    ffmpeg, photo, video = sys.argv[1:]
    started = time.perf_counter()
    person = face_recognition.face_encodings(face_recognition.load_image_file(photo))[:1]
    frames = ["-vf", f"fps={FPS}:round=up,scale={WIDTH}:{HEIGHT}", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    matched = []
    with subprocess.Popen([ffmpeg, "-v", "error", "-i", video, *frames], stdout=subprocess.PIPE) as decoder:
        while decoder.stdout and (data := decoder.stdout.read(WIDTH * HEIGHT * 3)):
            faces = face_recognition.face_encodings(np.frombuffer(data, np.uint8).reshape(HEIGHT, WIDTH, 3))
            matched.append(any(face_recognition.compare_faces(person, face, TOLERANCE)[0] for face in faces))
    edges = np.flatnonzero(np.diff(matched, prepend=False, append=False)).reshape(-1, 2)
    print(json.dumps([time.perf_counter() - started, ((edges - 0.5) / FPS).clip(0).tolist()]))
