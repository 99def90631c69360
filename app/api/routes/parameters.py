"""Declares the headers, query parameters and form fields that several routes share."""

import re
from typing import Annotated

from fastapi import Depends, Form, Header, Query

from talkface.pipelines.errors import described_pattern

DEFAULT_WAIT_SECONDS = 60
PAGE_CURSOR = described_pattern("^[0-9a-f]+$", "the `next` of an earlier page")
NEXT_PAGE = "Pass it as `after` for the next page. Null on the last."


async def _wait_seconds(
    prefer: Annotated[
        str,
        Header(description="`wait=SECONDS` holds the answer until the work ends; `wait` alone, for 60 s."),
    ] = "",
) -> int:
    wait = re.search(r'\bwait\b(?:\s*=\s*"?(\d{1,6}))?', prefer, re.IGNORECASE)
    return int(wait[1] or DEFAULT_WAIT_SECONDS) if wait else 0


WaitSeconds = Annotated[int, Depends(_wait_seconds)]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="Repeating a request with its key returns what it made.")
]
AvatarId = Annotated[
    str | None, Form(description="An avatar's id, in place of the speaker's file.", examples=[""])
]
Limit = Annotated[int, Query(ge=1, le=200, description="The maximum number of entries on the page.")]
After = Annotated[str | None, Query(pattern=PAGE_CURSOR, description="The last page's `next`.")]
