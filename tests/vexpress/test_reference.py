"""Against the authors' code, given the same generated weights."""

import json
import subprocess

import numpy as np
import torch

from benchmarks.measure import TALKFACE
from benchmarks.vexpress_cases import DATA, GuidedStep, relative_error
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import RenderInput
from talkface.pipelines.engines.vexpress.audio import AudioFeatures, frame_windows
from talkface.pipelines.engines.vexpress.framing import RenderRegion
from talkface.pipelines.engines.vexpress.keypoints import draw
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.motion.track import load_track
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.speech.recording import open_speech

JOB = DATA / "job_small"
OPTIONS = {"engine": "vexpress", "resolution": 128, "steps": 5, "framing": "whole", "retarget": "no_retarget"}


def test_one_step(networks):
    assert (
        relative_error(GuidedStep(networks, 6, 16, 24)(), np.load(DATA / "step_small.npz")["prediction"])
        < 1e-4
    )


def test_keypoints(networks, expected):
    keypoints = np.load(JOB / "keypoints.npy")
    assert np.array_equal([draw(points, (128, 128)) for points in keypoints], expected["kps_images"])
    features = networks.guider(keypoints, (128, 128)).permute(3, 0, 1, 2)
    assert relative_error(features[None, :8], expected["kps_features"]) < 1e-3


def test_audio_tokens(networks, expected):
    with open_speech(JOB / "speech.wav") as speech:
        rows = frame_windows(AudioFeatures(networks.wav2vec2, speech), range(44), 44, padding=2)
    assert relative_error(networks.projection(rows), expected["audio_tokens"]) < 1e-3


def test_final_latents(engine, networks, expected):
    portrait, track = (
        read_portrait(JOB / "portrait.png", Context(), 128),
        load_track(JOB / "keypoints.npy"),
    )
    with open_speech(JOB / "speech.wav") as speech:
        options = AnimateOptions(**OPTIONS).engine_options
        render_input = RenderInput(44, 42, options, speech=speech, track=track, retarget=OPTIONS["retarget"])
        region = RenderRegion(portrait.image, None, 128)
        latents = torch.cat(list(engine.latents(portrait, region, render_input, options, Context())))
    assert relative_error(latents.permute(3, 0, 1, 2)[None], expected["final_latents"]) < 1e-3


def test_frames_through_the_command_line(models, expected, tmp_path):
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    files = [
        JOB / "portrait.png",
        JOB / "speech.wav",
        "--keypoints",
        JOB / "keypoints.npy",
        "--models",
        models,
    ]
    command = [*TALKFACE, "animate", *files, "-o", tmp_path, *flags, "--seed=42", "--device=cpu", "--json"]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert (result["engine"], result["frames"], result["seed"]) == ("vexpress", 44, 42)
    frames = np.array([read_image(path) for path in sorted(tmp_path.iterdir())], float)
    assert 10 * np.log10(255**2 / np.square(frames - expected["frames"]).mean()) > 45
