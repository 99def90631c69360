"""Fitting the lip model to a speaker, from their footage's own sound."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from talkface.pipelines.engines.lite.dub.calibration import calibrate
from talkface.pipelines.engines.lite.dub.own_sound import find_own_sound
from talkface.pipelines.motion.motion import Lips

FPS = 25
FRAMES = 300


def speech(seed):
    """Returns lips that move about as quickly as the model's do."""
    gap, width = 2.5 * gaussian_filter1d(np.random.default_rng(seed).standard_normal((2, FRAMES)), 2)
    return replace(Lips.at_rest(FRAMES), gap_cm=np.maximum(0.5 + 0.45 * gap, 0), width_cm=0.4 * width)


def filmed(lips, smile_cm=0):
    """Returns the gap and width of someone who opens little, and widens their mouth as it opens."""
    return np.column_stack([0.7 * lips.gap_cm, 0.6 * lips.width_cm + 0.6 * lips.gap_cm + smile_cm])


def fit(filmed_cm, heard):
    sound = find_own_sound(heard, np.arange(FRAMES), filmed_cm[:, 0], FPS)
    return sound, calibrate(filmed_cm, [range(FRAMES)], sound, FPS)


@pytest.mark.parametrize("lag", [0, 4, -3])
def test_a_speakers_habits_carry_over_to_new_speech(lag):
    old, new = speech(0), speech(1)
    _, calibration = fit(np.roll(filmed(old), lag, 0), old)
    dubbed = calibration.predict(new)
    assert np.corrcoef(dubbed[:, 1], filmed(new)[:, 1])[0, 1] > 0.93
    assert np.corrcoef(new.width_cm, filmed(new)[:, 1])[0, 1] < 0.85
    assert dubbed[:, 0].std() == pytest.approx(filmed(new)[:, 0].std(), rel=0.15)


def test_only_the_speakers_own_sound_is_used():
    old, half = speech(0), FRAMES // 2
    sound, _ = fit(filmed(old), old[:half].then(speech(2)[half:]))
    assert sound.is_own[:half].all() and sound.is_own[half:].mean() < 0.3
    assert not fit(filmed(old), Lips.at_rest(FRAMES))[0].is_own.any()


@pytest.mark.parametrize("has_sound", [True, False])
def test_a_smile_stays_but_can_shut_and_round(has_sound):
    old, rest = speech(0), Lips.at_rest(1)
    smile_cm = 1.5 * (np.arange(FRAMES) >= FRAMES // 2)
    _, calibration = fit(filmed(old, smile_cm), old if has_sound else Lips.at_rest(FRAMES))
    [(_, plain)], [(gap, smiling)] = (calibration.apply(rest, row) for row in (50, 250))
    assert smiling - plain == pytest.approx(1.5, abs=0.3) and gap <= 0
    oo = replace(rest, gap_cm=np.array([0.4]), width_cm=np.array([-1.2]))
    assert calibration.apply(oo, 250)[0, 1] < smiling - 1.4
