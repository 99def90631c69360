"""Lists the features that are timed, and the steps of their baselines."""

from functools import partial
from typing import Any

from benchmarks.everything import calls
from benchmarks.everything.feature import (
    Feature,
    form,
    presentation,
    slow,
    speech,
    transcript,
    video,
    without_large,
)
from benchmarks.everything.inputs import LARGE, SMALL, TEN_TIMES
from benchmarks.everything.model_files import KOKORO_VOICE
from talkface import pipelines

TOY_VEXPRESS: dict[str, Any] = {"engine": "vexpress", "resolution": 64, "steps": 2, "fps": 2}

animate, dub = partial(video, "animate"), partial(video, "dub")
SCRIPT = {"script": "script"}
FIRST_PASS = ("decoding", "tracking", "occlusion", "decoding")  # The mouths are decoded in a second pass.
ANIMATE = ("x264 of the portrait", "picture", "lips")
ANIMATE_AT_512 = ("x264 at 512 px", "picture", "lips")
DUB_AVATAR = ("x264 of the footage", "decoding", "lips")
DUB = (*FIRST_PASS, *DUB_AVATAR)
TRANSLATE = (*DUB, "Whisper", "speaker encoder", "translator", "Kokoro", "separator")

FEATURES = {
    "animate": animate(ANIMATE, {}),
    "animate --script --captions": without_large(animate((*ANIMATE, "voice"), SCRIPT, captions="srt")),
    "animate --script --burn-captions": animate((*ANIMATE, "voice"), SCRIPT, burn_captions=True),
    "animate --captions, of a recording": slow(
        without_large(animate((*ANIMATE, "Whisper"), {}, captions="srt"))
    ),
    "animate --driving": animate((*ANIMATE, "decoding", "tracking"), {"driving": "footage"}),
    "animate --keypoints": animate(ANIMATE, {"keypoints": "track"}),
    "animate --background PICTURE": animate((*ANIMATE, "matte"), {"background": "slide"}),
    "animate --background VIDEO": slow(animate((*ANIMATE, "matte", "decoding"), {"background": "footage"})),
    "animate --expression": animate(ANIMATE, {}, expression="happy"),
    "animate --shape --logo --music": animate(
        ANIMATE, {"background": "slide", "logo": "guest", "music": "speech"}, shape="circle"
    ),
    "animate to transparent WebM": animate((*ANIMATE, "matte"), {}, ".webm", background="transparent"),
    "animate to MOV": animate(ANIMATE, {}, ".mov"),
    "animate to PNGs": animate(ANIMATE, {}, ""),
    "dub": dub(DUB, {}),
    "dub --script --burn-captions": dub((*DUB, "voice"), SCRIPT, burn_captions=True),
    "dub --background blur": slow(dub((*DUB, "mattes"), {}, background="blur")),
    "dub from subtitles": dub((*DUB, "voice", "separator"), {"video": "talk", "script": "subtitles"}),
    "dub --translate": slow(dub(TRANSLATE, {"video": "new_talk"}, translate="fr")),
    "dub --start --end": dub((*DUB, "voice"), {"video": "talk", "script": "retake"}, start=0.1, end=0.9),
    "people": Feature(
        FIRST_PASS[:3],
        lambda inputs: ["people", inputs.footage],
        lambda inputs: partial(pipelines.people, inputs.footage),
        calls.people_of_avatar,
    ),
    "say": speech(("voice",)),
    "say, with Kokoro": speech(("Kokoro",), voice=KOKORO_VOICE),
    "transcribe": transcript(("Whisper",)),
    "transcribe --speakers": transcript(("Whisper", "speaker encoder"), speakers=2),
    "present a lesson": presentation(("x264 of the lesson", "picture", "lips", "voice")),
    "present it again": presentation(("picture", "lips"), is_repeated=True),
    "present a recording": slow(
        presentation(
            ("x264 of the conversation", "picture", "picture", "lips", "Whisper", "speaker encoder"),
            is_recorded=True,
        )
    ),
    "save footage as an avatar": Feature(
        FIRST_PASS,
        None,
        calls.survey,
        lambda client, inputs: partial(calls.save_avatar, client, video=inputs.footage),
    ),
    "dub an avatar": slow(Feature(DUB_AVATAR, None, calls.dub_surveyed, calls.dub_avatar)),
    "animate an avatar": Feature(ANIMATE, http=calls.animate_avatar),
    "preview a frame": Feature(
        ("picture",), http=form("/v1/previews/frame", image="photo"), sizes=(SMALL, LARGE)
    ),
    "animate at a live session's size": Feature(
        ANIMATE_AT_512, python=animate((), {}, max_size=512, fps=25).python
    ),
    "live portrait": Feature(
        ANIMATE_AT_512, None, partial(calls.live, "photo"), partial(calls.live_served, "photo"), paced=True
    ),
    "live portrait, on a background": Feature(
        (*ANIMATE_AT_512, "matte"),
        None,
        partial(calls.live, "photo", background="navy"),
        partial(calls.live_served, "photo", background="navy"),
        python_only=(TEN_TIMES,),
        paced=True,
    ),
    "live footage": Feature(
        DUB,
        None,
        partial(calls.live, "footage"),
        partial(calls.live_served, "footage"),
        python_only=(TEN_TIMES,),
        paced=True,
    ),
    "batch": Feature(
        ("a worker's start",),
        lambda inputs: ["batch", inputs.manifest, "-o", inputs.new_path()],
        per_row=ANIMATE,
    ),
    "keypoints": Feature(
        ("decoding", "tracking"),
        lambda inputs: ["keypoints", inputs.footage, "-o", inputs.new_path(".npz")],
        calls.keypoints,
    ),
    "analyze": Feature(
        ("crowd",),
        lambda inputs: ["analyze", inputs.crowd],
        lambda inputs: partial(pipelines.analyze, inputs.crowd),
        form("/v1/faces/analyze", image="crowd"),
    ),
    "speakers": Feature(("crowd",), http=form("/v1/faces/speakers", image="crowd")),
    "compare": Feature(
        ("crowd", "picture", "embedding", "embedding"),
        lambda inputs: ["compare", inputs.crowd, inputs.photo],
        lambda inputs: partial(pipelines.compare, inputs.crowd, inputs.photo, **calls.recognizer()),
        form("/v1/faces/compare", a="crowd", b="photo"),
    ),
    "gallery add": Feature(
        ("album", "album's embeddings"),
        lambda inputs: ["gallery", "add", "Ann", *inputs.album.iterdir(), "--gallery", inputs.new_path()],
        lambda inputs: partial(calls.gallery(inputs).add, "Ann", *inputs.album.iterdir()),
        calls.add_people,
    ),
    "identify": Feature(
        ("crowd", "crowd's embeddings"),
        lambda inputs: ["analyze", inputs.crowd, "--identify", "--gallery", calls.gallery(inputs).path],
        lambda inputs: partial(calls.gallery(inputs).identify, inputs.crowd),
        calls.identify,
    ),
    "gallery list": Feature(
        ("SQLite",),
        lambda inputs: ["gallery", "list", "--gallery", calls.gallery(inputs).path],
        lambda inputs: calls.gallery(inputs).people,
        partial(calls.request_people, "GET", "/v1/people"),
        sizes=(SMALL,),
    ),
    "gallery remove": Feature(
        ("SQLite",),
        lambda inputs: ["gallery", "remove", calls.NAME, "--gallery", calls.gallery(inputs).path],
        lambda inputs: partial(calls.gallery(inputs).remove, calls.NAME),
        partial(calls.request_people, "DELETE", f"/v1/people/{calls.NAME}"),
        sizes=(SMALL,),
    ),
    "find in pictures": Feature(
        ("picture", "album", "album's embeddings"),
        lambda inputs: ["find", inputs.photo, inputs.album],
        lambda inputs: partial(calls.find, inputs.photo, inputs.album),
    ),
    "find in a video": Feature(
        ("picture", "embedding", "decoding", "searching"),
        lambda inputs: ["find", inputs.photo, inputs.footage],
        lambda inputs: partial(calls.find, inputs.photo, inputs.footage),
    ),
    "extract from pictures": Feature(
        ("album", "album's PNGs", "a worker's start"),
        lambda inputs: ["extract", inputs.album, "-o", inputs.new_path()],
        lambda inputs: partial(pipelines.extract, inputs.album, inputs.new_path(), on_note=lambda _: None),
    ),
    "extract --every 5, from a video": Feature(
        ("decoding", "searching at full size", "frames' PNGs", "a worker's start"),
        lambda inputs: ["extract", inputs.footage, "-o", inputs.new_path(), "--every=5"],
        lambda inputs: partial(
            pipelines.extract, inputs.footage, inputs.new_path(), every=5, on_note=lambda _: None
        ),
    ),
    "vexpress": slow(without_large(animate((), {}, **TOY_VEXPRESS))),
    "cog": without_large(Feature((), http=partial(calls.predict, TOY_VEXPRESS), engine="vexpress")),
}
