"""Which file each row writes. A batch replaces only what the same manifest wrote."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from pathlib import Path

from talkface.app.batch.job import RowTask
from talkface.app.batch.journal import Entry, Journal
from talkface.app.batch.manifest import Row, same_name
from talkface.pipelines.errors import InputError

NUMBER = re.compile(r"-\d+$")  # that tells apart default names of one stem

log = logging.getLogger(__name__)


def check_replaceable(row: Row, journal: Journal, overwrite_captions: bool) -> None:
    """Refuses a row whose video or captions would replace someone's own work."""
    captions = None if overwrite_captions else row.captions
    if captions and os.path.lexists(captions) and not journal.wrote_captions(row.output, captions):
        raise InputError(f"{captions} has been edited, or is not a batch's: move it, or give --overwrite.")
    if not os.path.lexists(row.output):
        return
    entry = journal.intact(row.output)
    if entry is None and journal.latest(row.output):
        raise InputError(f"{row.output} has been changed since a batch made it: move or delete it.")
    if entry is None:
        raise InputError(f"{row.output} is not a batch's video: move it, or choose another output.")
    if entry.manifest != journal.manifest and not journal.is_unowned(entry):
        raise InputError(
            f"{row.output} was made from {Path(entry.manifest or '').name}, another manifest: "
            "move it, or choose another output."
        )


def choose_default_outputs(jobs: list[RowTask], journal: Journal) -> None:
    """Gives each row that names no output the name that it had before, or else the first that is free."""
    unnamed = [job for job in jobs if not job.row.names_output]
    named = {job.row.output for job in jobs if job.row.names_output}
    inputs = {path for job in jobs for path in job.row.inputs.values()}
    taken = {same_name(path.resolve()) for path in named | inputs}

    def take(job: RowTask, output: Path) -> bool:
        if (name := same_name(output.resolve())) in taken:
            return False
        taken.add(name)
        job.write_to(output)
        return True

    earlier = list(_earlier_videos(journal))
    for of_job, of_entry in _likenesses(journal):
        alike: dict[Hashable, list[Path]] = defaultdict(list)
        for output, entry in reversed(earlier):
            for default in {output, output.with_stem(NUMBER.sub("", output.stem))}:
                alike[default, of_entry(entry)].append(output)
        unnamed = [
            job
            for job in unnamed
            if not any(take(job, output) for output in _drain(alike[job.row.output, of_job(job)]))
        ]

    unsourced = [
        output for output, entry in earlier if not entry.sources and same_name(output.resolve()) not in taken
    ]
    placed = {job for job, output in _pair_in_row_order(unnamed, unsourced) if take(job, output)}
    unnamed = [job for job in unnamed if job not in placed]

    free: dict[str, Iterator[int]] = {}
    for job in unnamed:
        default = job.row.output
        numbers = free.setdefault(same_name(default), count(1))
        for output in (_numbered(default, number) for number in numbers):
            if not os.path.lexists(output) and take(job, output):
                break
        if os.path.lexists(default) and same_name(default.resolve()) not in taken:
            log.warning("%s is not row %d's video, so that goes to %s.", default, job.row.number, output.name)


def _earlier_videos(journal: Journal) -> Iterator[tuple[Path, Entry]]:
    """Those that are as they were written, and those that have been deleted, which keep their names."""
    for output in journal.outputs():
        if entry := journal.intact(output) if os.path.lexists(output) else journal.latest(output):
            yield output, entry


def _likenesses(
    journal: Journal,
) -> Iterable[tuple[Callable[[RowTask], Hashable], Callable[[Entry], Hashable]]]:
    """Pairs of keys that are equal if a video is a row's, the surest first."""

    def files_of(job: RowTask) -> Hashable:
        return journal.manifest, journal.sources(job.row)

    def files_in(entry: Entry) -> Hashable:
        return entry.manifest, entry.sources

    return (
        (lambda job: (files_of(job), job.recipe), lambda entry: (files_in(entry), entry.recipe)),
        (files_of, files_in),  # with other content or options
        (lambda job: job.recipe, lambda entry: entry.recipe),  # the files or the manifest have moved
    )


def _pair_in_row_order(jobs: list[RowTask], outputs: list[Path]) -> Iterator[tuple[RowTask, Path]]:
    """Pairs rows with videos whose sources are unknown, and which were numbered in the order of the rows.

    The order tells whose a video is only while a default name has as many rows as it has videos.
    """
    rows: dict[Path, list[RowTask]] = defaultdict(list)
    videos: dict[Path, list[Path]] = defaultdict(list)
    for job in jobs:
        rows[job.row.output].append(job)
    for output in sorted(outputs, key=lambda path: (len(path.name), path.name)):
        videos[output if output in rows else output.with_stem(NUMBER.sub("", output.stem))].append(output)
    for default, group in rows.items():
        if len(group) == len(videos[default]):
            yield from zip(group, videos[default])


def _drain(outputs: list[Path]) -> Iterator[Path]:
    while outputs:
        yield outputs.pop()


def _numbered(default: Path, number: int) -> Path:
    return default if number == 1 else default.with_stem(f"{default.stem}-{number}")
