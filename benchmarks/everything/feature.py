"""Describes how each interface asks for a feature."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from httpx import Client

from benchmarks.everything import calls
from benchmarks.everything.calls import Call, post
from benchmarks.everything.inputs import LARGE, SIZES, SMALL, TEN_TIMES, Inputs, Size
from benchmarks.measure import TALKFACE
from talkface import pipelines

HTTP_FIELDS = {"portrait": "image", "driving": "driving_video"}  # These differ from Python's names.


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
    files = speaker | ({} if "script" in files or "translate" in options else {"audio": "speech"}) | files

    def paths(inputs: Inputs) -> dict[str, Path]:
        return {argument: getattr(inputs, field) for argument, field in files.items()}

    def command(inputs: Inputs) -> list[Any]:
        named = paths(inputs) | options
        positional = [named.pop(argument) for argument in (*speaker, "audio") if argument in named]
        return [kind, *positional, "-o", inputs.new_path(suffix), *_flags(named)]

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


def presentation(baseline: tuple[str, ...], is_recorded: bool = False, is_repeated: bool = False) -> Feature:
    """Describes a call of `present`, on the lesson or on the speech as a recorded conversation.

    If it `is_repeated`, the time is that of a second run, which finds everything in its cache.
    """

    def arguments(inputs: Inputs) -> tuple[Path, dict[str, Any]]:
        options: dict[str, Any] = {"size": "{}x{}".format(*inputs.size.footage), "seed": 1}
        if is_recorded:
            return inputs.speech, options | {"speaker": [f"Host={inputs.photo}", f"Guest={inputs.guest}"]}
        return inputs.lesson, options | {"portrait": inputs.photo}

    def ready(call: Call) -> Call:
        if is_repeated:
            call()
        return call

    def command(inputs: Inputs) -> list[Any]:
        source, options = arguments(inputs)
        words = [
            "present",
            source,
            "-o",
            inputs.new_path(".mp4"),
            *_flags(options | {"cache": inputs.new_path()}),
        ]
        ready(partial(subprocess.run, [*TALKFACE, *words], check=True, capture_output=True))
        return words

    def python(inputs: Inputs) -> Call:
        source, options = arguments(inputs)
        return ready(
            partial(pipelines.present, source, inputs.new_path(".mp4"), cache=inputs.new_path(), **options)
        )

    def http(client: Client, inputs: Inputs) -> Call:
        calls.delete_jobs(client)  # A presentation starts from the cache of the one before it.
        source, options = arguments(inputs)
        uploads: dict[str, Any] = {"presentation": source}
        if is_recorded:
            options["speaker"] = [f"Host={inputs.photo.name}", f"Guest={inputs.guest.name}"]
            uploads["files"] = [inputs.photo, inputs.guest]
        else:
            uploads |= {"image": options.pop("portrait"), "files": inputs.slide}
        return ready(partial(post, client, "/v1/videos", options, **uploads))

    return Feature(baseline, command, python, http)


def speech(baseline: tuple[str, ...], **options: Any) -> Feature:
    """Describes a call of `say`."""
    return Feature(
        baseline,
        lambda inputs: ["say", "--script", inputs.script, "-o", inputs.new_path(".wav"), *_flags(options)],
        lambda inputs: partial(
            pipelines.say, output=inputs.new_path(".wav"), script=inputs.script, **options
        ),
        lambda client, inputs: partial(post, client, "/v1/speech", options, script=inputs.script),
        sizes=(SMALL, TEN_TIMES),
    )


def transcript(baseline: tuple[str, ...], **options: Any) -> Feature:
    """Describes a call of `transcribe`."""
    return Feature(
        baseline,
        lambda inputs: ["transcribe", inputs.speech, "-o", inputs.new_path(".srt"), *_flags(options)],
        lambda inputs: partial(pipelines.transcribe, inputs.speech, inputs.new_path(".srt"), **options),
        lambda client, inputs: partial(post, client, "/v1/transcripts", options, media=inputs.speech),
        sizes=(SMALL, TEN_TIMES),
    )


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


def _flags(options: dict[str, Any]) -> list[str]:
    """Returns the command line's form of some keywords. A list repeats its flag."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
