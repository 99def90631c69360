"""Images or a video in; aligned faces, masks and alignments out."""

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

from talkface.pipelines.analysis import analyze
from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import InputError, NoFaceError, UnreadableFileError, WorkerError
from talkface.pipelines.extract import fsa
from talkface.pipelines.extract.alignments import Alignments
from talkface.pipelines.extract.cropping import Cropper
from talkface.pipelines.extract.resume import check_pictures, check_video
from talkface.pipelines.extract.sources import (
    FrameReader,
    Item,
    byte_count,
    is_video,
    list_pictures,
    picture_item,
    select_every,
)
from talkface.pipelines.faces.models.loading import choose_runtime, load_pack
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.faces import ExtractOptions, ModelOptions, RunOptions
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import check_input, optional_path
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool

PNG_BYTES_PER_PIXEL = 1.5  # of a photograph
GPU_WORKERS = 4  # each holds its own copy of the models
NAMES_IN_A_NOTE = 5
logger = logging.getLogger(__name__)


@dataclass
class Extraction:
    alignments: Path
    fsa: Path | None = None
    images: int = 0  # or frames, done by this run
    faces: int = 0  # in those
    resumed: int = 0  # done by earlier runs
    failed: list[str] = field(default_factory=list)  # a sentence for each file that could not be read
    passed_over: list[str] = field(default_factory=list)  # names in the folder that are not its pictures


def extract(
    source: Path | str,
    output: Path | str,
    *,
    keep: Sequence[Path | str] = (),
    reject: Sequence[Path | str] = (),
    models: Path | str | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    on_note: Callable[[str], None] = logger.warning,
    **options: Any,
) -> Extraction:
    """Cuts the faces of a folder of images, an image or a video into `output`, continuing an earlier run.

    `keep` and `reject` are reference photos, or folders of them. `on_note` hears of the disk that is needed
    and of each file that is skipped.
    `options` are the fields of `ModelOptions`, `RunOptions` and `ExtractOptions`.
    """
    source, store, models = Path(source), Alignments(Path(output)), optional_path(models)
    chosen, run = ModelOptions.take(options), RunOptions.take(options)
    wanted = ExtractOptions.parse(options)
    if not source.is_dir():
        check_input(source, limits.bytes)
    folder, names, others = list_pictures(source)
    fsa_path = store.folder / fsa.NAME
    if run.fsa:
        _check_fsa(fsa_path)
    runtime = replace(choose_runtime(chosen), threads=1)
    pack = load_pack(chosen.pack, runtime, models)
    references = {"keep": _photos(keep, on_note), "reject": _photos(reject, on_note)}
    analysis = chosen.model_dump() | {"rotate": wanted.rotate, "models": models, "limits": limits}
    kept, rejected = ([_embed(photo, analysis) for photo in photos] for photos in references.values())
    settings = {
        "source": source.resolve().name,
        "source_bytes": None if source.is_dir() else byte_count(source),
        "pack": pack.name,
        "recognizer": Path(chosen.recognizer or "default").name if kept or rejected else None,
        **{kind: sorted(map(_fingerprint, photos)) for kind, photos in references.items()},
        **wanted.model_dump(),
    }
    processes = run.processes or (
        usable_cpus() if runtime.provider == "cpu" else min(usable_cpus(), GPU_WORKERS)
    )
    stall_seconds = run.stall_seconds or (1200 if runtime.compiles else 120)
    others = [name for name in others if (folder / name).resolve() != store.folder.resolve()]

    with store.writing(settings), ExitStack() as stack:
        cutter = Cropper(wanted, chosen, runtime, models, limits, kept, rejected, store.framing)
        job = _Job(
            store, cutter, stall_seconds, on_progress, on_note, Extraction(store.path, passed_over=others)
        )
        _note_passed_over(folder, others, on_note)
        if from_video := is_video(source):
            items = job.frames(source, stack)
        else:
            names = job.remaining_pictures(folder, names)
            items, processes = (picture_item(folder / name) for name in names), min(processes, len(names))
        job.cut(items, stack.enter_context(closing(WorkerPool(cutter, [{}] * max(processes, 1), quiet=True))))
        # Without the option too, if one is there: it would no longer match the faces.
        if run.fsa or (fsa_path.exists() and not fsa.is_foreign(fsa_path)):
            _check_fsa(fsa_path)
            fsa.write_fsa(fsa_path, store.records(), source if from_video else folder, limits)
            job.result.fsa = fsa_path
        elif job.result.images and fsa_path.exists():
            on_note(f"{fsa_path} was changed by another program, so it is kept, and lacks the new faces.")
    return job.result


@dataclass
class _Job:
    """One run into a folder that it holds."""

    store: Alignments
    cutter: Cropper
    stall_seconds: float
    on_progress: OnProgress
    on_note: Callable[[str], None]
    result: Extraction
    total: int = 0  # pictures or frames; 0 while unknown

    def frames(self, video: Path, stack: ExitStack) -> Iterator[Item]:
        check_video(video, self.store)
        done = {record["frame"] for record in self.store.records()}
        self.result.resumed = len(done)
        read = FrameReader(video, self.cutter.limits, self.cutter.options.every, done)
        return self._read_frames(video, stack.enter_context(closing(WorkerPool(read, [{}], quiet=True))))

    def remaining_pictures(self, folder: Path, names: list[str]) -> list[str]:
        done = check_pictures(folder, names, self.store, self.cutter, self._report)
        if (every := self.cutter.options.every) > 1:
            last = max(done, default="")  # version 1 kept no selection, but worked in order
            earlier = self.store.header.get("selection") or {n: n in done for n in names if n <= last}
            selection = select_every(every, names, earlier)
            if selection != self.store.header.get("selection"):
                self.store.update({"selection": selection})
            names = [name for name in names if selection[name]]
        remaining = [name for name in names if name not in done]
        self.result.resumed = sum(1 for _ in self.store.records())
        self._learn_total(self.result.resumed + len(remaining))
        return remaining

    def cut(self, items: Iterator[Item], workers: WorkerPool) -> None:
        result = self.result
        tasks = (Task(item, self.stall_seconds, "Finding faces", item.record["name"]) for item in items)
        try:
            for cut in workers.map(tasks, self._report):
                if cut.error:
                    result.failed.append(cut.error)
                    self.on_note(f"Skipped. {cut.error}")
                else:
                    self.store.add(cut.record, cut.pngs)
                    result.images, result.faces = result.images + 1, result.faces + len(cut.pngs)
                self._report()
        except WorkerError as error:
            raise WorkerError(
                f"{error} What was done is kept: run the same command to continue, without that file "
                "if it fails there again."
            ) from None
        if result.failed and not result.images and not result.resumed:
            raise UnreadableFileError(f"No picture could be read. {result.failed[0]}")

    def _read_frames(self, video: Path, reader: WorkerPool) -> Iterator[Item]:
        for reply in reader.map(repeat(Task(None, self.stall_seconds, "Decoding", video.name)), self._report):
            if reply is None:
                return
            item, frames = reply
            self._learn_total(math.ceil(round(frames) / self.cutter.options.every))
            yield item

    def _learn_total(self, total: int) -> None:
        if not self.total and total > self.result.resumed:
            self.on_note(_disk_note(total - self.result.resumed, self.cutter.options, self.store.folder))
        self.total = total

    def _report(self) -> None:
        done = self.result.resumed + self.result.images + len(self.result.failed)
        self.on_progress(Progress(Stage.EXTRACTING, done, self.total))


def _check_fsa(path: Path) -> None:
    if fsa.is_foreign(path):
        raise InputError(f"{path} was written or edited by another program: move it, and run this again.")


def _photos(paths: Sequence[Path | str], on_note: Callable[[str], None]) -> list[Path]:
    photos: list[Path] = []
    for path in [paths] if isinstance(paths, str | Path) else paths:
        folder, names, others = list_pictures(Path(path))
        _note_passed_over(folder, others, on_note)
        photos += (folder / name for name in names)
    return photos


def _embed(photo: Path, arguments: dict[str, Any]) -> Floats:
    faces = analyze(photo, embeddings=True, **arguments).faces
    if not faces or faces[0].embedding is None:
        raise NoFaceError(f"No face was found in the reference photo {photo.name}: use a clearer one.")
    return faces[0].embedding


def _fingerprint(photo: Path) -> str:
    return (file_digest(photo) or "")[:12]


def _note_passed_over(folder: Path, names: list[str], on_note: Callable[[str], None]) -> None:
    if names:
        more = f" and {len(names) - NAMES_IN_A_NOTE:,} more" if len(names) > NAMES_IN_A_NOTE else ""
        listed = ", ".join(names[:NAMES_IN_A_NOTE])
        on_note(f"Passed over in {folder}, as hidden or not a picture: {listed}{more}.")


def _disk_note(items: int, options: ExtractOptions, folder: Path) -> str:
    needed, free = round(items * options.size**2 * PNG_BYTES_PER_PIXEL), shutil.disk_usage(folder).free
    advice = " That will not fit: lower the size, take every Nth, or make room." if needed > free else ""
    return f"{items:,} to do: about {decimal(needed)} at one face each, with {decimal(free)} free.{advice}"
