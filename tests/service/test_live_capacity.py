"""By default, a server admits as many live sessions as it measures that it can carry."""

from contextlib import ExitStack
from itertools import count

import pytest

from talkface.app.api.problems import ApiError
from talkface.app.live.slots import SessionSlots
from talkface.app.settings import ServerSettings
from tests.cli.command import until
from tests.service.live_client import Client
from tests.service.processes import problem
from tests.service.test_live import ANN, BO, url


def admitted(keys, loads):
    """The status of each of the sessions, which are given as (owner, load) and all stay open."""
    slots, statuses = SessionSlots(ServerSettings.parse({"api_keys": keys})), []
    with ExitStack() as stack:
        for owner, load in loads:
            try:
                slots.admit(stack.enter_context(slots.hold(owner)), load)
                statuses.append(201)
            except ApiError as error:
                statuses.append(error.response().status_code)
    return statuses


@pytest.mark.parametrize(
    ("keys", "loads", "statuses"),
    [
        (None, [("", 0.4), ("", 0.4), ("", 0.4), ("", 0.15)], [201, 201, 503, 201]),
        (None, [("", 3), ("", 0.01)], [201, 503]),
        (f"{ANN},{BO}", [("ann", 0.3), ("ann", 0.3), ("bo", 0.6), ("cy", 0.2)], [201, 429, 201, 503]),
    ],
)
def test_sessions_are_admitted_by_their_load(keys, loads, statuses):
    assert admitted(keys, loads) == statuses


def test_a_full_server_refuses_sessions_until_one_ends(start, media):
    client = start(worker=False, cpus=1).client()
    avatar = client.send_form("/v1/avatars", image=media.image).json()["id"]

    def book():
        return client.send_form("/v1/live", avatar=avatar, size="1920x1080", fps=60)

    with Client(url(book())):
        for sessions in count(1):
            if not (response := book()).is_success:
                break
            assert sessions < 4  # No core draws and encodes 240 such frames in a third of a second.
        assert "of what the server can carry" in problem(response, 503, "live_full")
    until(lambda: book().is_success)
