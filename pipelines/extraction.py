"""Extracts aligned faces, masks and alignments from images or a video."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from talkface.pipelines.analysis import analyze_image
from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, NoFaceError, UnreadableFileError, WorkerError
from talkface.pipelines.faces.models.loading import choose_runtime, load_pack
from talkface.pipelines.faceset import fsa, sources, version_1
from talkface.pipelines.faceset.alignments import Alignments
from talkface.pipelines.faceset.cropping import Cropper
from talkface.pipelines.faceset.resume import check_pictures, check_video
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.faces import AnalyzeOptions, ExtractOptions, ModelOptions, RunOptions
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore_progress
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import StrPath, check_input, optional_path
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool

PNG_BYTES_PER_PIXEL = 1.5  # This is typical of a photograph.
MAX_GPU_WORKERS = 4  # Each holds its own copy of the models.
STALL_SECONDS = 120  # By default, the run ends when one image takes this long.
COMPILE_SECONDS = 1200  # This replaces it for providers that compile a network on its first use.
MAX_NAMES_IN_NOTE = 5
logger = logging.getLogger(__name__)


@dataclass
class Extraction:
    """What a run of `extract` did."""

    alignments: Path
    fsa: Path | None = None
    images: int = 0  # This counts the images or frames that this run did.
    faces: int = 0  # This counts the faces in them.
    resumed: int = 0  # This counts the images or frames that earlier runs did.
    failed: list[str] = field(default_factory=list)  # Each unreadable file has a sentence here.
    passed_over: list[str] = field(default_factory=list)  # These names in the folder are not its pictures.


def extract(
    source: StrPath,
    output: StrPath,
    *,
    keep: Sequence[StrPath] = (),
    reject: Sequence[StrPath] = (),
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    on_note: Callable[[str], None] = logger.warning,
    **options: Any,
) -> Extraction:
    """Crops the faces of a folder of images, an image or a video into `output`, resuming an earlier run.

    `keep` and `reject` are reference photos, or folders of them. `on_note` is told how much disk space is
    needed, and of each file that is skipped.
    `options` are the fields of `ModelOptions`, `RunOptions` and `ExtractOptions`.
    """
    source, alignments = Path(source), Alignments(Path(output))
    context = Context(limits, optional_path(models))
    model_options, run_options = ModelOptions.take(options), RunOptions.take(options)
    parsed = ExtractOptions.parse(options)
    if not source.is_dir():
        check_input(source, limits.bytes)
    folder, names, others = sources.list_pictures(source)
    fsa_path = alignments.folder / fsa.NAME
    if run_options.fsa:
        _check_fsa(fsa_path)
    runtime = replace(choose_runtime(model_options), threads=1)
    pack = load_pack(model_options.pack, runtime, context.models)
    references = {"keep": _reference_photos(keep, on_note), "reject": _reference_photos(reject, on_note)}
    kept, rejected = (
        [_embed(photo, model_options, parsed.rotate, context) for photo in photos]
        for photos in references.values()
    )
    # A folder is resumed only with the same settings.
    settings = {
        "source": source.resolve().name,
        "source_bytes": None if source.is_dir() else sources.byte_count(source),
        "pack": pack.name,
        "recognizer": Path(model_options.recognizer or "default").name if kept or rejected else None,
        **{kind: sorted(map(_fingerprint, photos)) for kind, photos in references.items()},
        **parsed.model_dump(),
    }
    default_processes = usable_cpus() if runtime.provider == "cpu" else min(usable_cpus(), MAX_GPU_WORKERS)
    processes = run_options.processes or default_processes
    stall_seconds = run_options.stall_seconds or (COMPILE_SECONDS if runtime.compiles else STALL_SECONDS)
    others = [name for name in others if (folder / name).resolve() != alignments.folder.resolve()]
    result = Extraction(alignments.path, passed_over=others)

    with alignments.writing(settings), ExitStack() as stack:
        cropper = Cropper(parsed, model_options, runtime, context, kept, rejected, alignments.geometry)
        extractor = _Extractor(alignments, cropper, stall_seconds, on_progress, on_note, result)
        _note_passed_over(folder, others, on_note)
        if is_video := sources.is_video(source):
            items = extractor.remaining_frames(source, stack)
        else:
            names = extractor.remaining_pictures(folder, names)
            items = (sources.picture_item(folder / name) for name in names)
            processes = min(processes, len(names))
        workers = stack.enter_context(closing(WorkerPool(cropper, [{}] * max(processes, 1), quiet=True)))
        extractor.crop_all(items, workers)
        # An existing file is rewritten even without the option, or it would no longer match the faces.
        if run_options.fsa or (fsa_path.exists() and not fsa.is_foreign(fsa_path)):
            _check_fsa(fsa_path)
            fsa.write_fsa(fsa_path, alignments.records(), source if is_video else folder, limits)
            result.fsa = fsa_path
        elif result.images and fsa_path.exists():
            on_note(f"{fsa_path} was changed by another program, so it is kept, and lacks the new faces.")
    return result


@dataclass
class _Extractor:
    """Feeds pictures or frames to the workers, stores their results and reports progress."""

    alignments: Alignments
    cropper: Cropper
    stall_seconds: float
    on_progress: OnProgress
    on_note: Callable[[str], None]
    result: Extraction
    total: int = 0  # This counts the pictures or frames. It is 0 while unknown.

    def remaining_frames(self, video: Path, stack: ExitStack) -> Iterator[sources.Item]:
        """Returns the frames that are not done. `stack` ends the process that decodes them."""
        check_video(video, self.alignments)
        done = {record["frame"] for record in self.alignments.records()}
        self.result.resumed = len(done)
        read = sources.FrameReader(video, self.cropper.context.limits, self.cropper.options.every, done)
        return self._read_frames(video, stack.enter_context(closing(WorkerPool(read, [{}], quiet=True))))

    def remaining_pictures(self, folder: Path, names: list[str]) -> list[str]:
        """Returns those of `names` that are selected and not done."""
        done = check_pictures(folder, names, self.alignments, self.cropper, self._report)
        if (every := self.cropper.options.every) > 1:
            stored = self.alignments.header.get("selection")
            selection = sources.select_every(every, names, stored or version_1.infer_selection(names, done))
            if selection != stored:
                self.alignments.update({"selection": selection})
            names = [name for name in names if selection[name]]
        remaining = [name for name in names if name not in done]
        self.result.resumed = sum(1 for _ in self.alignments.records())
        self._set_total(self.result.resumed + len(remaining))
        return remaining

    def crop_all(self, items: Iterator[sources.Item], workers: WorkerPool) -> None:
        """Crops each item in a worker, and adds the results to the folder in order."""
        result = self.result
        tasks = (Task(item, self.stall_seconds, "Finding faces", item.record["name"]) for item in items)
        try:
            for crops in workers.map(tasks, self._report):
                if crops.error:
                    result.failed.append(crops.error)
                    self.on_note(f"Skipped. {crops.error}")
                else:
                    self.alignments.add(crops.record, crops.pngs)
                    result.images += 1
                    result.faces += len(crops.pngs)
                self._report()
        except WorkerError as error:
            raise WorkerError(
                f"{error} What was done is kept: run the same command to continue, without that file "
                "if it fails there again."
            ) from None
        if result.failed and not result.images and not result.resumed:
            raise UnreadableFileError(f"No picture could be read. {result.failed[0]}")

    def _read_frames(self, video: Path, reader: WorkerPool) -> Iterator[sources.Item]:
        for reply in reader.map(repeat(Task(None, self.stall_seconds, "Decoding", video.name)), self._report):
            if reply is None:
                return
            item, frames = reply
            self._set_total(math.ceil(round(frames) / self.cropper.options.every))
            yield item

    def _set_total(self, total: int) -> None:
        """Updates the total. The first time that it is known, the user is told the disk space needed."""
        if not self.total and total > self.result.resumed:
            remaining = total - self.result.resumed
            self.on_note(_disk_note(remaining, self.cropper.options, self.alignments.folder))
        self.total = total

    def _report(self) -> None:
        done = self.result.resumed + self.result.images + len(self.result.failed)
        self.on_progress(Progress(Stage.EXTRACTING, done, self.total))


def _check_fsa(path: Path) -> None:
    """Refuses to overwrite a file that another program wrote."""
    if fsa.is_foreign(path):
        raise InputError(f"{path} was written or edited by another program: move it, and run this again.")


def _reference_photos(paths: Sequence[StrPath], on_note: Callable[[str], None]) -> list[Path]:
    """Returns the photos among `paths`, and those in the folders among them."""
    photos: list[Path] = []
    for path in [paths] if isinstance(paths, str | Path) else paths:
        folder, names, others = sources.list_pictures(Path(path))
        _note_passed_over(folder, others, on_note)
        photos += (folder / name for name in names)
    return photos


def _embed(photo: Path, model_options: ModelOptions, rotate: bool, context: Context) -> Floats:
    """Returns the embedding of the largest face in a reference photo."""
    options = AnalyzeOptions.parse({"embeddings": True, "rotate": rotate})
    faces = analyze_image(photo, model_options, options, context).faces
    if not faces or faces[0].embedding is None:
        raise NoFaceError(f"No face was found in the reference photo {photo.name}: use a clearer one.")
    return faces[0].embedding


def _fingerprint(photo: Path) -> str:
    return (file_digest(photo) or "")[:12]


def _note_passed_over(folder: Path, names: list[str], on_note: Callable[[str], None]) -> None:
    if names:
        more = f" and {len(names) - MAX_NAMES_IN_NOTE:,} more" if len(names) > MAX_NAMES_IN_NOTE else ""
        listed = ", ".join(names[:MAX_NAMES_IN_NOTE])
        on_note(f"Passed over in {folder}, as hidden or not a picture: {listed}{more}.")


def _disk_note(items: int, options: ExtractOptions, folder: Path) -> str:
    needed, free = round(items * options.size**2 * PNG_BYTES_PER_PIXEL), shutil.disk_usage(folder).free
    advice = " That will not fit: lower the size, take every Nth, or make room." if needed > free else ""
    return f"{items:,} to do: about {decimal(needed)} at one face each, with {decimal(free)} free.{advice}"
