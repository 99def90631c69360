"""Calls a service that follows OpenAI's HTTP API, with retries, time limits and errors that hide its key."""

import json
import os
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.client import responses
from ssl import SSLContext
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from talkface.pipelines.errors import ServiceError, ServiceRefusedError, TalkfaceError

T = TypeVar("T")

MAX_TRIES = 4
FIRST_PAUSE_SECONDS = 0.5  # The pause before a retry starts at this, and doubles.
MAX_PAUSE_SECONDS = 60  # A service that asks for a longer pause is not tried again.
CONNECT_SECONDS = 10
POLL_SECONDS = 0.2  # The caller gets a chance to cancel this often.
MAX_REPLY_BYTES = 64 * 2**20
MAX_QUOTED_CHARACTERS = 300  # An error quotes this much of the service's own message.
RETRIED_STATUSES = (408, 409, 429)  # Those from 500 up are retried too.
REFUSED_STATUSES = (400, 413, 422)  # The service objects to what was asked, such as the voice.


class BadReply(Exception):
    """A try has failed, and another may succeed. The message continues "The service ...", without a stop."""

    pause_seconds = 0.0  # The service asked for this pause before the next try.


class _Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class OpenAiClient:
    """The key is read from its variable for each request, so this object never holds it."""

    name: str  # Errors start with it, as in "The speech service".
    url: str  # This is the base address, which usually ends in /v1.
    key_variable: str
    timeout_seconds: float = 60  # Each try may take this long, from connecting to the reply's last byte.

    def post(
        self,
        path: str,
        body: Mapping[str, Any],
        parse: Callable[[bytes], T],
        on_wait: Callable[[], None] = lambda: None,
    ) -> T:
        """Posts JSON to a path such as "audio/speech", and returns what `parse` makes of the reply.

        `parse` raises `BadReply` to have the request sent again. `on_wait` is called several times a second,
        and may raise to cancel. A failure is a `ServiceError`, or a `ServiceRefusedError` if the service
        objects to the request's content.
        """
        for tries in range(1, MAX_TRIES + 1):
            try:
                return parse(self._successful_body(self._send(path, body, on_wait)))
            except BadReply as fault:
                cause, pause = str(fault), max(fault.pause_seconds, FIRST_PAUSE_SECONDS * 2 ** (tries - 1))
            if pause > MAX_PAUSE_SECONDS:
                raise self._error(f"{cause}, and asks for a pause of {pause:,.0f} s. Try again later")
            if tries < MAX_TRIES:
                _wait(Future(), pause, on_wait)
        raise self._error(f"{cause}. It was tried {MAX_TRIES} times")

    def _send(self, path: str, body: Mapping[str, Any], on_wait: Callable[[], None]) -> _Reply:
        """Makes one try. It runs on a thread, because a blocked read could not be canceled."""
        reply: Future[_Reply] = Future()

        def run() -> None:
            try:
                reply.set_result(self._exchange(path, body, is_abandoned=reply.cancelled))
            except Exception as error:
                with suppress(InvalidStateError):  # The caller has stopped waiting.
                    reply.set_exception(error)

        Thread(target=run, daemon=True).start()
        try:
            _wait(reply, self.timeout_seconds, on_wait)
        finally:
            reply.cancel()  # This does nothing to a reply that has arrived.
        if reply.cancelled():
            raise self._timeout()
        return reply.result()

    def _exchange(self, path: str, body: Mapping[str, Any], is_abandoned: Callable[[], bool]) -> _Reply:
        import httpx  # It is slow to import, and most jobs call no service.

        key, content = self._key(), bytearray()
        try:
            with httpx.stream(
                "POST",
                f"{self.url}/{path}",
                json=body,
                headers={"User-Agent": "talkface"} | ({"Authorization": f"Bearer {key}"} if key else {}),
                timeout=httpx.Timeout(self.timeout_seconds, connect=CONNECT_SECONDS),
                follow_redirects=False,
                trust_env=self.url.lower().startswith("https:"),  # A proxy could read the key in plain HTTP.
                verify=_tls_context(),
            ) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise self._error(f"sent a reply of more than {MAX_REPLY_BYTES // 2**20} MiB")
                    if is_abandoned():
                        break
        except httpx.ReadTimeout:
            raise self._timeout() from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # A protocol error quotes the bytes that were received, which may echo the key.
            detail = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise BadReply(f"could not be reached, or broke off its reply ({detail})") from None
        return _Reply(response.status_code, response.headers, bytes(content))

    def _timeout(self) -> BadReply:
        return BadReply(f"did not answer within {self.timeout_seconds:g} s")

    def _successful_body(self, reply: _Reply) -> bytes:
        if reply.status < 300:
            if not reply.body:
                raise BadReply("sent an empty reply")
            return reply.body
        answered = f"answered {reply.status} {responses.get(reply.status, '')}".rstrip()
        if reply.status < 400:
            raise self._error(f"{answered}, and redirects are not followed", "Give the final address.")
        if reply.status in (401, 403):  # The service's message is left out, as it often quotes part of a key.
            state = "Check the key in" if self._key() else "Put its key in"
            raise self._error(answered, f"{state} {self.key_variable}.")
        if message := self._message_in(reply.body):
            answered += f' ("{message}")'
        if reply.status in RETRIED_STATUSES or reply.status >= 500:
            fault = BadReply(answered)
            if re.fullmatch(r"\d+(\.\d+)?", seconds := reply.headers.get("Retry-After", "")):
                fault.pause_seconds = float(seconds)
            raise fault
        if reply.status in REFUSED_STATUSES:
            raise self._error(answered, kind=ServiceRefusedError)
        raise self._error(answered, "Check the model's name and the address, which usually ends in /v1.")

    def _message_in(self, body: bytes) -> str:
        """Returns the message of a JSON error as one short line, or nothing for any other body."""
        try:
            content = json.loads(body)
        except (ValueError, RecursionError):
            return ""
        # OpenAI sends {"error": {"message": ...}}, and services that are built on FastAPI send "detail".
        for field in ("detail", "error", "message"):
            if isinstance(content, dict):
                content = content.get(field, content)
        if not isinstance(content, str):
            return ""
        line = "".join(filter(str.isprintable, " ".join(content.split())))
        return self._without_key(line)[:MAX_QUOTED_CHARACTERS]

    def _key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", key):  # The HTTP library's own error would quote the key.
            raise ServiceError(f"{self.key_variable} holds a space or a character that is not ASCII.")
        return key

    def _without_key(self, text: str) -> str:
        return text.replace(key, "[key]") if (key := self._key()) else text

    def _error(self, cause: str, advice: str = "", kind: type[TalkfaceError] = ServiceError) -> TalkfaceError:
        """Makes an error whose address and advice are in a note, which a server's callers do not see."""
        error = kind(self._without_key(f"{self.name} {cause}."))
        error.add_note(f"Its address is {self.url}. {advice}".rstrip())
        return error


@cache
def _tls_context() -> SSLContext:
    """Returns one context for all requests, because loading the certificates is slow."""
    import httpx

    return httpx.create_ssl_context()


def _wait(future: Future[Any], seconds: float, on_wait: Callable[[], None]) -> None:
    """Returns once the future is done or the time has passed."""
    deadline = time.monotonic() + seconds
    while not future.done() and (remaining := deadline - time.monotonic()) > 0:
        on_wait()
        wait([future], min(remaining, POLL_SECONDS))
