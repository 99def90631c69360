"""Defines what a translator is, and passes lines through one a batch at a time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from talkface.pipelines.context import Context
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.checkpoints import resume_or_run
from talkface.pipelines.runtime.processes.workers import OnWait
from talkface.pipelines.speech.lines import Line

BATCH_LINES = 12  # So many lines are translated together, and a crash loses no more.
CONTEXT_LINES = 3  # A batch comes with so many of the lines on each side of it.


class Batch(NamedTuple):
    lines: Sequence[Line]
    before: Sequence[tuple[str, str]]  # These are the texts of the preceding lines, with their translations.
    after: Sequence[str]


class Session(NamedTuple):
    """A translator that is ready for work."""

    identity: str  # This differs between any two translators that may give different results.
    translate: Callable[[Batch, OnWait], list[str]]  # It returns one text for each of the batch's lines.


class Step(Protocol):
    """A model or service that translates from one language into another."""

    def fetch(self, context: Context) -> object:
        """Downloads whatever it needs."""

    def open(self, context: Context) -> AbstractContextManager[Session]: ...


@dataclass(frozen=True)
class Translator:
    """A translation that has been validated. Nothing has been loaded or downloaded yet."""

    source: str | None  # This is the language that its lines must be in, or None if any will do.
    target: str
    steps: Sequence[Step]  # There are two to go through English, and none if the languages are the same.

    def fetch(self, context: Context) -> None:
        """Downloads its models. Call this before slow work, which a missing model would waste."""
        for step in self.steps:
            step.fetch(context)


def translate_lines(
    lines: Sequence[Line], translator: Translator, context: Context, checkpoints: Path | None = None
) -> list[Line]:
    """Returns the lines in the target language, with the same times and speakers. Each should be a sentence.

    Each finished batch is saved in the folder `checkpoints`, if there is one, and is not translated again.
    """
    for step in translator.steps:
        # A line with no letters, such as a countdown, would only tempt a model to invent some.
        worded = [index for index, line in enumerate(lines) if any(map(str.isalpha, line.text))]
        plain = [replace(lines[index], text=_one_row(lines[index].text), words=()) for index in worded]
        texts = dict(zip(worded, _translate_texts(plain, step, context, checkpoints), strict=True))
        lines = [
            replace(line, text=texts.get(index, line.text), words=()) for index, line in enumerate(lines)
        ]
    return list(lines)


def _translate_texts(lines: list[Line], step: Step, context: Context, checkpoints: Path | None) -> list[str]:
    texts: list[str] = []
    with step.open(context) as session:
        for start in range(0, len(lines), BATCH_LINES):
            stop, earlier = start + BATCH_LINES, range(max(start - CONTEXT_LINES, 0), start)
            batch = Batch(
                lines[start:stop],
                before=[(lines[index].text, texts[index]) for index in earlier],
                after=[line.text for line in lines[stop : stop + CONTEXT_LINES]],
            )
            report = partial(context.report, Stage.TRANSLATING, start, len(lines))
            report()
            translate = partial(session.translate, batch, report)
            texts += map(
                _one_row, resume_or_run(checkpoints, (session.identity, batch), list[str], translate)
            )
    return texts


def _one_row(text: str) -> str:
    return " ".join(text.split())
