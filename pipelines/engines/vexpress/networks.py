"""Loads all the networks on one device, and chooses the fastest way to run them there."""

import logging
import pkgutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import Tensor

from talkface.pipelines.engines.vexpress.audio import AudioProjection
from talkface.pipelines.engines.vexpress.description import VExpressOptions
from talkface.pipelines.engines.vexpress.keypoints import KeypointGuider
from talkface.pipelines.engines.vexpress.models.blocks import AttentionCache
from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.models.unet import Conditioning, Denoiser, ReferenceNet
from talkface.pipelines.engines.vexpress.models.vae import Vae
from talkface.pipelines.engines.vexpress.models.wav2vec2 import Wav2Vec2
from talkface.pipelines.runtime.inference.cuda_graphs import CudaGraphCache
from talkface.pipelines.runtime.models import REGISTRY, locate

# A guidance branch has its conditioning, and any deep features to reuse.
Branch = tuple[Conditioning | None, Tensor | None]
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class LoadConfig(NamedTuple):
    """The options that change what is loaded."""

    device: str
    dtype: torch.dtype
    low_memory: bool = False
    fast_start: bool = False

    @classmethod
    def of(cls, device: str, options: VExpressOptions, fast_start: bool = False) -> Self:
        auto = torch.float32 if device == "cpu" else torch.float16
        dtype = {"auto": auto, "fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
        return cls(device, dtype[options.precision], options.low_memory, fast_start)


class Networks:
    def __init__(self, models: Path | None, setup: LoadConfig, ops: Ops | None = None) -> None:
        self.models, self.setup, self.ops = models, setup, ops or choose_ops(setup)
        self.denoiser = Denoiser(self._read("denoising_unet", "motion_module", ops=self.ops))
        self.guider = KeypointGuider(self._read("v_kps_guider"))
        self.projection = AudioProjection(self._read("audio_projection"))
        self.graphs = CudaGraphCache() if setup.device == "cuda" and not setup.low_memory else None
        self.graphed_shape = torch.Size()

    @cached_property
    def vae(self) -> Vae:
        return Vae(locate("sd-vae-ft-mse", self.models), self.setup.device, self.setup.dtype, self.ops)

    @cached_property
    def wav2vec2(self) -> Wav2Vec2:
        return Wav2Vec2(locate("wav2vec2-base-960h", self.models), self.setup.device)

    def cache_reference(
        self, latent: Tensor, reference_weight: float, audio_weight: float
    ) -> list[AttentionCache]:
        """Runs the reference net on the portrait's latent, and returns a cache for each transformer."""
        reference_net = ReferenceNet(self._read("reference_net"))
        return self.denoiser.cache_reference(reference_net(latent), reference_weight, audio_weight)

    def predict(
        self, latents: Tensor, timestep: int, caches: list[AttentionCache], branches: list[Branch]
    ) -> list[tuple[Tensor, Tensor]]:
        """Returns the denoiser's prediction and deep features for each branch."""
        # Graphs hold memory, so only those for one shape are kept.
        if self.graphs and latents.shape != self.graphed_shape:
            self.graphs, self.graphed_shape = CudaGraphCache(), latents.shape
        time = latents.new_full((), timestep, dtype=torch.float32)
        return self._run(self._branches, latents.to(self.setup.dtype), time, caches, branches)

    def decode(self, latents: Tensor) -> Tensor:
        """Decodes latents to uint8 frames [n, 8 h, 8 w, 3]."""
        return torch.cat([self._run(self.vae.decode, latent) for latent in latents.split(1)])

    def _branches(
        self, latents: Tensor, timestep: Tensor, caches: list[AttentionCache], branches: list[Branch]
    ) -> list[tuple[Tensor, Tensor]]:
        return [self.denoiser(self.ops, latents, timestep, caches, *branch) for branch in branches]

    def _run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self.graphs.call(function, *arguments) if self.graphs else function(*arguments)

    def _read(self, *names: str, ops: Ops | None = None) -> Weights:
        folder = locate("v-express", self.models)
        paths = [REGISTRY["v-express"].path(folder, f"{name}.bin") for name in names]
        return Weights.read(paths, self.setup.device, self.setup.dtype, ops or Ops())


def choose_ops(setup: LoadConfig) -> Ops:
    """Returns the fastest kernels that pass their trial on this GPU, or else plain PyTorch."""
    if setup.device != "cuda" or setup.fast_start or setup.dtype == torch.float32:
        return Ops()
    capability = torch.cuda.get_device_capability()
    tiers = {
        "hopper:HopperOps": capability == (9, 0),
        "fused:FusedOps": capability >= (8, 0),
        "basic:BasicOps": True,
    }
    for tier in (tier for tier, supports in tiers.items() if supports):
        try:
            from talkface.pipelines.engines.vexpress.kernels.trial import verify

            ops = pkgutil.resolve_name(f"{__package__}.kernels.{tier}")(setup.low_memory)
            verify(ops, setup.dtype)
            return ops
        except torch.OutOfMemoryError:
            raise
        # A missing Triton, a missing C compiler and an old GPU each fail in their own way.
        except Exception as error:
            cause = str(error).strip().rpartition("\n")[2]
            log.warning("The GPU kernels of %s cannot run here, so rendering is slower: %s", tier, cause)
    log.warning("Running on plain PyTorch.")
    return Ops()
