"""Decides which file each row writes. A batch replaces only what the same manifest wrote."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from pathlib import Path

from talkface.app.batch.item import BatchItem
from talkface.app.batch.journal import Entry, Journal
from talkface.app.batch.manifest import Row, name_key
from talkface.pipelines.errors import InputError

NUMBER = re.compile(r"-\d+$")  # This suffix tells apart rows that have the same default name.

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


def choose_default_outputs(items: list[BatchItem], journal: Journal) -> None:
    """Gives each row that names no output the name that it had before, or else the first that is free."""
    unnamed = [item for item in items if not item.row.names_output]
    named = {item.row.output for item in items if item.row.names_output}
    inputs = {path for item in items for path in item.row.files.values()}
    taken = {name_key(path.resolve()) for path in named | inputs}

    def take(item: BatchItem, output: Path) -> bool:
        if (name := name_key(output.resolve())) in taken:
            return False
        taken.add(name)
        item.write_to(output)
        return True

    earlier = list(_earlier_videos(journal))
    for key_of_item, key_of_entry in _matching_keys(journal):
        matches: dict[Hashable, list[Path]] = defaultdict(list)
        for output, entry in reversed(earlier):
            for default in {output, output.with_stem(NUMBER.sub("", output.stem))}:
                matches[default, key_of_entry(entry)].append(output)
        unnamed = [
            item
            for item in unnamed
            if not any(take(item, output) for output in _drain(matches[item.row.output, key_of_item(item)]))
        ]

    unsourced = [
        output for output, entry in earlier if not entry.sources and name_key(output.resolve()) not in taken
    ]
    placed = {item for item, output in _pair_in_row_order(unnamed, unsourced) if take(item, output)}
    unnamed = [item for item in unnamed if item not in placed]

    free: dict[str, Iterator[int]] = {}
    for item in unnamed:
        default = item.row.output
        numbers = free.setdefault(name_key(default), count(1))
        for output in (_numbered(default, number) for number in numbers):
            if not os.path.lexists(output) and take(item, output):
                break
        if os.path.lexists(default) and name_key(default.resolve()) not in taken:
            log.warning(
                "%s is not row %d's video, so that goes to %s.", default, item.row.number, output.name
            )


def _earlier_videos(journal: Journal) -> Iterator[tuple[Path, Entry]]:
    """Yields the videos that are as they were written, and the deleted ones, whose rows keep their names."""
    for output in journal.outputs():
        if entry := journal.intact(output) if os.path.lexists(output) else journal.latest(output):
            yield output, entry


def _matching_keys(
    journal: Journal,
) -> Iterable[tuple[Callable[[BatchItem], Hashable], Callable[[Entry], Hashable]]]:
    """Returns pairs of key functions whose results are equal if a video is a row's, the surest first."""

    def files_of(item: BatchItem) -> Hashable:
        return journal.manifest, journal.sources(item.row)

    def files_in(entry: Entry) -> Hashable:
        return entry.manifest, entry.sources

    return (
        (lambda item: (files_of(item), item.fingerprint), lambda entry: (files_in(entry), entry.fingerprint)),
        (files_of, files_in),  # The files are the same, but their content or the options have changed.
        (lambda item: item.fingerprint, lambda entry: entry.fingerprint),  # The files have moved.
    )


def _pair_in_row_order(items: list[BatchItem], outputs: list[Path]) -> Iterator[tuple[BatchItem, Path]]:
    """Pairs rows with videos whose sources are unknown, and which were numbered in the order of the rows.

    The order tells whose a video is only while a default name has as many rows as it has videos.
    """
    rows: dict[Path, list[BatchItem]] = defaultdict(list)
    videos: dict[Path, list[Path]] = defaultdict(list)
    for item in items:
        rows[item.row.output].append(item)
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
