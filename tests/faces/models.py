"""Generates small networks in the shapes of SFace and of an insightface pack."""

import json

import cv2
import numpy as np
import onnx

from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.faces.landmarks import POINTS_68
from training.faces.graph import Graph

PITCH, YAW = 10, 25  # Every face that the generated pack finds has these angles, in degrees.


def linear(path, side, width, base=0.0, gain=1.0):
    """Writes a network whose output is `base` plus a random mix of the picture's coarse colours."""
    graph = Graph([1, 3, side, side])
    cells = graph.op("AveragePool", "input", kernel_shape=[side // 8] * 2, strides=[side // 8] * 2)
    weights = np.random.default_rng(0).normal(size=(192, width)) * gain
    weights -= weights.mean(0)
    mixed = graph.op("MatMul", graph.op("Flatten", cells), weights)
    graph.output("output", graph.op("Add", mixed, np.zeros((1, width)) + base), [1, width])
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(graph.model(), path)
    return path


def write_recognizer(folder, **description):
    """Writes a recogniser that tells the two example portraits apart, and little more."""
    linear(folder / "model.onnx", 112, 128)
    (folder / "recognizer.json").write_text(json.dumps({"threshold": 0.9} | description))
    return folder


def write_sface(models):
    return linear(models / "sface" / "face_recognition_sface_2021dec.onnx", 112, 128)


def write_pack(folder):
    """Writes buffalo_l's five files. The detector takes a red 32 px cell for the middle of a 96 px face."""
    graph = Graph([1, 3, "?", "?"])
    redness = graph.op("Conv", "input", np.array([1, -1, -1]).reshape(1, 3, 1, 1) / 3)
    scores = {}
    for stride in (8, 16, 32):
        cells = graph.op("AveragePool", redness, kernel_shape=[stride] * 2, strides=[stride] * 2)
        anchors = graph.op("MatMul", graph.op("Reshape", cells, [-1, 1]), [[float(stride == 32), 0.0]])
        scores[stride] = graph.op("Reshape", anchors, [-1, 1])
        graph.output(f"score_{stride}", scores[stride], [f"n{stride}", 1])
    keypoints = [0.0, 0, 1, 0, 0.5, 0.6, 0.1, 1.2, 0.9, 1.2]
    for name, row in (("bbox", [1.0, 1, 2, 2]), ("kps", keypoints)):
        for stride, score in scores.items():
            rows = graph.op("Add", graph.op("Mul", score, 0.0), row)
            graph.output(f"{name}_{stride}", rows, [f"n{stride}", len(row)])
    folder.mkdir(parents=True)
    onnx.save(graph.model(), folder / "det_10g.onnx")

    rotation = cv2.Rodrigues(np.radians([0, YAW, 0]))[0] @ cv2.Rodrigues(np.radians([PITCH, 0, 0]))[0]
    solid = canonical_mesh()[POINTS_68] @ rotation.T * [1, 1, -1] / 15  # Their z points at the viewer.
    linear(folder / "1k3d68.onnx", 192, 3309, np.pad(solid.ravel(), (3309 - solid.size, 0)), 1e-4)
    linear(folder / "2d106det.onnx", 192, 212, gain=0.02)
    linear(folder / "genderage.onnx", 96, 3, [0, 1, 0.37], 1e-5)
    linear(folder / "w600k_r50.onnx", 112, 512)
    return folder


def red_cell(column, row):
    """Returns a picture in which the generated pack finds one face."""
    image = np.full((640, 640, 3), (0, 90, 120), np.uint8)
    image[32 * row : 32 * row + 32, 32 * column : 32 * column + 32] = (255, 0, 0)
    return image
