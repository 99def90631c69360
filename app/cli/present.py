"""`talkface present`, which makes one video from a deck, a Markdown file or a recorded conversation."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from talkface.app.cli.terminal import counted, note
from talkface.app.cli.video import note_voices, video_command
from talkface.app.kinds import PRESENT
from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.options.presentation import DEFAULT_CACHE_GIGABYTES

if TYPE_CHECKING:
    from talkface.pipelines.presentation import PresentResult


class CacheFlags(OptionSet):
    """These are no options of the video, because a request to a server must not set them."""

    cache: Path | None = Field(None, description="Keep finished parts here, and not in the user's cache.")
    cache_gigabytes: float = Field(DEFAULT_CACHE_GIGABYTES, description="The cache's size; 0 keeps nothing.")


def _describe(result: "PresentResult", arguments: dict[str, Any], seconds: float) -> str:
    note_voices(result.voices)
    if result.transcript:
        note(
            f"The transcript is in {result.transcript}. To correct who says what, edit that file and run "
            f"this again with --script {shlex.quote(result.transcript)}."
        )
    reused = f", with {result.reused_segments} of {counted(result.segments, 'part')} from the cache"
    return (
        f"{result.output}: {counted(result.scenes, 'scene')} of {result.size[0]}x{result.size[1]}, "
        f"{result.seconds:.1f} s long, by {result.engine} on {result.device} in {seconds:.1f} s"
        + (reused if result.reused_segments else "")
    )


present = video_command(
    PRESENT, "Present a deck, a Markdown file or a recorded conversation.", _describe, CacheFlags
)
