"""Finds and validates T5 and Opus-MT (Marian) models, on the hub or in a folder, and runs them in a child."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, ModelError
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.models import REGISTRY, download, find_cached, locate
from talkface.pipelines.runtime.processes.settings import ctranslate2_environment
from talkface.pipelines.runtime.processes.workers import OnWait, Task, WorkerProcess
from talkface.pipelines.speech.translation.inference import TranslationRequest, is_marian, translate_texts
from talkface.pipelines.speech.translation.table import LANGUAGE_NAMES, PAIRS, Pair
from talkface.pipelines.speech.translation.translator import Batch, Session

STALL_SECONDS = 900  # It is long because the first use converts the model.
T5_TARGETS = ("de", "fr", "ro")  # Asked for any other language, T5 writes German.
WEIGHT_FILES = ("model.bin", "model.safetensors", "pytorch_model.bin")
OPUS_REVISION = "main"
OPUS_FILES = (
    "config.json",
    "tokenizer_config.json",
    "vocab.json",
    "source.spm",
    "target.spm",
    "pytorch_model.bin",
)


class TranslatorError(InputError, ModelError):
    """The translation that was asked for cannot be made on this machine, though another may work."""

    code = "translator_unavailable"


@dataclass(frozen=True)
class TranslationModel:
    location: Pair | Path
    prefix: str  # This goes before each text, and tells the model which language to write.

    def fetch(self, context: Context) -> Path:
        """Returns the model's folder, after downloading it if need be."""
        if isinstance(pair := self.location, Path):
            return pair
        context.report(Stage.STARTING)
        try:
            return (
                locate(pair.model, context.models) if pair.model else _opus_folder(pair.repo, context.models)
            )
        except ModelError as cause:
            name = pair.model or pair.repo
            error = TranslatorError(
                f"The translation model {name} is not installed and could not be fetched."
            )
            error.add_note(
                f"{cause} Or give --translator, with a model's folder or a chat service's address."
            )
            raise error from cause

    @contextmanager
    def open(self, context: Context) -> Iterator[Session]:
        folder = self.fetch(context).absolute()
        # Reading a whole model takes a second, so the registry's checksums serve where it has them.
        listed = self.location.model if isinstance(self.location, Pair) else None
        digest = _digest(REGISTRY[listed].files.values() if listed else map(file_digest, folder.iterdir()))
        with ExitStack() as cleanup:

            @cache
            def worker() -> WorkerProcess:
                """Starts the process when it is first needed, which may be never for work that resumes."""
                process = WorkerProcess(translate_texts, ctranslate2_environment(), quiet=True)
                return cleanup.enter_context(closing(process))

            def translate(batch: Batch, on_wait: OnWait) -> list[str]:
                request = TranslationRequest(folder, digest, self.prefix, batch.lines)
                return worker().run(Task(request, STALL_SECONDS, "The translation"), on_wait)

            yield Session(f"{digest} {self.prefix}", translate)


def table_model(source: str, target: str) -> TranslationModel:
    pair = PAIRS[source, target]
    return TranslationModel(pair, _t5_prefix(target) if pair.model else pair.label)


def folder_model(folder: Path, target: str) -> tuple[TranslationModel, str | None]:
    """Validates a CTranslate2 or Transformers folder. Returns its model, and the language that it reads."""
    if not folder.is_dir():
        raise _unusable(folder, "it is not a folder, nor an address that starts with http:// or https://")
    if not any((folder / name).is_file() for name in WEIGHT_FILES):
        raise _unusable(folder, f"it has none of {', '.join(WEIGHT_FILES)}")
    if is_marian(folder):
        settings = _read_json(folder / "tokenizer_config.json")
        # A model for a group of languages names the group, with a longer code.
        source, written = (
            code if isinstance(code := settings.get(key), str) and len(code) == 2 else None
            for key in ("source_lang", "target_lang")
        )
        if written not in (None, target):
            raise _unusable(folder, f"it translates into {written}, not {target}", f"translate into {target}")
        return TranslationModel(folder, _marian_label(folder, target)), source
    if "<extra_id_0>" not in str(_read_json(folder / "tokenizer.json").get("added_tokens")):
        raise _unusable(folder, "it has neither Opus-MT's source.spm and target.spm nor T5's tokenizer.json")
    if target not in T5_TARGETS:
        raise _unusable(
            folder, f"T5 translates only into {', '.join(T5_TARGETS)}", f"translate into {target}"
        )
    return TranslationModel(folder, _t5_prefix(target)), "en"


def _t5_prefix(target: str) -> str:
    return f"translate English to {LANGUAGE_NAMES[target]}:"


def _marian_label(folder: Path, target: str) -> str:
    """Returns the word that chooses `target` in a model that writes several languages, or else nothing."""
    vocabulary = [word for path in folder.glob("*vocab*.json") for word in _read_json(path)]
    labels = {word for word in vocabulary if word.startswith(">>") and word.endswith("<<")}
    if not labels:
        return ""
    known = [f">>{target}<<", *(pair.label for (_, written), pair in PAIRS.items() if written == target)]
    if not (label := next((label for label in known if label in labels), None)):
        cause = f"it writes several languages, and has no label >>{target}<<"
        raise _unusable(folder, cause, f"translate into {target}")
    return label


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError):
        raise _unusable(path.parent, f"its {path.name} cannot be read as JSON") from None


def _unusable(folder: Path, cause: str, action: str = "be used") -> TranslatorError:
    """Makes an error with the folder in a note, which a server's callers do not see."""
    error = TranslatorError(f"The translator cannot {action}: {cause}.")
    error.add_note(f"It was given as {folder}.")
    return error


def _opus_folder(repo: str, models: Path | None) -> Path:
    name = repo.partition("/")[2]
    if models and (models / name).is_dir():
        return models / name
    advice = f"Check the connection, or put {', '.join(OPUS_FILES)} in DIR/{name} and pass --models DIR."
    paths = [
        find_cached(repo, OPUS_REVISION, file) or download(repo, OPUS_REVISION, file, advice)
        for file in OPUS_FILES
    ]
    return paths[0].parent


def _digest(checksums: Iterable[str | None]) -> str:
    """Identifies a model by its files' content, so that one that has been replaced is converted again."""
    return hashlib.sha256("".join(sorted(filter(None, checksums))).encode()).hexdigest()[:16]
