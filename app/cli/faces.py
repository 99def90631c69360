"""`talkface analyze`, `compare`, `keypoints` and `extract`."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talkface.app.cli.flags import Folder, JsonFlag, with_options
from talkface.app.cli.search import GalleryFile
from talkface.app.cli.terminal import counted, note, print_json, progress_bar
from talkface.pipelines.errors import InputError, OptionError, WrongRecognizerError
from talkface.pipelines.options.faces import (
    AnalyzeOptions,
    CandidateOptions,
    CompareOptions,
    ExtractOptions,
    ModelOptions,
    PackOptions,
    RunOptions,
)

if TYPE_CHECKING:
    from talkface.pipelines.analysis import Analysis
    from talkface.pipelines.gallery import Gallery, Identity


@with_options(ModelOptions)
@with_options(AnalyzeOptions, CandidateOptions)
def analyze(
    images: Annotated[list[Path], typer.Argument(help="Pictures.")],
    *,
    annotate: Annotated[
        Path | None, typer.Option(help="Save the faces drawn on the picture: a .png or .jpg, or a folder.")
    ] = None,
    identify: Annotated[bool, typer.Option("--identify", help="Name each face from the gallery.")] = False,
    gallery: GalleryFile = None,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Find and measure the faces in pictures."""
    from talkface.app.cli.drawings import drawing_paths, write_drawing
    from talkface.pipelines import analysis

    # A bad option would fail every picture, so it is refused once, here.
    if not identify:
        _refuse_unused(
            options | {"gallery": gallery}, "--identify", "gallery", *CandidateOptions.model_fields
        )
    candidate_options = CandidateOptions.take(options)
    model_options = ModelOptions.take(checked := dict(options))
    if not AnalyzeOptions.parse(checked).embeddings and not identify:
        _refuse_unused(options, "--embeddings or --identify", "recognizer")
    opened_gallery = _open_gallery(gallery, models, model_options) if identify else None
    drawings = drawing_paths(images, annotate) if annotate else {}
    failed = False
    for image in images:
        try:
            result = analysis.analyze(image, models=models, **options)
            identities = (
                opened_gallery.identify(result, **candidate_options.model_dump()) if opened_gallery else []
            )
        except WrongRecognizerError:
            raise
        except InputError as error:  # One bad file does not stop the rest.
            failed = True
            note(str(error))
            if as_json and len(images) > 1:
                print_json({"file": image, "error": {"code": error.code, "message": str(error)}})
            continue
        if drawings:
            write_drawing(drawings[image], result.annotated())
        if as_json:
            answer = result.to_dict()
            for face, identity in zip(answer["faces"], identities):
                face |= identity.to_dict()
            print_json(answer)
        else:
            _describe(result, identities, with_landmarks=options.get("landmarks", False))
    if failed:
        raise typer.Exit(2)


def _open_gallery(path: Path | None, models: Path | None, model_options: ModelOptions) -> "Gallery":
    from talkface.pipelines.gallery import Gallery

    gallery = Gallery(path, models=models, **model_options.model_dump())
    if gallery.is_empty():
        note(f"{gallery.path} is empty, so everyone is unknown. See `talkface gallery add`.")
    return gallery


def _refuse_unused(options: dict[str, Any], needs: str, *names: str) -> None:
    """Refuses a flag that would do nothing. A variable passes, as it may be set for other commands."""
    for name in names:
        if (value := options.get(name)) is not None:
            variable = os.environ.get(f"TALKFACE_{name.upper()}")
            if not variable or type(value)(variable) != value:
                raise OptionError(f"--{name} does nothing without {needs}.")


def _describe_identity(identity: "Identity") -> str:
    nearest = ", ".join(f"{each.name} {each.similarity:.2f}" for each in identity.candidates)
    return (identity.name or "unknown") + (f" (most alike: {nearest})" if nearest else "")


def _describe(result: "Analysis", identities: Sequence["Identity"], with_landmarks: bool) -> None:
    typer.echo(f"{typer.format_filename(str(result.file))}: {counted(len(result.faces), 'face')}")
    for number, face in enumerate(result.faces):
        facts = ["box " + " ".join(f"{side:.0f}" for side in face.box), f"score {face.score:.2f}"]
        if face.pose is not None:
            facts.append("pitch {:.0f} yaw {:.0f} roll {:.0f}".format(*face.pose))
        if face.gender:
            facts.append(f"{face.gender}, about {face.age}")
        typer.echo(f"  {number}: {', '.join(facts)}")
        if identities:
            typer.echo(f"     {_describe_identity(identities[number])}")
        values = face.to_dict()
        for name in ("landmarks", "embedding") if with_landmarks else ("embedding",):
            if name in values:
                typer.echo(f"     {name} {values[name]}")


@with_options(ModelOptions)
@with_options(CompareOptions)
def compare(
    a: Annotated[Path, typer.Argument(help="A picture with a face.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
    *,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Tell whether two pictures show the same person."""
    from talkface.pipelines import analysis

    result = analysis.compare(a, b, models=models, **options)
    for path, side, faces in zip((a, b), "ab", result.faces):
        if faces > 1 and f"face_{side}" not in options:
            note(f"{path.name} has {faces} faces, and the largest is used. Choose with --face-{side} N.")
    if as_json:
        print_json(result.to_dict())
    else:
        print(
            f"{'same person' if result.same else 'different people'}: similarity {result.similarity:.3f}, "
            f"threshold {result.threshold:.3f} ({result.recognizer})"
        )


@with_options(PackOptions)
def keypoints(
    video: Annotated[Path, typer.Argument(help="A video with a face.")],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The keypoint file, an .npz.")],
    face: Annotated[int, typer.Option(min=0, help="Which face, counted from 0, largest first.")] = 0,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Follow one face through a video, for `animate --keypoints`."""
    from talkface.pipelines.analysis import load_models
    from talkface.pipelines.motion.driving import track_video
    from talkface.pipelines.motion.track import save_track
    from talkface.pipelines.runtime.files import check_output

    model_options = ModelOptions.parse(options)
    if output.suffix.lower() != ".npz" or output.is_dir():
        raise OptionError(f"Cannot write {output}: a keypoint file's name ends in .npz.")
    check_output(output, video)
    pack = load_models(model_options, models)
    with progress_bar() as show:
        track = track_video(video, on_progress=show, face=face, pack=pack, models=models)
    save_track(output, track)
    if as_json:
        facts = {name: getattr(track, name) for name in ("fps", "size", "missing")}
        print_json({"output": output, "frames": len(track), **facts})
    else:
        print(
            f"{output}: {counted(len(track), 'frame')} at {track.fps:g} fps; "
            f"{track.missing} without the face were bridged"
        )


Photos = list[Path] | None


@with_options(ModelOptions)
@with_options(RunOptions)
@with_options(ExtractOptions)
def extract(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A folder of pictures, a picture or a video.")
    ],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder, or one to continue.")],
    keep: Annotated[
        Photos, typer.Option(help="Keep only this person: a photo or a folder. Repeatable.")
    ] = None,
    reject: Annotated[
        Photos, typer.Option(help="Leave out this person: a photo or a folder. Repeatable.")
    ] = None,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Cut out aligned faces, with masks and alignments, as faceswap does."""
    from talkface.pipelines import extraction

    if not keep and not reject:
        _refuse_unused(options, "--keep or --reject", "recognizer")
    with progress_bar() as show:
        references: dict[str, Any] = {"keep": keep or (), "reject": reject or ()}
        result = extraction.extract(
            source, output, models=models, on_progress=show, on_note=note, **references | options
        )
    if as_json:
        print_json(asdict(result))
    else:
        print(
            f"{output}: {counted(result.faces, 'face')} from {counted(result.images, 'picture')}; "
            f"{result.resumed:,} done before, {len(result.failed):,} unreadable"
        )
