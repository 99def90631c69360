"""Runs `talkface` as a user does."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

TALKFACE = [sys.executable, "-m", "talkface.app.cli.main"]
PATIENCE = 240  # seconds; reached only by a failure, or on a very busy machine


def talkface(*arguments, caps=None, **options):
    """`caps` maps the names of resource limits, such as "CPU", to their values."""

    def apply_caps():
        import resource

        for name, value in caps.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    command = [*TALKFACE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=caps and apply_caps, **options)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def until(condition, what=""):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.05)
    return value
