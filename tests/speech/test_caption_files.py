"""A caption file replaces only an unedited one that talkface wrote."""

import pytest

from talkface.pipelines import animate, dub
from talkface.pipelines.animation import check
from talkface.pipelines.errors import InputError
from talkface.pipelines.progress import Stage
from tests.cli.command import talkface

TINY = {"fps": 4, "max_size": 256, "seed": 1}
USERS_CAPTIONS = "1\n00:00:00,000 --> 00:00:01,000\nHola.\n"


@pytest.fixture
def render(examples, tmp_path):
    """Renders out.mp4 and out.srt, and returns the captions' path."""

    def render(text, **arguments):
        output = tmp_path / "out.mp4"
        animate(examples / "astronaut.png", output=output, text=text, captions="srt", **TINY, **arguments)
        return tmp_path / "out.srt"

    return render


def test_our_own_captions_are_replaced_until_they_are_edited(render, tmp_path):
    render("One.")
    captions = render("Two.")
    assert captions.read_text().endswith("\nTwo.\n\n")
    captions.write_text(edited := captions.read_text().replace("Two", "Too"))
    progress = []
    with pytest.raises(InputError, match=r"out\.srt: that file has been edited.*--overwrite"):
        render("Three.", on_progress=progress.append)
    with pytest.raises(InputError, match="has been edited"):
        dub(tmp_path / "out.mp4", output=tmp_path / "es.mp4", text="Three.", captions=captions)
    assert not progress and captions.read_text() == edited
    dub(tmp_path / "out.mp4", output=tmp_path / "es.mp4", text="Four.", captions=captions, overwrite=True)
    assert captions.read_text().endswith("\nFour.\n\n")


def test_a_record_that_cannot_be_trusted_keeps_the_file(render, tmp_path):
    captions, record = render("One."), tmp_path / ".out.srt.talkface"
    arguments = {"output": tmp_path / "out.mp4", "text": "Two.", "captions": captions}
    assert check(None, **arguments) > 0
    for content in (record.read_bytes().replace(b'"version": 1', b'"version": 2'), b"", b"[]", b"\xff{"):
        record.write_bytes(content)
        with pytest.raises(InputError, match="has been edited"):
            check(None, **arguments)


def test_a_file_that_is_saved_during_the_render_is_kept_and_so_is_the_video(render, tmp_path):
    def save(progress):
        if progress.stage is Stage.RENDERING:
            (tmp_path / "out.srt").write_text(USERS_CAPTIONS)

    with pytest.raises(InputError, match="changed during the render"):
        render("One.", on_progress=save)
    assert (tmp_path / "out.srt").read_text() == USERS_CAPTIONS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.mp4", "out.srt"]


def test_the_command_replaces_the_users_captions_only_with_overwrite(examples, tmp_path):
    (captions := tmp_path / "es.srt").write_text(USERS_CAPTIONS)
    flags = "--text", "One.", "--captions", captions, "--fps", "4", "--max-size", "256"
    command = "animate", examples / "astronaut.png", "-o", tmp_path / "out.mp4", *flags
    assert talkface(*command).returncode == 2
    assert captions.read_text() == USERS_CAPTIONS and not (tmp_path / "out.mp4").exists()
    assert talkface(*command, "--overwrite").returncode == 0
    assert captions.read_text().endswith("\nOne.\n\n")
