"""A row for each feature and size, with each time also as a multiple of what the work needs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.everything import needs
from benchmarks.everything.features import FEATURES
from benchmarks.everything.inputs import ROWS, SMALL, TEN_TIMES, WARM_UP, Inputs, Size
from benchmarks.everything.interfaces import (
    Clock,
    Failure,
    Outcome,
    Timing,
    attempt,
    by_command,
    by_http,
    warm_process,
)
from benchmarks.server import Service, serving

HEADING = """\
| Feature | Input | Needs | Command line, cold | Python, warm | HTTP, warm |
|---|---|---|---|---|---|"""


class Need(NamedTuple):
    seconds: float
    loading_seconds: float = 0  # which only a cold process needs


class Table:
    """Measures each thing once, when a row first asks for it."""

    def __init__(
        self,
        sizes: list[Size],
        inputs: Callable[[Size], Inputs],
        folder: Path,
        clock: Clock,
        stack: ExitStack,
    ) -> None:
        self._wanted_sizes = sizes
        self._inputs, self._folder, self._clock, self._stack = cache(inputs), folder, clock, stack
        self._in_python, self._step = cache(self._time_python), cache(self._time_step)
        self._server = cache(self._serve)
        self._start_seconds = min(self._seconds(needs.start_python) for _ in range(3))

    def rows(self, title: str) -> Iterator[str]:
        feature = FEATURES[title]
        in_python = self._in_python(title) if feature.python else {}
        if feature.http:
            attempt(by_http, feature, self._server(feature.engine), self._inputs(WARM_UP), self._clock)
        for size in self._sizes(title):
            inputs, command, http = self._inputs(size), None, None
            everywhere = size not in feature.python_only
            if feature.command and everywhere:
                command = attempt(by_command, feature, inputs, self._clock)
            if feature.http and everywhere:
                unseen = inputs.with_new_photo()
                http = attempt(by_http, feature, self._server(feature.engine), unseen, self._clock)
            parts = [self._need(part, title, size) for part in feature.needs]
            warm = sum(part.seconds for part in parts)
            cold = warm + self._start_seconds + sum(part.loading_seconds for part in parts)
            cells = _cell(command, cold), _cell(in_python.get(size), warm), _cell(http, warm)
            named = f": {' + '.join(feature.needs)}" if size is feature.sizes[0] else ""
            yield f"| {title} | {size.name} | {warm:.3g} s{named} | {' | '.join(cells)} |"

    def _sizes(self, title: str) -> list[Size]:
        return [size for size in FEATURES[title].sizes if size in self._wanted_sizes]

    def _need(self, part: str, title: str, size: Size) -> Need:
        """Not a number, if it rests on something that failed."""
        if part in needs.STEPS:
            return self._step(part, size)
        if part == "rows":
            one = self._need("animate", title, SMALL if size is TEN_TIMES else size)
            return Need(ROWS * size.times * one.seconds)
        timing = self._in_python(title if part == "x264" else part)[size]
        if isinstance(timing, Failure):
            return Need(float("nan"))
        if part == "x264":
            return Need(self._seconds(needs.x264, timing.output))
        loading = sum(
            self._step(name, size).loading_seconds for name in {*FEATURES[part].needs} & {*needs.STEPS}
        )
        return Need(timing.cpu_seconds if FEATURES[title].paced else timing.seconds, loading)

    def _time_python(self, title: str) -> dict[Size, Outcome]:
        with warm_process(title, self._clock) as by_python:
            return {size: attempt(by_python, self._inputs(size)) for size in (WARM_UP, *self._sizes(title))}

    def _time_step(self, name: str, size: Size) -> Need:
        step = needs.STEPS[name](self._inputs(size))
        loading = self._seconds(next, step)
        return Need(self._seconds(next, step, None), loading)

    def _serve(self, engine: str) -> Service:
        return self._stack.enter_context(serving(self._folder, engine=engine))

    def _seconds(self, call: Callable[..., object], *arguments: object) -> float:
        began = self._clock()
        call(*arguments)
        return self._clock() - began


def _cell(outcome: Outcome | None, needed_seconds: float) -> str:
    if isinstance(outcome, Timing):
        added = "" if outcome.added_mb is None else f" (+{outcome.added_mb:.0f})"
        ratio = outcome.seconds / max(needed_seconds, 1e-6)
        return f"{outcome.seconds:.2f} s, {ratio:.1f}x, {outcome.peak_mb:.0f} MB{added}"
    return f"**failed**: {' '.join(outcome.cause.replace('|', '/').split())}" if outcome else ""
