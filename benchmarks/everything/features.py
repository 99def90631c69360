"""Lists the features that are timed, how each interface asks for them, and their baselines' steps."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from httpx import Client

from benchmarks.everything import calls
from benchmarks.everything.calls import Call, post
from benchmarks.everything.inputs import LARGE, SIZES, SMALL, TEN_TIMES, Inputs, Size
from talkface import pipelines

HTTP_FIELDS = {"portrait": "image", "driving": "driving_video"}  # These differ from Python's names.
TOY_VEXPRESS: dict[str, Any] = {"engine": "vexpress", "resolution": 64, "steps": 2, "fps": 2}


@dataclass(frozen=True)
class Feature:
    """Each interface's function makes what the feature needs beforehand, and returns what is to be timed."""

    baseline: tuple[str, ...]  # This names steps in `baseline.py`. It is empty if there is no fair baseline.
    command: Callable[[Inputs], list[Any]] | None = None  # This returns the arguments after `talkface`.
    python: Callable[[Inputs], Call] | None = None
    http: Callable[[Client, Inputs], Call] | None = None
    sizes: tuple[Size, ...] = SIZES
    engine: str = "lite"
    python_only: tuple[Size, ...] = ()  # At these sizes the other interfaces are left out, to save time.
    # A paced feature is timed in CPU time, because it works on one thread,
    # and over HTTP it lasts as long as its speech.
    paced: bool = False
    # A batch takes these steps for each row, whose clips are of the small size.
    per_row: tuple[str, ...] = ()


def video(
    kind: str, baseline: tuple[str, ...], files: dict[str, str], suffix: str = ".mp4", **options: Any
) -> Feature:
    """Describes a call of `animate` or `dub`. `files` maps each file argument to a field of `Inputs`."""
    speaker = {"portrait": "photo"} if kind == "animate" else {"video": "footage"}
    files = speaker | ({} if "script" in files else {"audio": "speech"}) | files

    def paths(inputs: Inputs) -> dict[str, Path]:
        return {argument: getattr(inputs, field) for argument, field in files.items()}

    def command(inputs: Inputs) -> list[Any]:
        named = paths(inputs) | options
        positional = [named.pop(argument) for argument in (*speaker, "audio") if argument in named]
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in named.items()
        ]
        return [kind, *positional, "-o", inputs.new_path(suffix), *flags]

    def python(inputs: Inputs) -> Call:
        settings = {"output": inputs.new_path(suffix), "models": os.environ["TALKFACE_MODELS"]}
        return partial(getattr(pipelines, kind), **paths(inputs), **settings, **options)

    def http(client: Client, inputs: Inputs) -> Call:
        uploads = {HTTP_FIELDS.get(argument, argument): path for argument, path in paths(inputs).items()}
        return partial(post, client, "/v1/videos", options | {"format": suffix[1:]}, **uploads)

    feature = Feature(
        baseline, command, python, http if suffix else None, engine=options.get("engine", "lite")
    )
    is_plain = not options and suffix == ".mp4" and files.keys() == {*speaker, "audio"}
    return feature if is_plain else replace(feature, python_only=(TEN_TIMES,))


def form(route: str, **files: str) -> Callable[[Client, Inputs], Call]:
    """Describes a request with uploads. `files` maps each field of the form to a field of `Inputs`."""
    return lambda client, inputs: partial(
        post, client, route, **{name: getattr(inputs, field) for name, field in files.items()}
    )


def without_large(feature: Feature) -> Feature:
    """Leaves out the large size, where it would add nothing to what another row shows."""
    return replace(feature, sizes=(SMALL, TEN_TIMES))


def slow(feature: Feature) -> Feature:
    """Times a slow feature only in Python at the two larger sizes."""
    return replace(feature, python_only=(TEN_TIMES, LARGE))


animate, dub = partial(video, "animate"), partial(video, "dub")
SCRIPT = {"script": "script"}
FIRST_PASS = ("decoding", "tracking", "occlusion", "decoding")  # The mouths are decoded in a second pass.
ANIMATE = ("x264 of the portrait", "picture", "lips")
ANIMATE_AT_512 = ("x264 at 512 px", "picture", "lips")
DUB_AVATAR = ("x264 of the footage", "decoding", "lips")
DUB = (*FIRST_PASS, *DUB_AVATAR)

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
    "animate to transparent WebM": animate((*ANIMATE, "matte"), {}, ".webm", background="transparent"),
    "animate to MOV": animate(ANIMATE, {}, ".mov"),
    "animate to PNGs": animate(ANIMATE, {}, ""),
    "dub": dub(DUB, {}),
    "dub --script --burn-captions": dub((*DUB, "voice"), SCRIPT, burn_captions=True),
    "dub --background blur": slow(dub((*DUB, "mattes"), {}, background="blur")),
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
