"""Makes the animal network: `python -m training.portraits.animal`.

It is the ImageNet classifier as published, with its probabilities summed over the mammals.
"""

from torch import Tensor, nn

from talkface.pipelines.faces.models.classifiers import HEAD_PX
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from training.portraits import mobilenet

# These are ImageNet's classes. It has none for people, whom it may take for other primates, so those are left
# out.
MAMMALS = [*range(101, 107), *range(147, 300), *range(330, 365), *range(385, 389)]


class MammalProbability(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)[:, MAMMALS].sum(1)


def build() -> nn.Module:
    weights = mobilenet.pretrained()
    weights["classifier.weight"] = weights["classifier.weight"][..., None, None]
    head, classifier = (mobilenet.convolution(weights, name) for name in ("conv_head", "classifier"))
    return nn.Sequential(mobilenet.trunk(weights), head, nn.Hardswish(), classifier, MammalProbability())


if __name__ == "__main__":
    mobilenet.export(build(), HEAD_PX, BUNDLED_MODELS / "portraits/animal.onnx")
