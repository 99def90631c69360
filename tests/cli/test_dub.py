import json

from tests.cli.command import talkface
from tests.footage import write_footage
from tests.media import make


def test_it_tells_of_other_people_and_of_unchanged_times(tmp_path):
    files = write_footage(tmp_path / "a.mp4", people=2, blank_frames=3), make.speech(tmp_path / "a.wav", 0.5)
    run = talkface("dub", *files, "-o", tmp_path / "b.mp4")
    assert run.returncode == 0, run.stderr
    assert "15 frames of 448x224" in run.stdout and make.frame_total(tmp_path / "b.mp4") == 15
    assert "a.mp4 has 2 people" in run.stderr and "no face was found: 1.00 to 1.25 s" in run.stderr

    run = talkface(
        "dub", *files, "-o", tmp_path / "b.mp4", "--face=1", "--length=audio", "--keep-sound", "--json"
    )
    result = json.loads(run.stdout)
    assert (result["frames"], result["people"], result["unchanged"]) == (6, 2, [])
    assert "people" not in run.stderr

    run = talkface("dub", *files, "-o", tmp_path / "c.mp4", "--face=1", "--person", files[0])
    assert run.returncode == 2 and "not both" in run.stderr
