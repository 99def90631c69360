"""Keeps the slow steps of a translated dub, so that a dub from its corrected subtitles redoes few of them.

These are the first pass, the speakers' mouths, the sound without its voices, and each spoken sentence.
The cache only saves time, so an entry that cannot be read or written is simply made again.
"""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OutputError
from talkface.pipelines.runtime.checkpoints import KEEP_SECONDS, digest_of
from talkface.pipelines.runtime.files import atomic_write
from talkface.pipelines.runtime.paths import cache_root
from talkface.pipelines.speech.tts.voice import Utterance, Voice

T = TypeVar("T")

VERSION = 1  # This must change whenever the content of an entry does.
MAX_BYTES = 2 * 2**30  # Earlier videos keep this much in all. Ten minutes of video take about 300 MB.


@dataclass(frozen=True)
class DubCache:
    """The entries of one video. Each is found by its `inputs`, which are everything else that decides it."""

    folder: Path | None = None  # Without a folder, nothing is kept.

    @classmethod
    def of(cls, video: Path, may_create: bool) -> "DubCache":
        """Returns the cache of a file as it is now, and writes nothing yet.

        Without `may_create`, it keeps nothing unless an earlier dub has made its folder.
        """
        folder = cache_root() / "dubs" / digest_of(VERSION, _file_versions(video))
        return cls(folder if may_create or folder.is_dir() else None)

    def versions_of(self, models: Path | None) -> str:
        """Returns an input that changes when the user replaces any file in a folder of their own models."""
        return digest_of(_file_versions(models)) if self.folder and models else ""

    def has(self, inputs: object) -> bool:
        return self.folder is not None and (self.folder / digest_of(inputs)).is_file()

    def load(self, inputs: object, read: Callable[[Path], T]) -> T | None:
        if self.folder:
            with suppress(OSError, EOFError, BadZipFile, ValueError, InputError):
                return read(self.folder / digest_of(inputs))
        return None

    def save(self, inputs: object, write: Callable[[Path], None]) -> None:
        if self.folder:
            with suppress(OSError, OutputError):
                if not self.folder.is_dir():
                    self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    _evict(self.folder.parent)
                with atomic_write(self.folder / digest_of(inputs)) as draft:
                    write(draft)

    def load_arrays(self, inputs: object) -> dict[str, np.ndarray] | None:
        def read(path: Path) -> dict[str, np.ndarray]:
            with path.open("rb") as file:
                return dict(np.lib.npyio.NpzFile(file))

        return self.load(inputs, read)

    def save_arrays(self, inputs: object, make: Callable[[], Mapping[str, np.ndarray]]) -> None:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                np.savez(file, allow_pickle=False, **make())

        self.save(inputs, write)


@dataclass(frozen=True)
class CachedVoice:
    """A `Voice` that has another say only the sentences that it has not said before."""

    voice: Voice
    cache: DubCache
    settings: tuple[object, ...]  # These are what decides the voice's sound, apart from its name.

    @property
    def name(self) -> str:
        return self.voice.name

    @property
    def language(self) -> str:
        return self.voice.language

    def speak(self, words: Sequence[str], context: Context) -> Utterance:
        return next(self.speak_all([words], context))

    def speak_all(self, sentences: Sequence[Sequence[str]], context: Context) -> Iterator[Utterance]:
        keys = [("speech", self.name, self.settings, tuple(words)) for words in sentences]
        is_new = [not self.cache.has(key) for key in keys]
        spoken = self.voice.speak_all([words for words, new in zip(sentences, is_new) if new], context)
        for words, key, new in zip(sentences, keys, is_new):
            if not new and (saved := self.cache.load_arrays(key)):
                word_times = [(start, end) for start, end in saved["word_times"].tolist()]
                yield Utterance(saved["samples"], int(saved["sample_rate"]), word_times)
            else:
                utterance = next(spoken) if new else self.voice.speak(words, context)
                self.cache.save_arrays(key, utterance._asdict)
                yield utterance


def _file_versions(path: Path) -> list[tuple[Path, int, int, int]]:
    """Identifies a file, or each file in a folder, by values that change when it is written or replaced."""
    versions = []
    for each in sorted([path, *path.rglob("*")]):
        with suppress(OSError):  # Whoever needs the file will report why it cannot be read.
            if S_ISREG((status := each.stat()).st_mode):
                versions.append((each.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return versions


def _evict(root: Path) -> None:
    """Deletes the folders that are too old, and then the oldest of those that take too much room."""
    total_bytes = 0
    for modified, folder in sorted(((each.stat().st_mtime, each) for each in root.iterdir()), reverse=True):
        with suppress(OSError):  # Another process may be changing it.
            total_bytes += sum(path.stat().st_size for path in folder.iterdir())
            if total_bytes > MAX_BYTES or time.time() - modified > KEEP_SECONDS:
                shutil.rmtree(folder)
