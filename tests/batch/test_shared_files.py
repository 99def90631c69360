"""A logo and music reach a manifest's rows from its columns or from the command line."""

import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.pipelines.errors import OptionError


def test_a_row_takes_its_own_logo_and_music_or_the_command_lines(tmp_path):
    (manifest := tmp_path / "rows.csv").write_text(
        "portrait,audio,logo,music,source\nann.jpg,a.wav,own.png,own.mp3,web\nbo.jpg,b.wav,,,shop\n"
    )
    shared = {"logo": tmp_path / "all.png", "music": tmp_path / "all.mp3"}
    first, second = (row.arguments() for row in read_manifest(manifest, tmp_path / "out", shared))
    assert (first["logo"].name, first["music"].name, first["output"].name) == (
        "own.png",
        "own.mp3",
        "ann-a.mp4",
    )
    assert (second["logo"], second["music"]) == (shared["logo"], shared["music"])
    assert "source" not in first  # A row is never a presentation, so that column is the user's own.


def test_background_fit_goes_only_to_the_rows_with_a_background_file(tmp_path):
    (manifest := tmp_path / "rows.csv").write_text(
        "portrait,audio,background\nann.jpg,a.wav,slide.png\nbo.jpg,b.wav,blur\n"
    )
    first, second = read_manifest(manifest, tmp_path / "out", {"background_fit": "contain"})
    assert (first.options(), second.options()) == ({"background_fit": "contain"}, {"background": "blur"})
    manifest.write_text("portrait,audio\nann.jpg,a.wav\n")
    with pytest.raises(OptionError, match="can take the background_fit"):
        read_manifest(manifest, tmp_path / "out", {"background_fit": "contain"})
