"""Makes a row for each feature and size, with each time also given as a multiple of its baseline."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.everything import baseline
from benchmarks.everything.feature import Feature
from benchmarks.everything.features import FEATURES
from benchmarks.everything.inputs import SMALL, TEN_TIMES, WARM_UP, Inputs, Size
from benchmarks.everything.interfaces import (
    Clock,
    Outcome,
    Timing,
    attempt,
    by_command,
    by_http,
    own_cpu_seconds,
    warm_process,
)
from benchmarks.server import Service, serving

HEADING = """\
| Feature | Input | Baseline | Command line, cold | Python, warm | HTTP, warm |
|---|---|---|---|---|---|"""


class StepTime(NamedTuple):
    seconds: float
    loading_seconds: float  # Only a cold process spends this.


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
        self._step = cache(self._time_step)
        self._server = cache(self._serve)
        self._start_seconds = min(_seconds(clock, baseline.start_python) for _ in range(3))

    def rows(self, title: str) -> Iterator[str]:
        feature = FEATURES[title]
        in_python = self._time_python(title) if feature.python else {}
        if feature.http:
            attempt(by_http, feature, self._server(feature.engine), self._inputs(WARM_UP), self._clock)
        for size in self._sizes(title):
            inputs, command, http = self._inputs(size), None, None
            everywhere = size not in feature.python_only
            if feature.command and everywhere:
                command = attempt(by_command, feature, inputs, self._clock)
            if feature.http and everywhere:
                fresh_inputs = inputs.with_new_photo()
                http = attempt(by_http, feature, self._server(feature.engine), fresh_inputs, self._clock)
            warm, cold = self._baseline(feature, size)
            cells = _cell(command, cold), _cell(in_python.get(size), warm), _cell(http, warm)
            steps = " + ".join((*feature.per_row, *feature.baseline)) if size is feature.sizes[0] else ""
            described = f"{warm:.3g} s{steps and ': '}{steps}" if warm else "none"
            yield f"| {title} | {size.name} | {described} | {' | '.join(cells)} |"

    def _sizes(self, title: str) -> list[Size]:
        return [size for size in FEATURES[title].sizes if size in self._wanted_sizes]

    def _baseline(self, feature: Feature, size: Size) -> tuple[float, float]:
        """Returns the seconds for a warm process and for a cold one, or zeros if there is no baseline."""
        if not feature.baseline:
            return 0, 0
        clock = self._clock_for(feature)
        once = [self._step(name, size, clock) for name in feature.baseline]
        each_row = [self._step(name, SMALL if size is TEN_TIMES else size, clock) for name in feature.per_row]
        rows = baseline.batch_rows(self._inputs(size))
        warm = sum(step.seconds for step in once) + rows * sum(step.seconds for step in each_row)
        return warm, warm + self._start_seconds + sum(step.loading_seconds for step in {*once, *each_row})

    def _clock_for(self, feature: Feature) -> Clock:
        return own_cpu_seconds if feature.paced else self._clock

    def _time_python(self, title: str) -> dict[Size, Outcome]:
        with warm_process(title, self._clock_for(FEATURES[title])) as by_python:
            return {size: attempt(by_python, self._inputs(size)) for size in (WARM_UP, *self._sizes(title))}

    def _time_step(self, name: str, size: Size, clock: Clock) -> StepTime:
        step = baseline.STEPS[name](self._inputs(size))
        loading_seconds = _seconds(clock, next, step)
        return StepTime(_seconds(clock, next, step, None), loading_seconds)

    def _serve(self, engine: str) -> Service:
        return self._stack.enter_context(serving(self._folder, engine=engine))


def _seconds(clock: Clock, call: Callable[..., object], *arguments: object) -> float:
    began = clock()
    call(*arguments)
    return clock() - began


def _cell(outcome: Outcome | None, baseline_seconds: float) -> str:
    if isinstance(outcome, Timing):
        added = "" if outcome.added_mb is None else f" (+{outcome.added_mb:.0f})"
        ratio = f" {outcome.seconds / baseline_seconds:.1f}x," if baseline_seconds else ""
        return f"{outcome.seconds:.2f} s,{ratio} {outcome.peak_mb:.0f} MB{added}"
    return f"**failed**: {' '.join(outcome.cause.replace('|', '/').split())}" if outcome else ""
