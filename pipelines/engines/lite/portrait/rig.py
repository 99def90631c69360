"""Computes how far each point of the person moves with the head, the body, the brows and the cheeks.

This is linear blend skinning. Each point gets a depth, from the face mesh or from an ellipsoid around it, and
a fixed weight for each of ten motions: the head's three axes, the head's translation, the body's, the four
ends of the brows, and the cheeks. A frame's displacements are then one matrix product. The named
expressions are blend shapes, which are added to them.
"""

from dataclasses import replace

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.expressions import fit_expressions
from talkface.pipelines.engines.lite.portrait.glasses import find_rim_height_cm
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_triangles
from talkface.pipelines.media.image.raster import blur, push_pull_fill, sample
from talkface.pipelines.motion.head import PIVOT_CM, apply_pose
from talkface.pipelines.motion.motion import Motion

# These govern depth. Beyond the face, the head and its hair are taken to be an ellipsoid.
SKULL_CENTRE_CM = np.array([0, -2.5, 2.5], np.float32)
SKULL_RADII_CM = (9.5, 13, 8.5)
RELIEF_RADII = 1.45  # The face's relief fades out by this many radii, or the chin would fold over the neck.
MAP_PIXELS_PER_CM = 4  # Maps of the head have this resolution, and reach two radii from the skull's centre.
MAP_SIZE = tuple(round(4 * radius * MAP_PIXELS_PER_CM) for radius in SKULL_RADII_CM[:2])
DEPTH_BLUR_CM = 0.3  # A steeper slope would fold over in a turn.
# A warp brings no new cheek into view, so without these two a turn would look smaller than it is.
EXTRA_DEPTH = 0.25  # This fraction is added to each depth.
YAW_GAIN = 1.1

# These govern the head and the body.
HEAD_HALF_WIDTH_CM = 9
HAIR_FADE_RADII = (1.5, 2.4)  # Beside the head, its weight falls off between these multiples of its radius.
NECK_FADE_RADII = (0.97, 1.7)  # Below the chin, it falls off between these.
SHOULDER_ROTATION = 0.1  # The shoulders follow this fraction of the head's rotation.
SHOULDER_TRANSLATION = 0.8  # They follow this fraction of the neck's translation.
# As the room between the face and the picture's edge shrinks from the second to the first, the view starts to
# follow the head, so that the face does not leave the picture.
ROOM_RANGE_CM = (0.5, 5)

# These govern the brows and the cheeks. A spread is a distance across and a distance up or down.
BROW_SPREAD_CM = (2.0, 3.0)
CHEEK_SPREAD_CM = (2.2, 2.0)
BROW_THICKNESS_CM = 0.3  # This much below the mesh's brows moves with them in full.
RIM_MARGIN_CM = 0.1  # This much above the rim of a pair of glasses stays still too.
MIN_STRETCH_CM = 0.5  # At least this height of skin stretches under a rising brow.

# These govern expressions.
EXPRESSION_BLUR_CM = 0.4
EYE_RADII_CM = (1.7, 0.6)  # An expression leaves this ellipse alone, since `eyes` moves the lids.
EYE_FADE_RADII = (0.9, 2.2)  # Its motion fades in between these multiples of those radii.
LENS_RADII_CM = (2.8, 1.7)  # A pair of glasses would bend, so they follow only a share of that motion.
LENS_FADE_RADII = (0.9, 1.6)
LENS_SHARE = 0.45
LENS_DEPTH_CM = (0, 1.5)  # Even that share fades in only between these distances below the eyes.


class HeadRig:
    """Moves a grid of `points` [rows, columns, 2] on the canvas.

    `mobility` [rows, columns] scales each point's motion, from 0 to 1. `room_cm` is the distance from the
    face to the picture's nearest edge.
    """

    def __init__(self, canvas: Canvas, points: Floats, mobility: AnyFloats, room_cm: float) -> None:
        self._canvas = canvas
        self._view_tracking = 1 - float(smoothstep(np.array(room_cm), *ROOM_RANGE_CM))
        pixels_per_cm = np.float32(canvas.pixels_per_cm)
        # The helper functions take the canvas's coordinates in centimetres.
        points, mesh = points / pixels_per_cm, canvas.mesh / pixels_per_cm
        skull = canvas.project(SKULL_CENTRE_CM) / pixels_per_cm
        face_map = _FaceMap(mesh, skull)
        with_depth = np.dstack([points, _depth(face_map, skull, points)]) * pixels_per_cm
        unposed = (with_depth - canvas.origin) @ canvas.rotation / pixels_per_cm
        head = _head_weight(points - skull[:2], mesh[landmarks.CHIN, :2] - skull[:2])
        head = (SHOULDER_ROTATION + (1 - SHOULDER_ROTATION) * head)[..., None]
        rim_height_cm = find_rim_height_cm(canvas)
        above_eyes = _above_eyes(mesh, points, rim_height_cm)
        brows = _brow_weights(mesh, points) * above_eyes[..., None]
        weights = np.dstack([unposed * head, head, np.ones_like(head), brows, _cheek_weight(mesh, points)])
        self._weights = (weights * mobility[..., None]).astype(np.float32)
        freedom = _outside_eyes(mesh, points, EYE_RADII_CM, EYE_FADE_RADII)
        if rim_height_cm is not None:
            freedom = np.maximum(above_eyes, freedom * _freedom_below_glasses(mesh, points))
        shifts = _expression_shifts(canvas, face_map, points)
        self._expressions = (shifts * freedom[..., None]).astype(np.float32)

    def displacements(self, motion: Motion) -> Floats:
        """Returns [frames, rows, columns, 2]: how far each point moves, in the canvas's pixels."""
        project, up = self._canvas.project, np.array([0, -self._canvas.pixels_per_cm])
        head = replace(motion.head, yaw_rad=motion.head.yaw_rad * YAW_GAIN)
        # A pose is affine, so the motion of the origin and of the three axes' ends describes all of it.
        probes = np.vstack([np.eye(4, 3), PIVOT_CM, SKULL_CENTRE_CM])
        moved = project(apply_pose(probes, head)) - project(probes)
        *axes, origin, neck, skull = moved[..., :2].swapaxes(0, 1)
        shoulders = SHOULDER_TRANSLATION * neck
        body = shoulders + motion.shoulders_cm[:, None] * up - self._view_tracking * skull
        raised = np.column_stack([motion.expression.brows_cm, motion.expression.cheeks_cm]).T[..., None] * up
        motions = np.stack([*(axes - origin), origin - shoulders, body, *raised], 1, dtype=np.float32)
        displacements = self._weights.reshape(-1, motions.shape[1]) @ motions
        displacements = displacements.reshape(len(motion), *self._weights.shape[:-1], 2)
        if motion.expression.weights.any():
            displacements += np.tensordot(motion.expression.weights, self._expressions, 1)
        return displacements


class _FaceMap:
    """Spreads values from the points of a `mesh` over its triangles, in a coarse map around the `skull`."""

    def __init__(self, mesh: Floats, skull: AnyFloats) -> None:
        self.mesh, self._corner = mesh, skull[:2] - 2 * np.array(SKULL_RADII_CM[:2], np.float32)
        triangles = mesh[canonical_triangles()]
        outlines = np.round((triangles[..., :2] - self._corner) * MAP_PIXELS_PER_CM).astype(np.int32)
        self._triangle = np.full(MAP_SIZE[::-1], -1, np.int32)
        for index in np.argsort(-triangles[..., 2].mean(1)).tolist():  # The nearest are drawn last.
            cv2.fillConvexPoly(self._triangle, outlines[index], index)
        self.on_face = self._triangle >= 0

    def paint(self, values: Floats) -> Floats:
        """Returns a map of `values` [points, ...], which is zero beyond the face."""
        painted = values[canonical_triangles()].mean(1)[self._triangle]
        painted[~self.on_face] = 0
        return painted

    def sample(self, painted: Floats, points: Floats) -> Floats:
        return sample(painted, *np.moveaxis((points - self._corner) * MAP_PIXELS_PER_CM, -1, 0))


def _depth(face_map: _FaceMap, skull: AnyFloats, points: Floats) -> Floats:
    """Returns the depth at `points`, which is the mesh's on the face and the ellipsoid's around it."""
    width, height = MAP_SIZE
    across, down = np.linspace(-2, 2, width), np.linspace(-2, 2, height)[:, None]
    bulge = np.maximum(1 - across**2 - down**2, 0) ** 0.7
    ellipsoid = (skull[2] - SKULL_RADII_CM[2] * bulge).astype(np.float32)

    face, on_face = face_map.paint(face_map.mesh[:, 2]), face_map.on_face
    known = (on_face | (np.hypot(across, down) > RELIEF_RADII)).astype(np.float32)
    relief = push_pull_fill(np.where(on_face, face - ellipsoid, 0)[..., None].repeat(3, 2), known)[..., 0]
    depth = blur(ellipsoid + relief, DEPTH_BLUR_CM * MAP_PIXELS_PER_CM)
    depth += (depth - skull[2]) * EXTRA_DEPTH
    return face_map.sample(depth, points)


def _expression_shifts(canvas: Canvas, face_map: _FaceMap, points: Floats) -> Floats:
    """Returns [3, rows, columns, 2]: how far each expression moves `points`, in the canvas's pixels."""
    painted = (face_map.paint(shifts) for shifts in fit_expressions(canvas).upper_face)
    sigma = EXPRESSION_BLUR_CM * MAP_PIXELS_PER_CM
    return np.stack([face_map.sample(blur(shifts, sigma), points) for shifts in painted])


def _outside_eyes(
    mesh: Floats, points: Floats, radii_cm: tuple[float, float], fade_radii: tuple[float, float]
) -> AnyFloats:
    """Returns 0 inside an ellipse around each eye, rising to 1 outside it."""
    centres = mesh[np.hstack([landmarks.UPPER_LIDS, landmarks.LOWER_LIDS]), :2].mean(1)
    radius = np.linalg.norm((points[..., None, :] - centres) / radii_cm, axis=-1).min(-1)
    return smoothstep(radius, *fade_radii)


def _freedom_below_glasses(mesh: Floats, points: Floats) -> AnyFloats:
    """Returns the share of an expression's motion that the cheeks follow, under a pair of glasses."""
    below_eyes = smoothstep(points[..., 1] - mesh[np.ravel(landmarks.LOWER_LIDS), 1].mean(), *LENS_DEPTH_CM)
    outside_lenses = _outside_eyes(mesh, points, LENS_RADII_CM, LENS_FADE_RADII)
    return below_eyes * (LENS_SHARE + (1 - LENS_SHARE) * outside_lenses)


def _above_eyes(mesh: Floats, points: Floats, rim_height_cm: float | None) -> AnyFloats:
    """Returns 0 up to the lids' edges, or to the rim of any glasses, and 1 from the brows upwards."""
    still_y = mesh[np.ravel(landmarks.UPPER_LIDS), 1].min()
    if rim_height_cm is not None:
        still_y -= rim_height_cm + RIM_MARGIN_CM
    under_brows_y = mesh[np.ravel(landmarks.BROW_ENDS), 1].mean() + BROW_THICKNESS_CM
    return smoothstep(points[..., 1], still_y, min(under_brows_y, still_y - MIN_STRETCH_CM))


def _head_weight(points: AnyFloats, chin: AnyFloats) -> AnyFloats:
    """Returns 1 on the head, falling to 0 on the shoulders. Positions are relative to the skull's centre."""
    across, down = np.moveaxis(points, -1, 0)
    to_chin = smoothstep(down, 0, chin[1])
    radius = np.hypot((across - chin[0] * to_chin) / HEAD_HALF_WIDTH_CM, np.maximum(down, 0) / (chin[1] + 1))
    start, stop = (hair + (neck - hair) * to_chin for hair, neck in zip(HAIR_FADE_RADII, NECK_FADE_RADII))
    return smoothstep(radius, stop, start)


def _brow_weights(mesh: Floats, points: Floats) -> AnyFloats:
    """Returns [..., 4], for the four ends of the brows."""
    weights = _gaussians(points, mesh[np.array(landmarks.BROW_ENDS), :2].mean(1), BROW_SPREAD_CM)
    return weights / np.maximum(weights.sum(-1, keepdims=True), 0.5)


def _cheek_weight(mesh: Floats, points: Floats) -> AnyFloats:
    """Returns the weight for both cheeks, which fades out at the eyes."""
    eyes_y = mesh[np.ravel(landmarks.LOWER_LIDS), 1].min()
    weight = _gaussians(points, mesh[np.array(landmarks.CHEEKS), :2].mean(1), CHEEK_SPREAD_CM).sum(-1)
    return weight * smoothstep(points[..., 1], eyes_y - 0.3, eyes_y + 1)


def _gaussians(points: Floats, centres: Floats, spread: tuple[float, float]) -> Floats:
    """Returns [..., len(centres)]: a weight that is 1 at each centre, and falls off over `spread`."""
    return np.exp(-np.square((points[..., None, :] - centres) / np.array(spread, np.float32)).sum(-1))
