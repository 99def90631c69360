"""`talkface serve` and `talkface worker`."""

import signal
import time
from typing import Any

from talkface.app.cli.flags import with_options
from talkface.app.settings import ServerSettings, Settings


@with_options(ServerSettings)
def serve(**options: Any) -> None:
    """Serve the HTTP API and the web page, with a warm worker."""
    settings = ServerSettings.parse(options)
    from talkface.app.api.server import run

    run(settings)


@with_options(Settings)
def worker(**options: Any) -> None:
    """Render the jobs of a service that runs here or on other machines."""
    settings = Settings.parse(options)
    from talkface.app.jobs.node import Node

    node = Node(settings, render=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: node.stopping.set())
    with node:
        while not node.stopping.is_set():
            time.sleep(0.1)  # on Windows, Ctrl-C does not wake a wait on an event
