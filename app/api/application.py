"""Puts the routes, the page and the middleware together."""

import json
import math
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from talkface.app.api.cog import predictions
from talkface.app.api.intake.forms import FORM_LIMITS
from talkface.app.api.intake.unexpected import refuse_unexpected
from talkface.app.api.middleware.guard import OPEN_PATHS, AccessControl
from talkface.app.api.middleware.metrics import RequestMetrics, make_registry
from talkface.app.api.middleware.sub_path import SubPath
from talkface.app.api.middleware.uploads import UploadLimiter
from talkface.app.api.problems import Problem, handle_errors
from talkface.app.api.routes import (
    about,
    availability,
    avatars,
    faces,
    live,
    people,
    previews,
    speech,
    transcripts,
    videos,
)
from talkface.app.api.routes.schemas import options_schema, request_schema
from talkface.app.api.service import Service
from talkface.app.defaults import FACE_OPTIONS, Defaults
from talkface.app.jobs.job import Job
from talkface.app.jobs.node import Node
from talkface.app.kinds import KINDS
from talkface.app.settings import ServerSettings, items
from talkface.pipelines.gallery import GalleryStore

WEB = Path(str(files("talkface.app.web")))
PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; base-uri 'none'"


def create_app(node: Node, settings: ServerSettings, defaults: Defaults, owners: set[str]) -> FastAPI:
    """Builds the application. `owners` are the digests of the accepted API keys."""
    app = FastAPIOffline(
        title="talkface",
        summary="A face and speech in, a talking video out.",
        version=version("talkface"),
        redoc_url=None,
        dependencies=[Depends(refuse_unexpected)],
        form_limits=FORM_LIMITS,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service = Service(node, settings, defaults)
    app.state.people = GalleryStore(node.store.database)
    app.state.metrics = make_registry(node)
    app.state.cog_setup = predictions.Setup(started_at=datetime.now(UTC))
    handle_errors(app)
    for routes in (videos, avatars, previews, availability, faces, people, predictions, about):
        app.include_router(routes.router)
    live.install(app)
    speech.install(app)
    transcripts.install(app)
    app.mount("/static", StaticFiles(directory=WEB))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        sockets = f"{settings.live_url.rstrip('/')}/" if settings.live_url else ""
        policy = f"{PAGE_POLICY}; connect-src 'self' {sockets}".strip()
        return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": policy})

    @app.webhooks.post("job-ended", operation_id="job_ended", tags=["videos"])
    def job_ended(job: Job) -> None:
        """Sent to a job's `webhook_url`, with Standard Webhooks headers, until it is answered with 2xx."""

    # The last one added sees a request first.
    app.add_middleware(UploadLimiter, settings.network_seconds, node.stopping)
    app.add_middleware(AccessControl, settings, owners)
    if items(settings.allowed_origins):
        everything: dict[str, Any] = {"allow_methods": ["*"], "allow_headers": ["*"], "expose_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origin_regex=settings.origins.pattern, **everything)
    app.add_middleware(RequestMetrics, app.state.metrics)
    if settings.root_path:
        app.add_middleware(SubPath, settings.root_path)

    generate = app.openapi
    app.openapi = lambda: _complete_openapi(generate(), defaults)  # type: ignore[method-assign]
    return app


def _complete_openapi(document: dict[str, Any], defaults: Defaults) -> dict[str, Any]:
    """Adds what FastAPI cannot see: the middleware's API key, and schemas that are only referred to."""
    components = document["components"]
    components["schemas"] |= {
        "Problem": Problem.model_json_schema(),
        "LiveOptions": live.live_options_schema(defaults),
        "SayOptions": speech.say_options_schema(defaults),
        "TranscriptOptions": request_schema(transcripts.TranscriptOptions),
        **{kind.options.__name__: options_schema(defaults, kind) for kind in KINDS.values()},
    }
    components["schemas"] |= {m.__name__: m.model_json_schema() for m in FACE_OPTIONS}
    components["schemas"] = json.loads(json.dumps(components["schemas"]), object_hook=_inclusive_bounds)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}, {}]
    return document


def _inclusive_bounds(schema: dict[str, Any]) -> dict[str, Any]:
    """Turns exclusive bounds into inclusive ones.

    The client of cog parses OpenAPI 3.0, where the exclusive keywords are booleans, and fails on a number.
    """
    for keyword, inward in (("minimum", 1), ("maximum", -1)):
        if (bound := schema.pop(f"exclusive{keyword.title()}", None)) is not None:
            whole = schema.get("type") == "integer"
            schema[keyword] = bound + inward if whole else math.nextafter(bound, inward * math.inf)
    return schema
