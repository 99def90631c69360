"""Measures the values inside the cut-out's network, so that it can run in eight bits.

`python -m training.matting.calibrate` sees the two example portraits, in several lights and framings.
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
from talkface.pipelines.matting.network import INPUT, RANGES, load_any_size, original_path
from talkface.pipelines.media.image.io import read_image

EXAMPLES = Path(__file__).parents[2] / "examples"
SIDE = 512  # pixels
GAMMAS = (0.6, 1.0, 1.6)
MARGINS = (0, 0.5)  # of the picture's width, mirrored on each side
LOGITS = [-12.0, 12.0]  # of the last convolution; beyond them alpha is 0 or 1 anyway


def pictures() -> Iterator[Floats]:
    for name, gamma, margin in product(("astronaut.png", "grace_hopper.jpg"), GAMMAS, MARGINS):
        image = read_image(EXAMPLES / name)
        image = np.pad(image, ((0, 0), (round(margin * image.shape[1]),) * 2, (0, 0)), "reflect")
        square = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        yield (square.transpose(2, 0, 1)[None] / np.float32(255)) ** np.float32(gamma)


def main() -> None:
    model = load_any_size(original_path(None))
    nodes = model.graph.node
    names = [nodes[0].output[0]]  # the first convolution has no ReLU
    names += [node.output[0] for node in nodes if node.op_type in ("Relu", "Add", "Concat")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    seen = np.array(
        [[(each.min(), each.max()) for each in session.run(names, {INPUT: planes})] for planes in pictures()]
    )
    ranges = zip(np.minimum(seen[..., 0].min(0), 0), seen[..., 1].max(0))
    rounded = {name: [float(f"{end:.3g}") for end in ends] for name, ends in zip(names, ranges)}
    last = next(node for node in reversed(nodes) if node.op_type == "Conv")
    RANGES.write_text(json.dumps(rounded | {last.output[0]: LOGITS}) + "\n")


if __name__ == "__main__":
    main()
