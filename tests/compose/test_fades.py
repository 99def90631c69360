"""Where footage fades, a new background fades with it."""

import numpy as np
import pytest

from talkface.pipelines import dub
from talkface.pipelines.compose import shots
from tests.footage import FPS, pixels
from tests.media import make

GREEN = np.array([0, 128, 0])


@pytest.mark.parametrize(("colour", "options"), [(0, {}), (255, {"shape": "circle", "scale": 0.7})])
def test_the_whole_frame_fades_in_and_out(tmp_path, monkeypatch, colour, options):
    matte, contrasts = np.pad(np.ones((194, 164), np.float32), ((30, 0), (30, 30))), []
    monkeypatch.setattr(shots, "fine_matte", lambda image, **_: contrasts.append(image.std()) or matte)
    ramp = np.linspace(0, 1, 6)
    strengths = np.r_[0, ramp, [1] * 6, ramp[::-1], 0]
    frames = [(strength * make.head() + (1 - strength) * colour).astype(np.uint8) for strength in strengths]
    source = make.video(tmp_path / "in.mp4", frames, FPS, "-crf 10")
    speech = make.speech(tmp_path / "a.wav", 0.3)
    output = dub(source, speech, tmp_path / "a.mp4", background="green", **options).output
    result = pixels(output).astype(int)

    background = strengths[:, None] * GREEN + (1 - strengths[:, None]) * colour
    np.testing.assert_allclose(result[:, 4, 4], background, atol=28)
    background_left, person_left = (
        np.abs(part - colour).mean((1, 2, 3)) for part in (result[:, :8, :8], result[:, 90:130, 90:130])
    )
    np.testing.assert_allclose(background_left / background_left[9], person_left / person_left[9], atol=0.07)
    # The network is shown the picture as it was before the fade.
    assert contrasts == pytest.approx([make.head().std()] * len(contrasts), rel=0.1)
