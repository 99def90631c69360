"""Draws keypoints as the authors do, and encodes the drawings as features for the denoiser."""

import math

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.transfers import to_device

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
RADIUS_PIXELS = 4
LIMB_BRIGHTNESS = 0.6  # A limb has this fraction of its eye's colour.
MAX_COORDINATE = 2**14  # OpenCV draws in 16.16 fixed point.


def draw(points: AnyFloats, size: tuple[int, int]) -> Image:
    """Draws a limb from each eye to the nose, and a disc on all three points."""
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    points = points.clip(-MAX_COORDINATE, MAX_COORDINATE)
    nose = points[2]
    for eye, colour in zip(points[:2], COLOURS):
        (x, y), (dx, dy) = (eye + nose) / 2, eye - nose
        axes, angle = (int(math.hypot(dx, dy) / 2), RADIUS_PIXELS), int(math.degrees(math.atan2(dy, dx)))
        limb = cv2.ellipse2Poly((int(x), int(y)), axes, angle, 0, 360, 1)
        cv2.fillConvexPoly(canvas, np.asarray(limb), [int(LIMB_BRIGHTNESS * value) for value in colour])
    for (x, y), colour in zip(points, COLOURS):
        cv2.circle(canvas, (int(x), int(y)), RADIUS_PIXELS, colour, cv2.FILLED)
    return canvas


class KeypointGuider:
    def __init__(self, w: Weights) -> None:
        self.hidden = [(w.layer("conv_in"), 1), *((w.layer(f"blocks.{i}"), 1 + i % 2) for i in range(6))]
        self.out = w.layer("conv_out")

    def __call__(self, keypoints: AnyFloats, size: tuple[int, int]) -> Tensor:
        """Returns features [frames, h / 8, w / 8, width] for keypoints [frames, 3, 2] in a `size` picture."""
        poses, order = np.unique(keypoints, axis=0, return_inverse=True)  # A still head is drawn only once.
        drawings = torch.from_numpy(np.stack([draw(points, size) for points in poses]))
        device = self.out.bias.device
        features = torch.cat([self._encode(batch) for batch in to_device(drawings, device).split(8)])
        return features[to_device(torch.from_numpy(order.ravel()), device)]

    def _encode(self, drawings: Tensor) -> Tensor:
        ops, x = Ops(), drawings.to(self.out.bias.dtype) / 255
        for layer, stride in self.hidden:
            x = F.silu(ops.conv(x, layer, stride), inplace=True)
        return ops.conv(x, self.out)
