"""The settings that every stage of a job shares."""

from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.limits import Limits
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore_progress


@dataclass(frozen=True)
class Context:
    """What a stage needs to know about the job that it is part of, apart from its inputs and options."""

    limits: Limits = Limits()
    models: Path | None = None  # A folder of model files, which is searched before the download cache.
    on_progress: OnProgress = ignore_progress

    def report(self, stage: Stage, done: float = 0, total: float = 0) -> None:
        """Reports progress. The callback may raise an exception here to cancel the job."""
        self.on_progress(Progress(stage, done, total))
