"""Each tier of GPU kernels in half precision, against the plain operations in float32."""

import numpy as np
import pytest
import torch

from benchmarks.vexpress_cases import DATA, GuidedStep, relative_error, write_companions
from talkface.pipelines.engines.vexpress.models.ops import Ops, Params
from talkface.pipelines.engines.vexpress.models.vae import Vae
from talkface.pipelines.engines.vexpress.networks import LoadConfig, Networks

KERNELS = "talkface.pipelines.engines.vexpress.kernels"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")


@pytest.fixture(params=["fused", "hopper"])
def ops(request):
    if request.param == "hopper" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the card is not a Hopper")
    torch.manual_seed(0)
    module = pytest.importorskip(f"{KERNELS}.{request.param}")
    return getattr(module, f"{request.param.title()}Ops")()


@pytest.fixture(params=[(24, 64, 64), (32, 16, 16), (3, 8, 8), (3, 5, 9), (1, 1, 1)], ids=str)
def shape(request):
    return request.param


def random(*shape):
    return torch.randn(shape, device="cuda").half()


def layer(*shape, bias=None):
    weight = random(*shape) / np.prod(shape[1:]) ** 0.5
    return Params(weight - weight.mean(1, keepdim=True), random(*bias or shape[:1]))


def exact(value):
    if isinstance(value, Params):
        return Params(*map(exact, value))
    return value.float() if torch.is_tensor(value) else value


def checked(ops, name, *arguments):
    launches = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("triton.knobs.runtime.launch_enter_hook.calls", [launches.append])
        out = getattr(ops, name)(*arguments)
    assert launches, "no kernel of ours ran, so PyTorch would be compared with itself"
    assert relative_error(out, getattr(Ops(), name)(*map(exact, arguments))) < 1.5e-3
    return out


def test_layer_norms_use_what_the_layer_before_measured(ops, shape):
    x = checked(ops, "linear", random(*shape, 320), layer(320, 320), None, random(*shape, 320) + 1)
    checked(ops, "norm_linear", x, layer(960, 320, bias=(32, 960)))
    checked(ops, "temporal_attention", x, layer(960, 320, bias=(32, 960)))
    out = checked(ops, "feed_forward", x, layer(2560, 320), layer(320, 1600), random(*shape, 320))
    checked(ops, "group_norm_linear", out, Params(random(320), random(320)), 1e-6, layer(320, 320))
    keys = layer(8 * shape[0] * 5, 320).weight.view(8, -1, 5, 320)
    keys = torch.cat([keys, random(*keys.shape[:3], 16)], dim=3)
    x = checked(ops, "token_attention", x, keys[..., :320], keys[..., 320], random(8, shape[0], 5, 320))
    checked(ops, "norm_geglu", x, layer(2560, 320))


@pytest.mark.parametrize(("costly", "limit"), [(False, 1.5e-3), (True, 3e-3)])
def test_group_norms_use_what_the_layer_before_measured(ops, shape, costly, limit):
    x = checked(ops, "linear", random(*shape, 320), layer(320, 448), random(*shape, 128), random(*shape, 320))
    norm, conv, skip = Params(random(448), random(448)), layer(320, 448, 3, 3), random(*shape, 128)
    filters = Params(ops.filters(conv.weight.float(), costly).half().contiguous(), conv.bias)
    out = ops.norm_conv(x, norm, 1e-5, filters, skip, x)
    assert relative_error(out, Ops().norm_conv(*map(exact, [x, norm, 1e-5, conv, skip, x]))) < limit
    larger = checked(ops, "upsample", out, layer(1280, 320, 2, 2, bias=(320,)))
    for tensor in out, larger, checked(ops, "conv", larger, layer(320, 320, 3, 3), 2, x):
        checked(ops, "group_norm", tensor, Params(random(320), random(320)), 1e-6, False)


def test_large_products(ops):
    x = checked(ops, "linear", random(24, 32, 32, 640), layer(640, 640))
    checked(ops, "norm_linear", x, layer(1920, 640, bias=(32, 1920)))
    out = checked(ops, "feed_forward", x, layer(5120, 640), layer(640, 3200), x)
    checked(ops, "group_norm", out, Params(random(640), random(640)), 1e-6, False)
    checked(ops, "upsample", out, layer(2560, 640, 2, 2, bias=(640,)))


@pytest.mark.parametrize("shape", [(24, 64, 64), (32, 16, 16), (3, 8, 8), (2, 8, 24)], ids=str)
def test_attention(ops, shape):
    checked(ops, "attention", *random(*shape, 960).chunk(3, dim=-1))


def test_attention_to_a_far_key_that_outweighs_all_others(ops):
    q, (k, v) = random(3, 32, 32, 320) + 1, random(1, 32, 32, 640).chunk(2, dim=-1)
    k[0, 20, 7, :40] = 6
    checked(ops, "attention", q, k, v)


def test_median(ops):
    frames = torch.randint(256, (5, 20, 70, 3), dtype=torch.uint8, device="cuda")
    assert torch.equal(ops.median(frames), Ops().median(frames))


@pytest.mark.parametrize(("dtype", "limit"), [(torch.float16, 5e-3), (torch.bfloat16, 4e-2)], ids=str)
@pytest.mark.parametrize("ops", ["basic", "fused", "hopper"], indirect=True)
def test_a_whole_step_and_its_replay(ops, models, dtype, limit):
    step = GuidedStep(Networks(models, LoadConfig("cuda", dtype), ops), 6, 16, 24)
    first = step()
    assert relative_error(first, np.load(DATA / "step_small.npz")["prediction"]) < limit
    for _ in "recorded", "replayed":
        assert torch.equal(step(), first)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("ops", ["basic", "fused", "hopper"], indirect=True)
def test_the_trial_passes(ops, dtype, monkeypatch, tmp_path):
    trial = pytest.importorskip(f"{KERNELS}.trial")
    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(tmp_path))  # where it has not passed before
    trial.verify(ops, dtype)


def test_the_trial_notices_a_wrong_kernel(ops, monkeypatch):
    monkeypatch.setattr(ops, "median", lambda frames: frames[1:-1, 1:-1, 1:-1])
    with pytest.raises(ArithmeticError, match="wrong"):
        pytest.importorskip(f"{KERNELS}.trial").compare(ops, torch.float16)


@pytest.mark.parametrize("low_memory", [False, True])
def test_the_vae(ops, low_memory, tmp_path_factory):
    write_companions(models := tmp_path_factory.mktemp("companions"))
    ours = Vae(models / "sd-vae-ft-mse", "cuda", torch.float16, type(ops)(low_memory))
    plain = Vae(models / "sd-vae-ft-mse", "cuda", torch.float32, Ops())
    image = np.random.default_rng(0).integers(256, size=(128, 192, 3), dtype=np.uint8)
    assert relative_error(ours.encode(image), latent := plain.encode(image)) < 5e-3
    assert relative_error(ours.decode(latent), plain.decode(latent)) < 5e-3
