"""The GPU kernels, compiled for named cards. No GPU is needed, since the tensors have only shapes."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.vexpress_cases import DATA
from talkface.pipelines.engines.vexpress import kernels
from talkface.pipelines.engines.vexpress.models import checkpoints
from talkface.pipelines.engines.vexpress.models.unet import Conditioning
from talkface.pipelines.engines.vexpress.networks import LoadConfig, Networks

if sys.platform != "linux":
    pytest.skip("Triton is built only for Linux", allow_module_level=True)

import triton
from triton.backends.compiler import GPUTarget

from talkface.pipelines.engines.vexpress.kernels.basic import BasicOps
from talkface.pipelines.engines.vexpress.kernels.fused import FusedOps
from talkface.pipelines.engines.vexpress.kernels.hopper import HopperOps
from talkface.pipelines.engines.vexpress.kernels.launch import compile_all
from talkface.pipelines.engines.vexpress.kernels.trial import Trial

# The shared memory that one program may have, in bytes: on a T4, an RTX 3090 or 4090, and an H100.
TURING, CONSUMER, HOPPER = 64 * 1024, 99 * 1024, 227 * 1024


@pytest.fixture
def aim_at(monkeypatch):
    def aim(capability):
        driver = SimpleNamespace(
            get_current_device=lambda: f"sm_{capability}",  # Triton keeps each device's kernels apart
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
        monkeypatch.setattr(triton.runtime.driver, "_active", driver)
        card = SimpleNamespace(multi_processor_count=132)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)

    return aim


def compile_trial(ops):
    return compile_all(lambda: list(Trial(ops, "meta", torch.float16)))


def launched_in(*prefixes):
    """The names of the kernels that the source launches."""
    files = [path for path in Path(kernels.__file__).parent.glob("*.py") if path.name.startswith(prefixes)]
    return {name for path in files for name in re.findall(r"\blaunch\(\s*(_\w+)", path.read_text())}


@pytest.mark.parametrize("capability", [80, 89])
def test_every_portable_kernel_compiles_for_a_consumer_card(aim_at, capability):
    aim_at(capability)
    compiled = compile_trial(FusedOps())
    assert {kernel.name for kernel in compiled} == launched_in("") - launched_in("hopper")
    for kernel in compiled:
        assert f".target sm_{capability}" in kernel.asm["ptx"]
        assert kernel.metadata.shared <= CONSUMER, kernel.name


def test_the_basic_kernels_compile_for_an_older_card(aim_at):
    aim_at(75)
    assert max(kernel.metadata.shared for kernel in compile_trial(BasicOps())) <= TURING


def test_every_hopper_kernel_compiles(aim_at):
    aim_at(90)
    compiled = compile_trial(HopperOps())
    assert {kernel.name for kernel in compiled} > launched_in("hopper")
    assert max(kernel.metadata.shared for kernel in compiled) <= HOPPER


@pytest.mark.parametrize("low_memory", [False, True])
@pytest.mark.parametrize(("kind", "capability"), [(FusedOps, 89), (HopperOps, 90)])
def test_a_render_compiles_nothing_that_the_trial_has_not(
    aim_at, monkeypatch, tmp_path, kind, capability, low_memory
):
    files = {
        **json.loads((DATA / "keys_full.json").read_text()),
        **json.loads((DATA / "keys_companions.json").read_text()),
    }
    shapes = {Path(file).stem: keys for file, keys in files.items()}

    def empty(*shape):
        return torch.empty(shape, device="meta", dtype=torch.float16)

    def render():
        networks = Networks(tmp_path, LoadConfig("meta", torch.float16), ops)
        memories = networks.cache_reference(networks.vae.encode(np.zeros((512, 512, 3), np.uint8)), 1, 1)
        guide = Conditioning(empty(7, 64, 64, 320), empty(7, 5, 768))
        networks.predict(empty(7, 64, 64, 4), 599, memories, [(guide, None), (None, None)])
        frames = networks.decode(empty(1, 64, 64, 4))
        ops.median(frames.expand(3, -1, -1, -1).contiguous())

    monkeypatch.setattr("talkface.pipelines.engines.vexpress.networks.locate", lambda name, models: models)
    monkeypatch.setattr(
        checkpoints,
        "_state_dict",
        lambda path: {key: empty(*shape) for key, shape in shapes[path.stem].items()},
    )
    aim_at(capability)
    tried = compile_trial(ops := kind(low_memory))
    needed = compile_all(render)
    assert needed
    assert [(kernel.name, kernel.src.constants) for kernel in needed if kernel not in tried] == []
