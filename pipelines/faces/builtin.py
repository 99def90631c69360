"""The built-in face pack: YuNet finds the faces and MediaPipe's mesh measures them."""

from functools import cache

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces import mesh, yunet
from talkface.pipelines.faces.face import Face
from talkface.pipelines.runtime.paths import SHIPPED
from talkface.pipelines.runtime.sessions import open_session


class BuiltinPack:
    def __init__(self) -> None:
        self._detector = open_session(SHIPPED / "faces/yunet.onnx", threads=1)
        self._mesh = open_session(SHIPPED / "faces/face_landmark_with_attention.onnx", threads=1)

    def find(self, image: Image) -> list[Face]:
        faces = []
        for face in yunet.detect(self._detector, image, min(max(image.shape), 1280), 0.6):
            points, presence = mesh.fit(self._mesh, image, face, settled=0.01, passes=4)
            if presence > 0.5:
                faces.append(Face(face.box, face.score, mesh.keypoints(points), points))
        return sorted(faces, key=lambda face: -face.size)

    def follow(self, image: Image, face: Face) -> Face | None:
        points, presence = mesh.fit(self._mesh, image, face, settled=0.05, passes=3)
        return Face(mesh.bounds(points), presence, mesh.keypoints(points), points) if presence > 0.5 else None


@cache
def builtin_pack() -> BuiltinPack:
    return BuiltinPack()


def find_faces(image: Image) -> list[Face]:
    """Every face with its mesh, largest first."""
    return builtin_pack().find(image)
