import pytest
import torch

from talkface.pipelines.engines.vexpress.engine import load
from talkface.pipelines.engines.vexpress.keypoints import KeypointGuider
from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.models.unet import Denoiser, ReferenceNet
from talkface.pipelines.errors import ModelError
from talkface.pipelines.runtime.models import REGISTRY, locate


def read(*paths):
    return Weights.read(list(paths), "cpu", torch.float32, Ops())


def test_missing_files_are_named(tmp_path):
    (tmp_path / "v-express").mkdir()
    for name in "denoising_unet.bin", "reference_net.pth", "v_kps_guider.bin":
        (tmp_path / "v-express" / name).touch()
    with pytest.raises(ModelError, match=r"lacks motion_module.bin, audio_projection.bin.*research"):
        load("cpu", tmp_path)


def test_a_missing_weight_is_named_with_its_file(models):
    with pytest.raises(
        ModelError, match=r"down_blocks.0.motion_modules.0.\S+ is missing from .*denoising_unet"
    ):
        Denoiser(read(models / "v-express" / "denoising_unet.bin"))


def test_the_reference_nets_tail_is_not_needed(models):
    weights = read(models / "v-express" / "reference_net.bin")
    last = "up_blocks.3.attentions.2."
    tail = (
        "conv_out",
        f"{last}proj_out",
        *(f"{last}transformer_blocks.0.{n}" for n in ("attn2", "norm3", "ff")),
    )
    for key in [key for key in weights.state if key.startswith(tail)]:
        del weights.state[key]
    assert len(ReferenceNet(weights)(torch.ones(1, 8, 8, 4))) == 16


def test_a_later_file_wins_in_any_format_and_precision(tmp_path):
    torch.save({"a": torch.ones(1), "b": torch.ones(1)}, tmp_path / "first.bin")
    torch.save({"b": torch.zeros(1).half()}, tmp_path / "second.pth", _use_new_zipfile_serialization=False)
    weights = read(tmp_path / "first.bin", tmp_path / "second.pth")
    assert (weights["a"].item(), weights["b"].item()) == (1, 0)


@pytest.mark.parametrize("kind", ["empty", "cut off", "git-lfs pointer", "object", "list"])
def test_a_file_that_is_not_weights_is_named(models, tmp_path, kind):
    path = tmp_path / "v_kps_guider.bin"
    contents = {
        "empty": b"",
        "cut off": (models / "v-express" / path.name).read_bytes()[:100_000],
        "git-lfs pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    }
    if kind in contents:
        path.write_bytes(contents[kind])
    else:
        torch.save({"conv_in.weight": tmp_path} if kind == "object" else [1], path)
    with pytest.raises(ModelError, match=r"v_kps_guider.bin is (damaged|not a state dict)"):
        KeypointGuider(read(path))


@pytest.mark.parametrize("name", ["sd-vae-ft-mse", "wav2vec2-base-960h"])
def test_a_cut_off_companion_is_named(tmp_path, name):
    [file] = (file for file in REGISTRY[name].files if file.endswith(".safetensors"))
    with (locate(name) / file).open("rb") as whole:
        (tmp_path / file).write_bytes(whole.read(100_000))
    with pytest.raises(ModelError, match=f"{file} is damaged"):
        read(tmp_path / file)
