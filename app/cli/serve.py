"""`talkface serve` and `talkface worker`."""

import os
import signal
import time
from typing import Any

from talkface.app.cli.flags import with_options
from talkface.app.defaults import variables_of
from talkface.app.kinds import OPTIONS
from talkface.app.settings import ServerSettings, Settings
from talkface.app.writable_folders import choose_writable_folders
from talkface.pipelines.errors import OptionError
from talkface.pipelines.runtime.processes.settings import fast_imports


@with_options(ServerSettings)
def serve(**options: Any) -> None:
    """Serve the HTTP API and the web page, with a warm worker."""
    _require_marking()
    settings = ServerSettings.parse(options)
    choose_writable_folders(settings.data_dir, signs_videos=settings.worker)
    with fast_imports():
        from talkface.app.api.server import run

    run(settings)


@with_options(Settings)
def worker(**options: Any) -> None:
    """Render the jobs of a service that runs here or on other machines."""
    _require_marking()
    if video_options := [f"TALKFACE_{name.upper()}" for name in variables_of(OPTIONS)]:
        raise OptionError(
            f"A job brings its own options. Set {video_options[0]} for `talkface serve` instead."
        )
    settings = Settings.parse(options)
    choose_writable_folders(settings.data_dir, signs_videos=True)
    with fast_imports():
        from talkface.app.jobs.node import Node

    node = Node(settings, render=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: node.stopping.set())
    with node:
        while not node.stopping.is_set():
            time.sleep(0.1)  # On Windows, Ctrl-C does not wake a wait on an event.


def _require_marking() -> None:
    if os.environ.get("TALKFACE_MARK", "").lower() in ("0", "false", "f", "no", "n", "off"):
        raise OptionError("The service marks every video as AI-generated. Unset TALKFACE_MARK.")
