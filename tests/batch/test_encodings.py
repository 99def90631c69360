"""A manifest or script is read as it was written, or else refused."""

import locale

import pytest

from talkface.app.batch.table import read_table
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.speech.text.script import read_script


@pytest.fixture(params=["script", "manifest"])
def read(request, tmp_path, monkeypatch):
    """Saves a text in an encoding, as a script or as a manifest's cell, and reads it back."""
    monkeypatch.setattr(locale, "getencoding", lambda: "utf-8")
    path = tmp_path / "saved.txt"

    def read(text, encoding):
        if request.param == "script":
            path.write_text(text, encoding)
            return read_script(path)
        path.write_text(f"portrait;text\na.png;{text}\n", encoding)
        return read_table(path)[0][1]["text"]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["Björn Åström", "Señor Muñoz", "Le “café” est déjà prêt."])
def test_the_usual_encodings_are_read(read, text, encoding):
    assert read(text, encoding) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Иван", "cp1251"),
        ("Здравствуйте, дорогие друзья!", "cp1251"),
        ("José", "mac-roman"),
        ("Hi René, welcome to the team.", "mac-roman"),
        ("Zoë Müller", "mac-roman"),
        ("It\u2019s “fine”, really.", "mac-roman"),
        ("Łukasz Wałęsa", "cp1250"),
        ("田中さん", "cp932"),
    ],
)
def test_another_encoding_is_refused_with_the_cause(read, text, encoding):
    with pytest.raises(UnreadableFileError, match=r"encoding is uncertain.*save it as UTF-8"):
        read(text, encoding)


def test_the_systems_own_encoding_is_read(read, monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1251")
    assert read("Здравствуйте, дорогие друзья!", "cp1251") == "Здравствуйте, дорогие друзья!"
