"""Reads the authors' checkpoints, and hands their weights to the networks."""

import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.ops import Ops, Params
from talkface.pipelines.engines.vexpress.transfers import to_device
from talkface.pipelines.errors import ModelError

# The loaders raise all of these for damaged files.
ERRORS = (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, OSError, LookupError, ValueError)


@dataclass(frozen=True)
class Weights:
    """A state dict below some prefix: `weights / "conv_in"` goes down, and `weights["bias"]` reads."""

    state: Mapping[str, Tensor]
    source: str  # Error messages name these files.
    device: str
    dtype: torch.dtype
    ops: Ops  # These operations will use the weights.
    prefix: str = ""

    @classmethod
    def read(cls, paths: list[Path], device: str, dtype: torch.dtype, ops: Ops) -> Self:
        """Reads checkpoints into one state dict, in which later files override earlier ones."""
        state = {key: value for path in paths for key, value in _state_dict(path).items()}
        return cls(state, " and ".join(map(str, paths)), device, dtype, ops)

    def renamed(self, names: dict[str, str]) -> Self:
        """Returns the weights with each of these substrings replaced in every key."""
        state = self.state
        for old, new in names.items():
            state = {key.replace(old, new): value for key, value in state.items()}
        return replace(self, state=state)

    def __truediv__(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        """Returns a weight in float32, so that weights which are merged are rounded only once."""
        key = self.prefix + name
        if key not in self.state:
            raise ModelError(f"The weight {key} is missing from {self.source}. Download the model again.")
        return to_device(self.state[key], self.device).float()

    def keep(self, tensor: Tensor) -> Tensor:
        """Returns a copy in the working precision, which no longer depends on the file."""
        layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
        return tensor.to(self.dtype, memory_format=layout, copy=True)

    def layer(self, name: str) -> Params:
        return Params(self.keep(self[f"{name}.weight"]), self.keep(self[f"{name}.bias"]))

    def filters(self, name: str, costly: bool) -> Params:
        """Reads a convolution in the form that `Ops.norm_conv` takes."""
        weight = self.ops.filters(self[f"{name}.weight"], costly)
        return Params(self.keep(weight), self.keep(self[f"{name}.bias"]))

    def linear(self, name: str) -> Params:
        """Reads a linear layer, or a 1x1 convolution as one."""
        weight, bias = self.layer(name)
        return Params(weight.flatten(1), bias)

    def after_norm(self, norm: str, weight: Tensor, bias: Tensor | float = 0.0) -> Params:
        """Returns a linear layer that absorbs the scale, shift and centring of the layer norm before it."""
        scaled = weight * self[f"{norm}.weight"]
        centred = scaled - scaled.mean(dim=1, keepdim=True)
        return Params(self.keep(centred), self.keep(weight @ self[f"{norm}.bias"] + bias))


def _state_dict(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except ERRORS as error:
        raise ModelError(f"{path} is damaged, or holds more than weights. Download it again.") from error
    if not isinstance(state, dict):
        raise ModelError(f"{path} is not a state dict. Download it again.")
    return state
