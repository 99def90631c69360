import weakref
from contextlib import closing
from itertools import count

import numpy as np
import pytest
import torch

from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import RenderInput
from talkface.pipelines.engines.vexpress.engine import VExpress, load
from talkface.pipelines.engines.vexpress.framing import RenderRegion
from talkface.pipelines.engines.vexpress.networks import LoadConfig, Networks
from talkface.pipelines.engines.vexpress.prediction import Predictor
from talkface.pipelines.engines.vexpress.sampling import Noise, denoise, plan_windows
from talkface.pipelines.errors import DeviceError, OptionError
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.motion.track import Track
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.progress import ignore_progress

SMALL = {"engine": "vexpress", "resolution": 64, "steps": 2}


@pytest.fixture(scope="module")
def case(examples):
    portrait = read_portrait(examples / "grace_hopper.jpg", Context(), 1920)

    def make(frames=3, seed=1, moving=False, **options):
        nod = portrait.face.keypoints[:3] * 0.8 + 12 * np.arange(frames, dtype=np.float32)[:, None, None] * [
            0,
            1,
        ]
        track = Track(nod, 30, portrait.size) if moving else None
        parsed = AnimateOptions(**SMALL | options)
        return portrait, RenderInput(
            frames, seed, parsed.engine_options, track=track, retarget=parsed.retarget
        )

    return make


@torch.no_grad()
def latents(engine, case):
    portrait, render_input = case
    region = RenderRegion(portrait.image, portrait.face.box, 64)
    return torch.cat(list(engine.latents(portrait, region, render_input, render_input.options, Context())))


def render(engine, case, on_progress=ignore_progress):
    portrait, render_input = case
    return engine.prepare_portrait(portrait).render(render_input, Context(on_progress=on_progress))


@pytest.fixture(scope="module")
def usual(engine, case):
    return latents(engine, case(moving=True))


@pytest.mark.parametrize("framing", ["face", "whole"])
def test_one_frame_has_the_portraits_shape(engine, case, framing):
    one = case(1, framing=framing, steps=1)
    [[(frame, _, _)]] = render(engine, one)
    assert (frame.shape, frame.dtype) == (one[0].image.shape, np.uint8)
    assert np.array_equal(frame[-20:], one[0].image[-20:]) == (framing == "face")


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"steps": 1},
        {"guidance": 1},
        {"reference_weight": 0.5},
        {"audio_weight": 1},
        {"audio_padding": 0},
        {"window": 2, "overlap": 1},
        {"preset": "fast"},
        {"retarget": "fix_face"},
        {"retarget": "no_retarget"},
        {"retarget": "offset_retarget"},
    ],
    ids=str,
)
def test_each_option_changes_the_result(engine, case, usual, change):
    changed = latents(engine, case(moving=True, **change))
    assert changed.isfinite().all()
    assert (changed - usual).abs().max() > 1e-3


def test_a_seed_repeats_in_low_memory_too(models, case, usual):
    torch.testing.assert_close(latents(VExpress("cpu", models), case(moving=True, low_memory=True)), usual)


def run_out_of_memory(monkeypatch, fails):
    """In `Networks.decode`, whenever `fails(setup, number of the call)`."""
    decode, calls = Networks.decode, count()

    def failing(networks, latents):
        if fails(networks.setup, next(calls)):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return decode(networks, latents)

    monkeypatch.setattr(Networks, "decode", failing)


def test_out_of_memory_goes_on_in_low_memory_and_says_so(engine, models, case, monkeypatch, caplog):
    small, video = VExpress("cpu", models), case(3, steps=1, window=1, overlap=0, moving=True)
    expected = [layer[0] for [layer] in render(engine, video)]
    run_out_of_memory(monkeypatch, lambda setup, call: call >= 2 and not setup.low_memory)  # after a frame
    assert np.array_equal([layer[0] for [layer] in render(small, video)], expected)
    assert "begun again in low-memory mode" in caplog.text
    caplog.clear()
    next(render(small, video))
    assert caplog.messages == [
        "The GPU has little memory for this video, so it is rendered in low-memory mode."
    ]


def test_a_render_that_never_fits_frees_its_networks(models, case, monkeypatch):
    small, one = VExpress("cpu", models), case(1, steps=1, low_memory=True)
    loaded = weakref.ref(small.networks(LoadConfig.of("cpu", one[1].options)))
    run_out_of_memory(monkeypatch, lambda setup, call: call == 0)
    with pytest.raises(DeviceError, match="even in low-memory mode") as held:
        list(render(small, one))
    assert held.value and loaded() is None
    assert len(list(render(small, one))) == 1


def test_deep_features_of_the_same_step_give_the_same_prediction(networks):
    x, memories = torch.randn(2, 8, 8, 4), networks.cache_reference(torch.randn(1, 8, 8, 4), 1, 1)
    [(whole, deep)] = networks.predict(x, 500, memories, [(None, None)])
    assert torch.equal(networks.predict(x, 500, memories, [(None, deep)])[0][0], whole)


def test_only_the_windows_under_way_are_held(networks):
    options = AnimateOptions(**SMALL, preset="fast")
    predictor = Predictor(networks, np.zeros((64, 64, 3), np.uint8), np.zeros((10, 3, 2)), None, options)
    pieces = denoise(Noise(1, 10, 8, 8).take, plan_windows(10, 2, 1), predictor.scheduler, predictor)
    held = [max(map(len, [predictor.features, predictor.tokens, predictor.deep])) for _ in pieces]
    assert (max(held), held[-1]) == (1, 0)


def test_progress_follows_every_step_and_can_cancel(engine, case):
    seen = []

    def cancel(progress):
        seen.append(progress)
        if len(seen) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), closing(render(engine, case(4, steps=4), cancel)) as frames:
        next(frames)
    assert seen == [("rendering", done, 4) for done in (0, 1, 2)]


def test_auto_and_the_device_that_it_stands_for_share_their_networks(models):
    """A worker tries an engine on "auto", and then names the device for its jobs."""
    tried = load("auto", models)
    assert load(tried.device, models) is tried


def test_windows_must_advance():
    with pytest.raises(OptionError, match=r"overlap \(4\) must be less than window \(4\)"):
        AnimateOptions.parse({"engine": "vexpress", "window": 4})
