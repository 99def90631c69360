"""Extracts the tables that go with the face mesh from MediaPipe's protocol buffers."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def canonical_face(metadata: bytes) -> dict[str, Any]:
    """Returns a GeometryPipelineMetadata's arrays: the mean face, and the weighted points for its pose."""
    message = _fields(metadata)
    mesh = _fields(message[1][0])
    vertices = _floats(mesh[3]).reshape(-1, 5)
    basis = [_fields(entry) for entry in message[2]]
    return {
        "xyz": vertices[:, :3],
        "uv": vertices[:, 3:],
        "triangles": np.array(mesh[4], np.int16).reshape(-1, 3),
        "procrustes": np.array([(entry[1][0], _floats(entry[2])[0]) for entry in basis], float),
    }


def attention_indices(library: bytes) -> list[list[int]]:
    """Returns the mesh points that the lip and eye outputs replace, from MediaPipe's compiled graph."""
    # An entry of LandmarksRefinementCalculator is a run of field 1 as varints, and then "leave z alone".
    runs = re.findall(rb"((?:\x08[\x80-\xff]?[\x00-\x7f]){71,80})\x12\x02\n\x00", library)
    return [_fields(run)[1] for run in runs]


def _fields(message: bytes) -> dict[int, list[Any]]:
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields


def _floats(bits: list[int]) -> np.ndarray:
    return np.array(bits, np.uint32).view(np.float32)
