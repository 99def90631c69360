"""Against the authors' code, given the same generated weights."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.vexpress_cases import DATA, GuidedStep, relative_error
from talkface.pipelines.engines.vexpress.audio import AudioFeatures, frame_windows
from talkface.pipelines.engines.vexpress.keypoints import draw
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.speech.recording import open_speech

JOB = DATA / "job_small"
OPTIONS = {"engine": "vexpress", "resolution": 128, "steps": 5, "framing": "whole", "retarget": "no_retarget"}
# This is the command, except that it also saves its latents in the file that its first argument names.
TALKFACE_SAVING_LATENTS = """
import sys, torch
from talkface.app.cli.main import main
from talkface.pipelines.engines.vexpress.engine import VExpress

path, denoise = sys.argv.pop(1), VExpress.latents

def denoise_and_save(*arguments):
    segments = list(denoise(*arguments))
    torch.save(torch.cat(segments), path)
    return iter(segments)

VExpress.latents = denoise_and_save
main()
"""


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


@pytest.fixture(scope="module")
def rendered(models, tmp_path_factory):
    """One run of the command, which is slow: its printed result, its frames and its final latents."""
    folder = tmp_path_factory.mktemp("rendered")
    frames, latents = folder / "frames", folder / "latents.pt"
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    files = JOB / "portrait.png", JOB / "speech.wav", "--keypoints", JOB / "keypoints.npy", "--models", models
    arguments = "animate", *files, "-o", frames, *flags, "--seed=42", "--device=cpu", "--json"
    printed = subprocess.check_output([sys.executable, "-c", TALKFACE_SAVING_LATENTS, latents, *arguments])
    return SimpleNamespace(result=json.loads(printed), frames=frames, latents=torch.load(latents))


def test_final_latents(rendered, expected):
    assert relative_error(rendered.latents.permute(3, 0, 1, 2)[None], expected["final_latents"]) < 1e-3


def test_frames_through_the_command_line(rendered, expected):
    result = rendered.result
    assert (result["engine"], result["frames"], result["seed"]) == ("vexpress", 44, 42)
    frames = np.array([read_image(path) for path in sorted(rendered.frames.iterdir())], float)
    assert 10 * np.log10(255**2 / np.square(frames - expected["frames"]).mean()) > 45
