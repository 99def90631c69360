"""Provides the built-in face pack: YuNet finds the faces and MediaPipe's mesh measures them."""

from dataclasses import replace
from functools import cache

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import head_pose
from talkface.pipelines.faces.landmarks import POINTS_68
from talkface.pipelines.faces.models import mesh
from talkface.pipelines.faces.models.pack import detect_faces
from talkface.pipelines.faces.models.yunet import YuNet
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

MIN_PRESENCE = 0.5  # The mesh network's probability of a face rejects most of the detector's mistakes.
MAX_THREADS = 4  # With more, the threads of such small networks only wait on each other.


class BuiltinPack:
    """The `FacePack` whose models are bundled. It has no recogniser."""

    name = "builtin"
    min_score = 0.7

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._detector = YuNet(runtime)
        # The mesh network is too small to gain from threads: callers run several faces at once instead.
        self._mesh = replace(runtime, threads=1).open(
            BUNDLED_MODELS / "faces/face_landmark_with_attention.onnx", {"N": 1}
        )

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        return self._detector.detect(image, size, min_score)

    def measure(self, image: Image, face: Face) -> Face | None:
        points, presence = mesh.fit(self._mesh, image, face, tolerance=0.01, max_passes=4)
        if presence < MIN_PRESENCE:
            return None
        return replace(
            face,
            keypoints=mesh.keypoints(points),
            mesh=points,
            landmarks=points,
            landmarks68=points[POINTS_68, :2],
            pose=head_pose(points),
        )

    def follow(self, image: Image, face: Face) -> Face | None:
        points, presence = mesh.fit(self._mesh, image, face, tolerance=0.1, max_passes=3)
        if presence < MIN_PRESENCE:
            return None
        return Face(mesh.bounds(points), presence, mesh.keypoints(points), points)

    def recognizer(self) -> None:
        return None


def face_threads() -> int:
    """Returns how many threads the face networks use."""
    return min(usable_cpus(), MAX_THREADS)


@cache
def builtin_pack() -> BuiltinPack:
    """Returns the shared built-in pack. It runs on the CPU, where it is ready at once."""
    return BuiltinPack(Runtime(threads=face_threads()))


def find_faces(image: Image, on_progress: OnProgress = ignore_progress) -> list[Face]:
    """Returns every face with its mesh, largest first."""
    return detect_faces(builtin_pack(), image, on_progress=on_progress)
