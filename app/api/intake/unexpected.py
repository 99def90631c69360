"""Refuses the parts of a request that its route would ignore."""

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query

from talkface.app.api.middleware.guard import OPEN_PATHS
from talkface.app.api.problems import ApiError

EMPTY_BODIES = (b"", b"{}", b"null")  # Some clients send JSON with every POST.


async def refuse_unexpected(request: Request) -> None:
    route = request.scope["route"]
    if route.path in OPEN_PATHS:  # Links and monitors add parameters of their own.
        return
    query = request.query_params
    parameters = get_flat_params(route.dependant) if query else []
    known = [parameter.alias for parameter in parameters if isinstance(parameter.field_info, Query)]
    for name in query:
        if name not in known:
            advice = f"It takes {', '.join(known)}." if known else "It takes none."
            advice += " Options go in the request's body." if route.body_field else ""
            raise ApiError(422, "bad_request", f"This route has no query parameter {name}. {advice}")
        if len(query.getlist(name)) > 1:
            raise ApiError(422, "bad_request", f"The query has more than one {name}.")
    if not route.body_field:
        body = b""
        async for chunk in request.stream():
            body = (body + chunk).strip()
            if len(body) > max(map(len, EMPTY_BODIES)):
                break
        if body not in EMPTY_BODIES:
            raise ApiError(422, "bad_request", "This route takes no fields. Send it without a body.")
