"""Recorded conversations as sources, and the transcripts that correct them."""

import pytest

from talkface.pipelines.errors import InputError
from talkface.pipelines.scenes.conversation import format_transcript
from talkface.pipelines.scenes.reading import read_presentation
from talkface.pipelines.speech.lines import Line
from tests.scenes.decks import BLUE, RED, colours_of, save_pdf

CAST = ["Ann", "Bo"]


@pytest.fixture
def read(examples, tmp_path):
    def read(names, start=0):
        lines = [
            Line("(Hello) there.", start + n / 2, start + (n + 1) / 2, speaker=name)
            for n, name in enumerate(names)
        ]
        (path := tmp_path / "talk.vtt").write_text(format_transcript(lines), "utf-8")
        return read_presentation(examples / "speech.wav", transcript=path, speakers=CAST).lines

    return read


@pytest.mark.parametrize(
    "names",
    [("bo", "ANN", "Bo"), ("Speaker 2", "Speaker 1", "Speaker 2"), ("Guest", "Ann", "Guest")],
)
def test_an_edited_transcript_says_who_speaks(read, names):
    lines = read(names)
    assert [(line.speaker, line.start) for line in lines] == [("Bo", 0), ("Ann", 0.5), ("Bo", 1)]
    assert [word.text for word in lines[1].words] == ["(Hello)", " there."]


@pytest.mark.parametrize("names", [("Host", "Guest"), ("Speaker 0", "Speaker 1")])
def test_other_names_take_the_photos_in_the_order_in_which_they_first_speak(read, names):
    assert [line.speaker for line in read(names)] == CAST


def test_a_transcripts_problems_are_reported_by_cue(read):
    with pytest.raises(InputError, match=r"The cue at 00:00:01\.000 of talk\.vtt is Cy's, who has no photo"):
        read(["Ann", "Bo", "Cy"])
    with pytest.raises(InputError, match=r"2 problems:\nThe cue at 00:01:00\.000 .* after the recording"):
        read(CAST, start=60)
    with pytest.raises(InputError, match="names no speaker"):
        read([None, None])


def test_a_recording_takes_one_slide(examples, tmp_path):
    presentation = read_presentation(examples / "speech.wav", slides=save_pdf(tmp_path / "a.pdf", [RED]))
    assert (colours_of(presentation.scenes), presentation.lines) == ([RED], None)
    with pytest.raises(InputError, match="only one slide"):
        read_presentation(examples / "speech.wav", slides=save_pdf(tmp_path / "a.pdf", [RED, BLUE]))
