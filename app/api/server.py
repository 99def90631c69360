"""Runs the API on uvicorn, beside a node, until it is told to stop."""

import signal
import socket
import sys
from contextlib import suppress
from types import FrameType

import uvicorn
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp

from talkface.app.api.keys import accepted_owners, report_withdrawn_keys
from talkface.app.api.middleware.guard import is_loopback
from talkface.app.defaults import Defaults
from talkface.app.jobs.node import Node
from talkface.app.live.protocol import MAX_MESSAGE_BYTES
from talkface.app.settings import ServerSettings
from talkface.pipelines.analysis import load_models
from talkface.pipelines.errors import InputError, os_errors_as
from talkface.pipelines.options.faces import ModelOptions
from talkface.pipelines.runtime.processes.settings import fast_imports

DRAIN_SECONDS = 5  # Downloads get this long to finish at a stop. Docker kills a container after 10 s.
# At the usual limit of 1024, one key's waiting requests would leave no socket for another key.
OPEN_FILES = 2**16
# An uploaded file is kept in memory up to this size. A presentation may come with hundreds of them.
SPOOL_BYTES = 2**17


class _UvicornServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, node: Node) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_interval=None,  # A live session has its own acknowledgements.
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(config)
        self.node = node

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.node.stopping.set()  # This requeues the running job, and ends the requests that wait for one.
        super().handle_exit(sig, frame)


def run(settings: ServerSettings) -> None:
    """Serves until the process is interrupted or terminated."""
    if not (is_loopback(settings.host) or settings.has_keys):
        raise InputError(
            f"Listening on {settings.host} would open the service to others. "
            "Set TALKFACE_API_KEYS, or pass --make-key."
        )
    defaults = Defaults()
    _allow_many_connections()
    MultiPartParser.spool_max_size = SPOOL_BYTES
    _load_face_models(settings)
    with _listen(settings) as listener, Node(settings, render=settings.worker) as node:
        # This is imported while the worker warms up, since each takes a second or two.
        with fast_imports():
            from talkface.app.api.application import create_app

        owners = accepted_owners(settings)
        report_withdrawn_keys(node.store.database, owners)
        server = _UvicornServer(create_app(node, settings, defaults, owners), node)
        # After it has stopped, uvicorn raises the signal again. With this handler, that is a clean exit.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        print(f"talkface is at http://{host}:{listener.getsockname()[1]}", flush=True)
        server.run([listener])


def _load_face_models(settings: ServerSettings) -> None:
    """Loads the models that the operator chose, so that a bad one stops the server at its start."""
    if settings.model_fields_set & set(ModelOptions.model_fields):
        load_models(settings, settings.models)


def _allow_many_connections() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # The real limit on macOS can be lower than the reported one.
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


def _listen(settings: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with os_errors_as(InputError, "Cannot listen there", "Choose another --port or --host."):
        listener = socket.create_server((settings.host, settings.port), family=family)
    # Accepted connections inherit this. Without it, a small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
