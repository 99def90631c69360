"""Work for a child process, which must be able to import it."""

import time

from talkface.pipelines.progress import Progress


def call(item, on_progress):
    function, *arguments = item
    return function(*arguments)


def report_for(seconds, on_progress):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        on_progress(Progress("working", 0, 0))
        time.sleep(0.01)
    return seconds
