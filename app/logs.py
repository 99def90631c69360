"""Sets up the service's log, which is one JSON object on each line of stderr."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure_logs() -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time")
    )
    # Below WARNING, libraries log whole URLs, and those can hold a caller's tokens.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("talkface").setLevel(logging.INFO)
    # DBOS adds a plain-text handler unless its logger has one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
