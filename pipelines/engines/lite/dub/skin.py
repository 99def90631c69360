"""Moves the frame's own jaw and cheeks, so that its skin, beard and grain are kept.

A warp cannot undo the creases of the old speech, or make those of the new. So the exemplars supply the
shading around the mouth, but only at a coarse scale and only where they roughly agree with the frame. Where
they do not, one of them shows something else, such as hair or a microphone, and the frame is left as it is.
"""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.dub.exemplar import LIP_OUTLINE, SKIN_OUTLINE
from talkface.pipelines.engines.lite.dub.foreground import find_foreground
from talkface.pipelines.engines.lite.dub.neutral_shape import lower_face_indices
from talkface.pipelines.engines.lite.dub.target import Target, distance_outside, remap
from talkface.pipelines.engines.lite.mouth.thin_plate import ThinPlateGrid
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.landmarks import JAW, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.alpha import on_white, recolour
from talkface.pipelines.media.image.raster import LUMA, Box, blur, resize_to
from talkface.pipelines.media.video.yuv import Frame, to_rgb

# The spline's control points are those that stay still, alternate points of the lips and jaw, and the cheeks.
STILL_POINTS = lower_face_indices(landmarks.LOWER_NOSE + landmarks.CHEEKBONES)
_LIPS = [*OUTER_TOP[::2], landmarks.UPPER_LIP_TOP, *OUTER_BOTTOM[1::2]]
CONTROLS = STILL_POINTS + lower_face_indices(
    _LIPS + JAW[1::2] + landmarks.MID_CHEEKS + landmarks.LOWER_CHEEKS
)
# Lips that part or meet would make the spline overshoot on the skin beyond them, and smear the chin and nose.
# So there are more control points, each of which lies part of the way from a lip's point to one beyond it.
_LEFT_WING, _RIGHT_WING = landmarks.LOWER_NOSE[2:]
NEAR_POINTS = lower_face_indices([*OUTER_BOTTOM[3:8:2], OUTER_TOP[2], landmarks.UPPER_LIP_TOP, OUTER_TOP[8]])
FAR_POINTS = lower_face_indices([*JAW[5:10:2], _LEFT_WING, landmarks.NOSE_BASE, _RIGHT_WING])
BETWEEN_FRACTION = 0.3
MOVING_POINTS = lower_face_indices([*JAW, landmarks.NOSE_BASE, *landmarks.MID_CHEEKS])
JAWLINE = lower_face_indices(JAW)
GRID_SIZE = (32, 24)  # The warps and the light are computed at this size, and then enlarged.
SHADING_SIZE = (64, 48)  # Creases need this size.

# Outside the face, the jaw's motion dies away. A jaw that rises uncovers the neck, which has to stretch.
FALLOFF_CM = 0.9
FALLOFF_PER_RISE = 2  # So the distance grows by this multiple of the rise.
CHIN_PER_RISE = 0.3  # An open jaw reaches past its mesh, so this multiple moves whole, with a sharp edge.
FREE_LIPS_CM = (1.0, 0.3)  # Between these distances, the lips stop being held by an object beside them.
CLEARANCE_CM = 0.25  # Skin that takes the place of the old lips comes from at least this far outside them.

# These govern the shading. Colours are compared as logarithms.
DARK_LEVELS = 8  # This many levels are added to each colour, to keep the ratio of two dark ones steady.
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + DARK_LEVELS)
SKIN_FADE_CM = (0, -0.7)  # The shading fades in between these distances outside the skin's outline.
LIP_MARGIN_CM = (0.1, 0.4)  # It also fades in between these distances from the lips.
LIGHT_BLUR_CM = 1.1  # A difference on a larger scale is the scene's light, so the frame keeps it.
# A shadow changes brightness more than hue, so this matrix gives brightness less weight than two axes of hue.
TO_DEVIATIONS = np.array([0.6 * LUMA, [1.2, -1.2, 0], [0, 0.8, -0.8]], np.float32).T
AGREEMENT_RANGE = (0.7, 0.35)  # A difference goes from being another object to being shading over this range.
MAX_LOG_GAIN = 0.5


class Lighting(NamedTuple):
    """How the exemplars compare with the frame. Both arrays are spread over `box`."""

    gain: Floats  # [rows, columns, 3]. It gives the exemplars the frame's light.
    agreement: Floats  # [rows, columns]. It is 1 where both show the same thing, and 0 where they do not.
    box: Box

    def at(self, grid: Floats) -> tuple[Floats, Floats]:
        """Returns the gain and the agreement at points [rows, columns, 2] of the frame."""
        cells = _cells(grid, self.box)
        return remap(self.gain, cells), remap(self.agreement, cells)


def _cells(points: Floats, box: Box) -> Floats:
    """Converts points [..., 2] of the frame to their places in an array of GRID_SIZE that covers `box`."""
    corner = np.array(box[:2], np.float32)
    return (points - corner + 0.5) * np.divide(GRID_SIZE, box.size, dtype=np.float32) - 0.5


def draw_skin(frame: Frame, target: Target) -> tuple[Image, Box, Lighting]:
    """Returns the lower face with its new shape and its old lips, its box, and the light on it."""
    points, pixels_per_cm = target.points, target.pixels_per_cm
    margin, rise = FALLOFF_CM * pixels_per_cm, max((target.filmed - points)[JAWLINE, 1].max(), 0)
    margins = margin, margin, margin, margin + FALLOFF_PER_RISE * rise
    box = Box.around(points[MOVING_POINTS], margins).within(Box(0, 0, *frame.shape[1::-1]))
    skin_box = Box.around(points[SKIN_OUTLINE]).within(box)
    jaw_grid, skin_grid = box.grid(GRID_SIZE), skin_box.grid(GRID_SIZE)
    # The splines share their control points, so one fit gives every map, as two channels each.
    sources = np.hstack([target.filmed - points, *(exemplar.skin.points for exemplar in target.exemplars)])
    splines = ThinPlateGrid(np.vstack([jaw_grid, skin_grid]), points[LIP_OUTLINE[0]], pixels_per_cm)
    [maps] = splines.interpolate(_at_controls(points), _at_controls(sources))
    offsets, exemplar_maps = maps[: len(jaw_grid), :, :2], maps[len(jaw_grid) :, :, 2:]

    filmed = to_rgb(frame, box)
    held = find_foreground(on_white(filmed), jaw_grid, frame.shape[0], target)
    face = _warp(filmed, offsets * _mobility(offsets, held, jaw_grid, box, target)[..., None])
    skin = skin_box.relative_to(box).of(face)
    gain, agreement = _shade(skin, exemplar_maps, remap(held, _cells(skin_grid, box)), skin_grid, target)
    return face, box, Lighting(gain, agreement, skin_box)


def _at_controls(values: Floats) -> Floats:
    """Takes values [points, k] at the lower face's points, and returns [1, controls, k]."""
    between = values[NEAR_POINTS] + BETWEEN_FRACTION * (values[FAR_POINTS] - values[NEAR_POINTS])
    return np.vstack([values[CONTROLS], between])[None]


def _mobility(offsets: Floats, held: Floats, grid: Floats, box: Box, target: Target) -> Floats:
    """Returns the fraction of its offset by which each point of `grid` moves."""
    rise_cm = np.maximum(offsets[..., 1], 0) / target.pixels_per_cm
    falloff_cm = FALLOFF_CM + FALLOFF_PER_RISE * rise_cm, CHIN_PER_RISE * rise_cm
    mobility = smoothstep(target.distance_cm(slice(None), grid), *falloff_cm)
    if held.any():
        # No point may take its colour from an object either, or that object would be drawn out.
        held = np.maximum(held, remap(held, _cells(grid + offsets, box)))
        held *= 1 - smoothstep(target.distance_cm(LIP_OUTLINE, grid), *FREE_LIPS_CM)
        # Where the old lips were, a point must still reach past them, or a piece of them would stay.
        depth = CLEARANCE_CM * target.pixels_per_cm - distance_outside(target.filmed[LIP_OUTLINE], grid)
        mobility *= np.maximum(1 - held, np.minimum(depth / (np.linalg.norm(offsets, axis=2) + 1e-3), 1))
    mobility[[0, -1]] = mobility[:, [0, -1]] = 0
    return mobility


def _warp(face: Image, offsets: Floats) -> Image:
    """Warps `face` by coarse `offsets` [rows, columns, 2], which lead from each point to its source."""
    height, width = face.shape[:2]
    sampling_map = cv2.resize(offsets, (width, height))
    sampling_map[..., 0] += np.arange(width, dtype=np.float32)
    sampling_map[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return remap(face, sampling_map, cv2.INTER_CUBIC)


def _shade(skin: Image, maps: Floats, held: Floats, grid: Floats, target: Target) -> tuple[Floats, Floats]:
    """Gives `skin` the exemplars' shading in place, and returns the arrays of its `Lighting`."""
    colours, size = on_white(skin), skin.shape[1::-1]
    filmed = cv2.LUT(resize_to(colours, SHADING_SIZE), LOG_LEVELS)
    is_skin = smoothstep(target.distance_cm(SKIN_OUTLINE, grid), *SKIN_FADE_CM) * (1 - held)
    is_skin *= smoothstep(target.distance_cm(LIP_OUTLINE, grid), *LIP_MARGIN_CM)
    # The difference from each exemplar counts only where that exemplar agrees with the frame.
    difference, agreement = np.zeros_like(filmed), np.full(filmed.shape[:2], 1e-4, np.float32)
    for index, (exemplar, weight) in enumerate(zip(target.exemplars, target.weights)):
        sampling_map = cv2.resize(maps[..., 2 * index : 2 * index + 2], SHADING_SIZE)
        own_difference = filmed - cv2.LUT(remap(exemplar.skin.image, sampling_map), LOG_LEVELS)
        own_agreement = cv2.resize(weight * _agreement(own_difference, is_skin), SHADING_SIZE)
        difference += own_difference * own_agreement[..., None]
        agreement += own_agreement
    is_skin_fine = cv2.resize(is_skin, SHADING_SIZE)
    weighted = cv2.merge([difference * is_skin_fine[..., None], agreement * is_skin_fine])
    sigma = LIGHT_BLUR_CM * target.pixels_per_cm * GRID_SIZE[0] / size[0]
    blurred = blur(cv2.resize(weighted, GRID_SIZE), sigma)
    light = (blurred[..., :3] / (blurred[..., 3:] + 1e-5)).clip(-MAX_LOG_GAIN, MAX_LOG_GAIN)
    shading = (cv2.resize(light, SHADING_SIZE) * weighted[..., 3:] - weighted[..., :3]) * target.opacity
    recolour(skin, cv2.multiply(colours, cv2.resize(np.exp(shading), size), dtype=cv2.CV_8U))
    return np.exp(light), cv2.resize(agreement, GRID_SIZE) * (1 - held)


def _agreement(difference: Floats, is_skin: Floats) -> Floats:
    """Takes a difference of log colours, and returns 1 where shading could explain it and 0 where not."""
    coarse = cv2.resize(difference, GRID_SIZE).reshape(-1, 3)
    mean = is_skin.ravel() @ coarse / (is_skin.sum() + 1e-6)
    deviation = np.linalg.norm((coarse - mean) @ TO_DEVIATIONS, axis=1).reshape(is_skin.shape)
    # The edge of an object is a weak mixture of its colour, so what is next to a mismatch is left out too.
    return smoothstep(cv2.dilate(deviation * (is_skin > 0), np.ones((3, 3), np.uint8)), *AGREEMENT_RANGE)
