"""Builds MobileNetV3-Small (Howard and others, 2019) from timm's ImageNet weights, and exports it."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper, save
from safetensors.torch import load_file
from torch import Tensor, nn

from training.onnx_export import to_onnx

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
HALVING_STAGES = (0, 1, 2, 4)  # Their first block has a stride of 2.
RELU_STAGES = (0, 1)  # The later stages use hard swish.
Weights = dict[str, Tensor]


def pretrained() -> Weights:
    return load_file(hf_hub_download(REPOSITORY, "model.safetensors"))


def convolution(weights: Weights, name: str, stride: int = 1, depthwise: bool = False) -> nn.Conv2d:
    outputs, inputs, side, _ = weights[f"{name}.weight"].shape
    groups = outputs if depthwise else 1
    layer = nn.Conv2d(
        inputs * groups, outputs, side, stride, side // 2, groups=groups, bias=f"{name}.bias" in weights
    )
    layer.load_state_dict({key: weights[f"{name}.{key}"] for key in layer.state_dict()})
    return layer


def batch_norm(weights: Weights, name: str) -> nn.BatchNorm2d:
    layer = nn.BatchNorm2d(len(weights[f"{name}.weight"]))
    layer.load_state_dict({key: weights[f"{name}.{key}"] for key in layer.state_dict()})
    return layer


class Normalize(nn.Module):
    """Normalizes RGB from 0 to 255 by ImageNet's mean and deviation."""

    def forward(self, x: Tensor) -> Tensor:
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None] * 255
        return (x - mean) / deviation


class SqueezeExcite(nn.Sequential):
    def __init__(self, weights: Weights, name: str) -> None:
        reduce, expand = (convolution(weights, f"{name}.conv_{part}") for part in ("reduce", "expand"))
        super().__init__(nn.AdaptiveAvgPool2d(1), reduce, nn.ReLU(), expand, nn.Hardsigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x)


class InvertedResidual(nn.Sequential):
    """Implements an inverted residual block. The very first one does not expand."""

    def __init__(self, weights: Weights, stage: int, index: int) -> None:
        name, activation = f"blocks.{stage}.{index}", nn.ReLU if stage in RELU_STAGES else nn.Hardswish
        stride = 2 if index == 0 and stage in HALVING_STAGES else 1
        parts = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
        layers: list[nn.Module] = []
        for number, part in enumerate(parts, 1):
            depthwise = part == "conv_dw"
            layers.append(convolution(weights, f"{name}.{part}", stride if depthwise else 1, depthwise))
            layers.append(batch_norm(weights, f"{name}.bn{number}"))
            if number < len(parts):
                layers.append(activation())
            if depthwise and f"{name}.se.conv_reduce.weight" in weights:
                layers.append(SqueezeExcite(weights, f"{name}.se"))
        super().__init__(*layers)
        self.residual = index > 0

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x) if self.residual else super().forward(x)


def trunk(weights: Weights) -> nn.Sequential:
    """Returns the network that maps pictures [n, 3, side, side] to features [n, 576]."""
    layers = [Normalize(), convolution(weights, "conv_stem", 2), batch_norm(weights, "bn1"), nn.Hardswish()]
    for stage in range(5):
        present = takewhile(lambda index: f"blocks.{stage}.{index}.bn1.weight" in weights, count())  # noqa: B023
        layers += [InvertedResidual(weights, stage, index) for index in present]
    layers += [convolution(weights, "blocks.5.0.conv"), batch_norm(weights, "blocks.5.0.bn1"), nn.Hardswish()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1))


def export(network: nn.Module, side: int, path: Path) -> None:
    """Writes an ONNX file that takes one picture, with the weights stored in half precision."""
    model = to_onnx(network.eval(), (torch.zeros(1, 3, side, side),), input_names=["input"])
    del model.graph.value_info[:]
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    save(model, path)
