"""Holds a face's keypoints and motion over time, and reads and writes keypoint files."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import LimitError, TalkfaceError
from talkface.pipelines.limits import Limits
from talkface.pipelines.motion.motion import Expression, Eyes, Head, Lips, Motion, Series
from talkface.pipelines.runtime.files import (
    StrPath,
    atomic_write,
    check_input,
    check_seconds,
    unreadable_error,
)

FORMAT_VERSION = 3
ADDED_IN_VERSION_3 = ("expression.weights", "lips.protrusion", "lips.tuck")
PARTS: dict[str, type[Series]] = {"head": Head, "eyes": Eyes, "expression": Expression, "lips": Lips}


@dataclass(frozen=True)
class Track:
    """The motion of one face in a video, with an entry for each frame."""

    keypoints: Floats  # [frames, 3, 2]: the eyes, from the picture's left, and then the tip of the nose.
    fps: float
    # This is the video's width and height. Without it, the keypoints are in the rendered picture's pixels.
    size: tuple[int, int] | None = None
    missing: int = 0  # This many frames of the video had no face, and were interpolated.
    # Where these were measured, they are changes from the person's usual pose and face.
    head: Head | None = None
    eyes: Eyes | None = None
    expression: Expression | None = None
    lips: Lips | None = None

    def parts(self) -> dict[str, Series]:
        """Returns the parts of the motion that were measured, by name."""
        return {name: part for name in PARTS if (part := getattr(self, name)) is not None}

    def arrays(self) -> dict[str, Any]:
        """Returns the values that a keypoint file stores, by their names there."""
        named = {name: value for name, value in vars(self).items() if name not in PARTS and value is not None}
        for name, part in self.parts().items():
            named |= part.arrays(f"{name}.")
        return named

    def __len__(self) -> int:
        return len(self.keypoints)

    @property
    def seconds(self) -> float:
        return len(self) / self.fps


def save_track(path: StrPath, track: Track) -> None:
    with atomic_write(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, version=FORMAT_VERSION, **track.arrays())


def load_track(path: StrPath, fps: float = 30, limits: Limits = Limits()) -> Track:
    """Reads our .npz, or a bare array (.npy, or V-Express's .pth), which is taken to be at `fps`."""
    path = Path(path)
    check_input(path, limits.image_bytes)
    try:
        fields = _read_fields(path, limits)
        if fields.get("version", FORMAT_VERSION) > FORMAT_VERSION:
            raise unreadable_error(path, "a newer talkface wrote it, so upgrade")
        if "expression" in fields:  # Later versions have only dotted names, such as `expression.brows_cm`.
            fields = _upgrade_version_1(path, fields)
        fields = _upgrade_version_2(fields)
        track = Track(
            keypoints=np.asarray(fields["keypoints"], np.float32),
            fps=float(fields.get("fps", fps)),
            size=(int(fields["size"][0]), int(fields["size"][1])) if "size" in fields else None,
            missing=int(fields.get("missing", 0)),
            **_read_parts(path, fields),
        )
    except TalkfaceError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy and PyTorch each raise several kinds of error.
        reason = "it is damaged, or is not a keypoint file (.npz, .npy or .pth)"
        raise unreadable_error(path, reason) from error
    if fault := _find_fault(track):
        raise unreadable_error(path, fault)
    check_seconds(path, track.seconds, limits)
    return track


def _read_parts(path: Path, fields: dict[str, Any]) -> dict[str, Any]:
    given = {name.partition(".")[0] for name in fields}
    try:
        return {name: kind.from_arrays(fields, f"{name}.") for name, kind in PARTS.items() if name in given}
    except KeyError as name:
        raise unreadable_error(path, f"it lacks the array {name}") from None


def _upgrade_version_1(path: Path, fields: dict[str, Any]) -> dict[str, Any]:
    """Converts a version 1 file's fields to today's. Nothing else knows about that version.

    It has one `expression` array, whose columns are eye opening, brow height, lip gap and mouth width.
    """
    # The driving package imports this module, so it cannot be imported at the top.
    from talkface.pipelines.motion.driving import mesh_to_motion

    columns, frames = np.asarray(fields["expression"], np.float32), len(fields["keypoints"])
    if columns.shape != (frames, 4):
        raise unreadable_error(path, f"its expression has the shape {list(columns.shape)}, not [{frames}, 4]")
    if not np.isfinite(columns).all():
        raise unreadable_error(path, "it holds NaN or infinity")
    eye, brow, gap, width = columns.T
    brows_cm = np.repeat((brow - np.median(brow))[:, None], 4, 1)
    eyes = replace(Eyes.at_rest(frames), blink=mesh_to_motion.blinks_from_eye_opening(eye))
    expression = replace(Expression.at_rest(frames), brows_cm=brows_cm)
    lips = mesh_to_motion.lips_from_measurements(gap, width)
    return fields | eyes.arrays("eyes.") | expression.arrays("expression.") | lips.arrays("lips.")


def _upgrade_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Adds the arrays that version 3 brought, as zeros, to whichever parts the file has."""
    parts = {name.partition(".")[0] for name in fields}
    at_rest = Motion.at_rest(len(fields["keypoints"])).arrays()
    return {name: at_rest[name] for name in ADDED_IN_VERSION_3 if name.partition(".")[0] in parts} | fields


def _read_fields(path: Path, limits: Limits) -> dict[str, Any]:
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            is_npy = file.read(6) == np.lib.format.MAGIC_PREFIX
        # The file is memory-mapped, so that a header cannot ask for more memory than the file has bytes.
        return {"keypoints": np.array(np.load(path, mmap_mode="r")) if is_npy else _read_pth(path)}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.image_bytes:
            raise LimitError(f"{path.name} unpacks to more than {limits.image_bytes:,} bytes, the limit.")
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            return {"keypoints": _read_pth(path)}
    with np.load(path) as arrays:
        return dict(arrays)


def _read_pth(path: Path) -> Any:
    """Reads a list of arrays that PyTorch pickled, without running any code from the file."""
    import torch

    rebuild = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType, rebuild]
    allowed.append((rebuild, "numpy.core.multiarray._reconstruct"))  # This is its name before NumPy 2.
    with torch.serialization.safe_globals(allowed), path.open("rb") as file:
        return [np.asarray(frame) for frame in torch.load(file, map_location="cpu", weights_only=True)]


def _find_fault(track: Track) -> str | None:
    """Returns why the track cannot be used, or None if it can."""
    if track.keypoints.shape[1:] != (3, 2) or not len(track):
        return f"its keypoints have the shape {list(track.keypoints.shape)}, not [frames, 3, 2]"
    for name, part in track.parts().items():
        expected = part.at_rest(len(track)).arrays(f"{name}.")
        for key, values in part.arrays(f"{name}.").items():
            if values.shape != expected[key].shape:
                return f"its {key} has the shape {list(values.shape)}, not {list(expected[key].shape)}"
    if not all(np.isfinite(values).all() for values in track.arrays().values()):
        return "it holds NaN or infinity"
    if track.fps <= 0 or (track.size and min(track.size) <= 0):
        return "its fps and size must be above zero"
    return None
