"""Translated dubs over HTTP."""

from contextlib import closing

import numpy as np

from talkface.pipelines.options.speech import DEFAULT_VOICE
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.subtitles.files import format_subtitles
from talkface.pipelines.speech.translation.translator import BATCH_LINES
from tests.media import make
from tests.service.processes import problem
from tests.speech.chat_service import ChatService, completion, sent


def test_a_job_resumes_after_a_crash_and_its_translation_can_be_sent_back(start, tmp_path):
    cues = [Line("Danke.", second, second + 0.9) for second in range(BATCH_LINES + 1)]
    video = make.video(tmp_path / "slides.mp4", [np.zeros((64, 64, 3), np.uint8)] * len(cues), 1)
    script = ("german.srt", format_subtitles(cues, "srt").encode())
    with closing(ChatService()) as chat:
        chat.replies = [completion({str(n + 1): "Yes." for n in range(BATCH_LINES)}), None]
        server = start(translator=chat.url, env={"TALKFACE_CACHE_DIR": str(cache := tmp_path / "cache")})
        client = server.ready()
        refused = client.send_form(video=video, script=script, translate="en", translator=chat.url)
        assert "translator" in problem(refused, 422, "bad_option")

        job = client.submit(video=video, script=script, translate="en", voice=DEFAULT_VOICE)
        server.until(lambda: len(chat.requests) == 2 and "checkpoints.zip" in server.files(job))
        server.renderer().kill()
        job = client.succeeded(job, tmp_path)
        assert [len(sent(request)["lines"]) for request in chat.requests] == [BATCH_LINES, 1, 1]
        assert "checkpoints.zip" not in server.until(lambda: len(files := server.files(job)) == 3 and files)

        saved = client.get(job["result"]["translation"]).raise_for_status().text
        assert saved.count("Yes.") == BATCH_LINES
        corrected = ("corrected.vtt", saved.replace("Thanks.", "No.").encode())
        again = client.succeeded(client.submit(video=video, script=corrected, translate="en"), tmp_path)
        assert again["result"]["voices"] == job["result"]["voices"] and len(chat.requests) == 3
        assert "No." in client.get(f"/v1/videos/{again['id']}/captions").text
        assert cache.is_dir() and not (cache / "dubs").exists()  # Nothing of one job is kept for another.
