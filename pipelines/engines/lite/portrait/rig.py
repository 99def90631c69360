"""Which points of the person follow the head, the body, the brows and the cheeks, and by how much."""

from dataclasses import replace

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.faces.geometry import canonical_triangles
from talkface.pipelines.faces.landmarks import BROW_ENDS, CHEEKS, CHIN, LOWER_LIDS, UPPER_LIDS
from talkface.pipelines.media.image.raster import blur, push_pull_fill, sample
from talkface.pipelines.motion.head import PIVOT_CM, apply_pose
from talkface.pipelines.motion.motion import Motion

# Beyond the face, the head and its hair are taken for an ellipsoid, in the canonical face's centimetres.
SKULL_CENTRE_CM = np.array([0, -2.5, 2.5], np.float32)
SKULL_RADII_CM = (9.5, 13, 8.5)
RELIEF_RADII = 1.45  # the face's relief fades out by here, so that the chin does not fold over the neck
DEPTH_PIXELS_PER_CM = 4
# A warp brings no new cheek into view, so without these a turn would look smaller than it is.
EXTRA_DEPTH, EXTRA_YAW = 0.25, 1.1
DEPTH_BLUR_CM = 0.3  # a steeper slope would fold over in a turn
HEAD_HALF_WIDTH_CM = 9
# In head radii: where the head's share starts to fall, and where it ends. Hair goes further than a neck.
SHARE_ABOVE, SHARE_BELOW = (1.5, 2.4), (0.97, 1.7)
SHOULDER_TURN = 0.1  # the share of the head's rotation that the shoulders follow
SHOULDER_TRAVEL = 0.8  # and of the neck's travel
BROW_SPREAD_CM = (2.0, 3.0)  # across, and up the forehead
BETWEEN_BROWS, NOSE_BRIDGE = 8, 197
BRIDGE_CONTRAST = 0.3  # of the skin's light
FRAME_ABOVE_LIDS_CM = 1.0
CHEEK_SPREAD_CM = (2.2, 2.0)
# Of room between the face and the picture's edge. With less, the view follows the head so as not to run out.
ROOM_CM = (0.5, 5)


class Rig:
    def __init__(self, canvas: Canvas, points: Floats, free: Floats, room_cm: float) -> None:
        """For `points` [..., 2] of the canvas, each as `free` [...] to move as 0 to 1."""
        self._canvas = canvas
        self._travel = float(smoothstep(np.array(room_cm), *ROOM_CM))
        flat, mesh = points / np.float32(canvas.pixels_per_cm), canvas.mesh / np.float32(canvas.pixels_per_cm)
        skull = canvas.place(SKULL_CENTRE_CM) / canvas.pixels_per_cm
        solid = np.dstack([flat, _depth(mesh, skull, flat)]) * np.float32(canvas.pixels_per_cm)
        unposed = (solid - canvas.origin) @ canvas.rotation / np.float32(canvas.pixels_per_cm)
        head = _head_share(flat - skull[:2], mesh[CHIN, :2] - skull[:2])
        head = (SHOULDER_TURN + (1 - SHOULDER_TURN) * head)[..., None]
        shares = np.dstack(
            [
                unposed * head,
                head,
                np.ones_like(head),
                _brows(mesh, flat, wears_glasses(canvas)),
                _cheeks(mesh, flat),
            ]
        )
        self._shares = (shares * free[..., None]).astype(np.float32)

    def shifts(self, motion: Motion) -> Floats:
        """[frames, ..., 2]: how far each point moves, in the canvas's pixels."""
        place, up = self._canvas.place, np.array([0, -self._canvas.pixels_per_cm])
        head = replace(motion.head, yaw_rad=motion.head.yaw_rad * EXTRA_YAW)
        # A pose is affine, so the axes' ends and the origin tell all of it.
        points = np.vstack([np.eye(4, 3), PIVOT_CM, SKULL_CENTRE_CM])
        *axes, origin, neck, skull = (place(apply_pose(points, head)) - place(points))[..., :2].swapaxes(0, 1)
        body = SHOULDER_TRAVEL * neck
        everything = body + motion.shoulders_cm[:, None] * up - (1 - self._travel) * skull
        raised = np.column_stack([motion.expression.brows_cm, motion.expression.cheeks_cm]).T[..., None] * up
        moves = np.stack([*(axes - origin), origin - body, everything, *raised], 1, dtype=np.float32)
        shifts = self._shares.reshape(-1, moves.shape[1]) @ moves
        return shifts.reshape(len(motion), *self._shares.shape[:-1], 2)


def wears_glasses(canvas: Canvas) -> bool:
    """Whether a sharp line crosses the bridge of the nose."""
    (x, top), bottom = canvas.mesh[BETWEEN_BROWS, :2], canvas.mesh[NOSE_BRIDGE, 1]
    across, down = x + np.linspace(-0.4, 0.4, 5) * canvas.pixels_per_cm, np.linspace(top, bottom, 24)[:, None]
    colours = sample(canvas.image, across, down)[..., :3].astype(np.float32)
    lines = np.abs(colours[4:] + colours[:-4] - 2 * colours[2:-2]).mean((1, 2))
    return bool(lines.max() > BRIDGE_CONTRAST * colours.mean())


def _depth(mesh: Floats, skull: Floats, points: Floats) -> Floats:
    """The mesh's on the face, and the ellipsoid's around it. All is in centimetres on the canvas."""
    corner = skull[:2] - 2 * np.array(SKULL_RADII_CM[:2], np.float32)
    width, height = (round(4 * radius * DEPTH_PIXELS_PER_CM) for radius in SKULL_RADII_CM[:2])
    across, down = np.linspace(-2, 2, width), np.linspace(-2, 2, height)[:, None]
    bulge = np.maximum(1 - across**2 - down**2, 0) ** 0.7
    ellipsoid = (skull[2] - SKULL_RADII_CM[2] * bulge).astype(np.float32)

    face = np.full((height, width), np.inf, np.float32)
    triangles = mesh[canonical_triangles()]
    triangles = triangles[np.argsort(-triangles[..., 2].mean(1))]  # the nearest are drawn last
    corners = np.round((triangles[..., :2] - corner) * DEPTH_PIXELS_PER_CM).astype(np.int32)
    for outline, depth in zip(corners, triangles[..., 2].mean(1).tolist()):
        cv2.fillConvexPoly(face, outline, depth)
    on_face = np.isfinite(face)
    known = (on_face | (np.hypot(across, down) > RELIEF_RADII)).astype(np.float32)
    relief = push_pull_fill(np.where(on_face, face - ellipsoid, 0)[..., None].repeat(3, 2), known)[..., 0]
    depth = blur(ellipsoid + relief, DEPTH_BLUR_CM * DEPTH_PIXELS_PER_CM)
    depth += (depth - skull[2]) * EXTRA_DEPTH
    at = ((points - corner) * DEPTH_PIXELS_PER_CM).astype(np.float32)
    return cv2.remap(depth, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _head_share(points: Floats, chin: Floats) -> Floats:
    """From 1 on the head to 0 on the shoulders. Both are in centimetres from the skull's centre."""
    across, down = np.moveaxis(points, -1, 0)
    lower = smoothstep(down, 0, chin[1])
    radius = np.hypot((across - chin[0] * lower) / HEAD_HALF_WIDTH_CM, np.maximum(down, 0) / (chin[1] + 1))
    start, stop = (above + (below - above) * lower for above, below in zip(SHARE_ABOVE, SHARE_BELOW))
    return smoothstep(radius, stop, start)


def _brows(mesh: Floats, points: Floats, glasses: bool) -> Floats:
    """[..., 4], for the ends of the brows. The lids' edges stay, and so does the frame of any `glasses`."""
    ends = mesh[np.array(BROW_ENDS), :2].mean(1)
    near = _nearness(points, ends, BROW_SPREAD_CM)
    lids = mesh[np.ravel(UPPER_LIDS), 1].min()
    still = lids - glasses * FRAME_ABOVE_LIDS_CM
    above_lids = smoothstep(points[..., 1], still, min(ends[:, 1].mean() + 0.3, still - 0.5))
    return near / np.maximum(near.sum(-1, keepdims=True), 0.5) * above_lids[..., None]


def _cheeks(mesh: Floats, points: Floats) -> Floats:
    eyes = mesh[np.ravel(LOWER_LIDS), 1].min()
    near = _nearness(points, mesh[np.array(CHEEKS), :2].mean(1), CHEEK_SPREAD_CM).sum(-1)
    return near * smoothstep(points[..., 1], eyes - 0.3, eyes + 1)


def _nearness(points: Floats, centres: Floats, spread: tuple[float, float]) -> Floats:
    return np.exp(-np.square((points[..., None, :] - centres) / np.array(spread, np.float32)).sum(-1))
