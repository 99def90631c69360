"""A damaged font is the caller's mistake, and never reaches a renderer."""

from tests.service.processes import problem
from tests.speech.fonts import damaged_font


def test_a_damaged_font_is_refused_by_previews_and_jobs(start_for_module, media, tmp_path):
    client, font = start_for_module(worker=False).client(), damaged_font(tmp_path / "brand.ttf")
    fields = {"image": media.image, "font": font, "burn_captions": True}
    for answer in (
        client.send_form("/v1/previews/file", font=font),
        client.send_form("/v1/previews/frame", **fields),
        client.send_form("/v1/videos", text="Hello.", **fields),
    ):
        assert "brand.ttf: the font is damaged" in problem(answer, 422, "unreadable_file")
