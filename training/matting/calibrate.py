"""Measures the range of the matting network's activations, so that it can run in eight bits.

`python -m training.matting.calibrate` runs it on the two example portraits, in several lights and framings.
"""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats
from talkface.pipelines.matting.network import INPUT_NAME, RANGES_PATH, load_any_size, original_path
from talkface.pipelines.media.image.io import read_image

EXAMPLES = Path(__file__).parents[2] / "examples"
SIDE_PX = 512
GAMMAS = (0.6, 1.0, 1.6)
MARGINS = (0, 0.5)  # These shares of the picture's width are mirrored on each side.
LOGITS = [-12.0, 12.0]  # This is the last convolution's range. Beyond it, alpha is 0 or 1 anyway.


def calibration_inputs() -> Iterator[Floats]:
    for name, gamma, margin in product(("astronaut.png", "grace_hopper.jpg"), GAMMAS, MARGINS):
        image = read_image(EXAMPLES / name)
        image = np.pad(image, ((0, 0), (round(margin * image.shape[1]),) * 2, (0, 0)), "reflect")
        square = cv2.resize(image, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        yield (square.transpose(2, 0, 1)[None] / np.float32(255)) ** np.float32(gamma)


def main() -> None:
    model = load_any_size(original_path(None))
    nodes = model.graph.node
    names = [nodes[0].output[0]]  # The first convolution has no ReLU.
    names += [node.output[0] for node in nodes if node.op_type in ("Relu", "Add", "Concat")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    extremes = np.array(
        [
            [(values.min(), values.max()) for values in session.run(names, {INPUT_NAME: planes})]
            for planes in calibration_inputs()
        ]
    )
    ranges = zip(np.minimum(extremes[..., 0].min(0), 0), extremes[..., 1].max(0))
    rounded = {name: [float(f"{end:.3g}") for end in ends] for name, ends in zip(names, ranges)}
    last = next(node for node in reversed(nodes) if node.op_type == "Conv")
    RANGES_PATH.write_text(json.dumps(rounded | {last.output[0]: LOGITS}) + "\n")


if __name__ == "__main__":
    main()
