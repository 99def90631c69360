"""`talkface present`, run as a user runs it."""

import json

from tests.cli.command import talkface
from tests.media import make
from tests.scenes.decks import BLUE, RED, save_deck, save_pdf


def test_a_deck_is_presented_and_then_taken_from_the_cache(examples, tmp_path):
    deck = save_deck(tmp_path / "a.pptx", [("One", "Hello."), ("Two", "[pause 1s]")], hidden=())
    command = ["present", deck, "--slides", save_pdf(tmp_path / "a.pdf", [RED, BLUE]), "-o", "a.mp4"]
    command += ["--portrait", examples / "astronaut.png", "--size=256x144", "--fps=4", "--cache=kept"]
    result = json.loads(talkface(*command, "--json", cwd=tmp_path, check=True).stdout)
    assert [chapter["title"] for chapter in result["chapters"]] == ["One", "Two"]
    assert make.frame_total(tmp_path / "a.mp4") == result["frames"]
    summary = talkface(*command, cwd=tmp_path, check=True).stdout
    assert summary.startswith("a.mp4: 2 scenes of 256x144")
    assert summary.endswith("with 2 of 2 parts from the cache\n")


def test_every_problem_is_listed_and_nothing_is_written(examples, tmp_path):
    (tmp_path / "a.md").write_text("![](missing.png)\n\nWait [puase].")
    done = talkface("present", "a.md", "--portrait", examples / "astronaut.png", "-o", "a.mp4", cwd=tmp_path)
    assert done.returncode == 2
    assert [row[:7] for row in done.stderr.splitlines()] == ["a.md ha", "Line 1:", "Line 3:"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.md"]
