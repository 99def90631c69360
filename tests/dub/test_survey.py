import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from talkface.pipelines.dubbing import dub, prepare
from talkface.pipelines.errors import InputError, UnreadableFileError
from talkface.pipelines.progress import Stage
from tests.footage import pixels, write_footage
from tests.media import make


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    video = write_footage(folder / "a.mp4", blank_frames=3)
    found = prepare(video, folder / "a.npz")
    return SimpleNamespace(
        video=video, speech=make.speech(folder / "a.wav", 1), found=found, path=found.output
    )


def test_a_survey_gives_the_same_video_without_tracking_or_collecting(tmp_path, saved):
    stages = set()
    plain = dub(saved.video, saved.speech, tmp_path / "a.mp4")
    moved = shutil.copy(saved.video, tmp_path / "moved.mp4")
    quick = dub(
        moved, saved.speech, tmp_path / "b.mp4", survey=saved.path, on_progress=lambda p: stages.add(p.stage)
    )
    assert Stage.RENDERING in stages and not stages & {Stage.TRACKING, Stage.PREPARING}
    assert plain.unchanged == quick.unchanged == saved.found.unchanged == [(1, 1.25)]
    np.testing.assert_array_equal(pixels(quick.output), pixels(plain.output))


def test_a_survey_of_other_footage_or_another_speaker_is_refused(tmp_path, saved):
    for video, options in ((write_footage(tmp_path / "b.mp4"), {}), (saved.video, {"face": 1})):
        with pytest.raises(InputError, match="has changed since it was prepared"):
            dub(video, saved.speech, tmp_path / "a.mp4", survey=saved.path, **options)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"version": 2}, "another version"), ({"times": np.array([{}])}, "damaged")]
)
def test_a_later_version_or_a_pickle_is_refused(tmp_path, saved, changes, cause):
    with np.load(saved.path, allow_pickle=False) as arrays:
        np.savez(tmp_path / "a.npz", **{**arrays, **changes})
    with pytest.raises(UnreadableFileError, match=cause):
        dub(saved.video, saved.speech, tmp_path / "a.mp4", survey=tmp_path / "a.npz")


def test_a_survey_without_mouths_opens(tmp_path, saved):
    with np.load(saved.path, allow_pickle=False) as arrays:
        assert arrays["sightings"]["frame"].tolist() == list(range(12))
        np.savez(tmp_path / "a.npz", **{name: arrays[name] for name in arrays if "prepared." not in name})
    result = dub(saved.video, saved.speech, tmp_path / "a.mp4", survey=tmp_path / "a.npz")
    assert result.unchanged == saved.found.unchanged


def test_a_survey_without_a_loop_reasons_or_boxes_opens(tmp_path, saved):
    with np.load(saved.path, allow_pickle=False) as arrays:
        kept = {name: arrays[name] for name in arrays if name not in ("loop", "reasons", "boxes")}
    np.savez(tmp_path / "a.npz", **kept)
    without, whole = (
        dub(saved.video, saved.speech, tmp_path / f"{index}.mp4", survey=path, scale=2)
        for index, path in enumerate([tmp_path / "a.npz", saved.path])
    )
    assert [gap.reason for gap in without.unchanged_reasons + whole.unchanged_reasons] == [
        "unknown",
        "no_face",
    ]
    np.testing.assert_array_equal(pixels(without.output), pixels(whole.output))


def test_footage_gives_the_same_video_however_it_is_cut_into_blocks(tmp_path, saved, monkeypatch):
    video = make.video(tmp_path / "long.mp4", make.swaying(np.arange(24) / 4), 4)
    whole = dub(video, saved.speech, tmp_path / "a.mp4")
    for name in ("runtime.spool.BLOCK_ROWS", "engines.lite.dub.neutral_shape.BLOCK_FRAMES"):
        monkeypatch.setattr(f"talkface.pipelines.{name}", 5)
    np.testing.assert_array_equal(
        pixels(dub(video, saved.speech, tmp_path / "b.mp4").output), pixels(whole.output)
    )
