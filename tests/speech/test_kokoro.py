"""Kokoro's real network, and what the voices share."""

import numpy as np
import pytest

from benchmarks.voices import mel_distance
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, ModelError, OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.loudness import measure_loudness
from talkface.pipelines.options.speech import DEFAULT_VOICE, VoiceOptions
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.text.script import split_script
from talkface.pipelines.speech.tts import kokoro, kokoro_styles, registry
from talkface.pipelines.speech.tts.loudness import TARGET_LUFS
from talkface.pipelines.speech.tts.narration import (
    change_speed,
    plan_narration,
    speak_sentence,
    speak_sentences,
)
from talkface.pipelines.voices import LiveVoice, list_voices


def spoken(text, name):
    voice = registry.find_voice(name, VoiceOptions(), Context())
    [sentence] = split_script(text, voice.language)
    return speak_sentence(voice, sentence, Context())


def hiss_start(line, after):
    """Returns when high frequencies first outweigh low ones, as they do in an s."""
    samples, rate = line.audio
    hop = rate // 100
    power = np.abs(np.fft.rfft(samples[: len(samples) // hop * hop].reshape(-1, hop) * np.hanning(hop))) ** 2
    is_hiss = (power[:, 40:].sum(1) > power[:, :20].sum(1)) & (power.sum(1) > power.sum(1).max() / 1000)
    times = np.flatnonzero(is_hiss) / 100
    return times[times > after][0]


def test_words_start_when_they_are_heard_at_any_speed():
    line = spoken("We all saw a new sail.", "af_bella")
    for each in (line, change_speed(line, 1.2)):
        assert each.words[0].start < 0.1 and len(each.audio.samples) / each.audio.sample_rate - each.end < 0.2
        for index in (2, 5):
            assert each.words[index].start == pytest.approx(
                hiss_start(each, each.words[index - 1].start), abs=0.06
            )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (DEFAULT_VOICE, "Good day."),
        ("bm_george", "Good day."),
        ("ef_dora", "Buen día."),
        ("ff_siwis", "Bonne nuit."),
        ("hm_omega", "शुभ दिन।"),
        ("im_nicola", "Buona sera."),
        ("pf_dora", "Bom dia."),
    ],
)
def test_every_language_speaks_at_one_loudness(name, text):
    line = spoken(text, name)
    samples, rate = line.audio
    assert measure_loudness(samples / 2**15, rate) == pytest.approx(TARGET_LUFS, abs=0.5)
    first, second = line.words
    assert first.start < first.end <= second.start < second.end <= len(samples) / rate < 2


def test_sentences_that_are_spoken_together_sound_as_they_do_alone(monkeypatch):
    monkeypatch.setattr(kokoro, "SENTENCES_PER_THREAD", 1)
    names = ["af_bella", "af_bella", DEFAULT_VOICE, "af_bella"]
    voices = [registry.find_voice(name, VoiceOptions(), Context()) for name in names]
    script, reports = list(zip(voices, split_script("Good day to you. No. Yes. Why?", "en"))), []
    together = list(speak_sentences(script, Context(on_progress=reports.append)))
    for line, (voice, sentence) in zip(together, script, strict=True):
        alone = speak_sentence(voice, sentence, Context())
        assert line.words == alone.words and np.array_equal(line.audio.samples, alone.audio.samples)
    assert list(dict.fromkeys((report.done, report.total) for report in reports)) == [
        (n, 4) for n in range(4)
    ]


def test_the_faster_network_sounds_like_the_original():
    folder = locate(kokoro.MODEL)
    network = kokoro.load_network.__wrapped__(folder)  # The tests' process should not keep it.
    inputs = network.inputs(list("\u0261\u02c8\u028ad n\u02c8It."), "am_puck")
    original = open_session(folder / kokoro.NETWORK_FILE).run(None, inputs)[0].ravel()
    samples, durations = network.session.run(None, inputs)
    assert (
        samples.size == original.size == round(durations.sum() * kokoro.DURATION_SECONDS * kokoro.SAMPLE_RATE)
    )
    assert mel_distance(original, samples.ravel()) < 1


def test_a_sentence_that_is_too_long_for_the_network_is_said_in_parts(monkeypatch):
    monkeypatch.setattr(kokoro, "MAX_PHONEMES", 4)
    samples, edges = kokoro.load_network.__wrapped__(locate(kokoro.MODEL)).speak(list("nO nO"), "af_heart")
    assert len(edges) == 6 and (np.diff(edges) > 0).all()
    assert edges[1] < len(samples) / kokoro.SAMPLE_RATE / 2 < edges[4] < len(samples) / kokoro.SAMPLE_RATE


def test_every_voice_is_listed_and_has_a_style_of_its_own():
    listed = [voice for voice in list_voices(offline=True) if voice.family == "kokoro"]
    assert len({kokoro_styles.style_vector(voice.name, 40).tobytes() for voice in listed}) == 41
    [emma] = [voice for voice in list_voices(language="en-GB", offline=True) if voice.name == "bf_emma"]
    assert (emma.label, emma.locale, emma.sex) == ("Emma", "en_GB", "female")
    assert registry.stock_voices("en", Context())[:2] == [DEFAULT_VOICE, "af_heart"]
    assert registry.stock_voices("en-GB", Context())[0] == "bf_emma"
    with pytest.raises(OptionError, match="does not speak de"):
        plan_narration("Hallo.", VoiceOptions(voice="ef_dora", language="de"), Context())


def test_a_damaged_model_is_the_voices_error(tmp_path):
    (tmp_path / "kokoro/onnx").mkdir(parents=True)
    for file in (kokoro.NETWORK_FILE, kokoro.VOCABULARY_FILE):
        (tmp_path / "kokoro" / file).write_text("<html>")
    with pytest.raises(ModelError, match="damaged") as raised:
        next(LiveVoice(VoiceOptions(voice="af_heart"), tmp_path).say("Hi.", 16000))
    assert raised.value.code == "voice_unavailable"


def test_a_downloaded_kokoro_counts_towards_the_limit():
    locate(kokoro.MODEL)
    piper_bytes = registry.piper_files.downloaded_bytes()
    context = Context(Limits(voice_bytes=piper_bytes + 200 * 10**6))
    registry.find_voice("af_heart", VoiceOptions(), context)
    with pytest.raises(LimitError, match="not installed"):
        registry.find_voice("de_DE-thorsten-low", VoiceOptions(), context)


def test_a_pause_may_start_a_script():
    plain, paused = (next(LiveVoice(VoiceOptions()).say(text, 16000)) for text in ("Hi.", "[pause 1s] Hi."))
    assert len(paused) - len(plain) == pytest.approx(16000, abs=2)
    assert not paused[:16000].any()
