"""Serves /v1/live, in which a face speaks as its audio or text arrives."""

import asyncio
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Request, WebSocket
from pydantic import BaseModel, Field

from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.intake.forms import Sources, file_fields, options_field, read_options
from talkface.app.api.problems import ApiError, problem_responses
from talkface.app.api.routes.parameters import AvatarId
from talkface.app.api.service import Owner, ServiceDep, not_found
from talkface.app.defaults import Defaults
from talkface.app.jobs.inputs import Inputs
from talkface.app.kinds import ANIMATE, DUB
from talkface.app.live.avatar_cache import AvatarCache
from talkface.app.live.avatar_copies import AvatarCopies
from talkface.app.live.capacity import session_load
from talkface.app.live.options import LiveOptions, live_defaults
from talkface.app.live.protocol import SOCKET_PREFIX
from talkface.app.live.session import SocketSession
from talkface.app.live.slots import TICKET_SECONDS, Reservation, SessionSlots
from talkface.app.live.synthesizer import Synthesizer
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.live import Live
from talkface.pipelines.options.files import BACKGROUND
from talkface.pipelines.options.live import LAYOUT_FILES, LEXICON, AvatarOptions, SessionOptions
from talkface.pipelines.options.motion import MotionOptions
from talkface.pipelines.options.services import SpeechServiceOptions
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.voices import LiveVoice

router = APIRouter(prefix="/v1/live", tags=["live"], responses=problem_responses(401, 422, 503))

FILES = [ANIMATE.files[0]._replace(required=False), LEXICON, *LAYOUT_FILES]
CODECS = ("h264", "jpeg")


class LiveAddress(BaseModel):
    url: str = Field(description="Of the session's WebSocket. It works once, and needs no key.")
    expires_in: int = Field(TICKET_SECONDS, description="Seconds in which to connect.")


def install(app: FastAPI) -> None:
    service = app.state.service
    app.state.session_slots = SessionSlots(service.settings)
    app.state.avatar_copies = AvatarCopies(service.store)
    app.state.avatar_cache = AvatarCache(service, app.state.avatar_copies)
    app.state.voice_slots = FairSlots(1)
    app.include_router(router)
    app.router.add_websocket_route(SOCKET_PREFIX + "{ticket}", _connect)


def live_options_schema(defaults: Defaults) -> dict[str, Any]:
    """Returns the JSON Schema of a session's options, with this server's defaults."""
    schema = LiveOptions.model_json_schema()
    for name, value in live_defaults(defaults).items():
        schema["properties"][name]["default"] = value
    return schema


@router.post("", status_code=201, responses=problem_responses(404, 408, 409, 413, 429))
async def create_live_session(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    sources: Annotated[Sources, file_fields(FILES)],
    avatar: AvatarId = None,
    options: Annotated[str | None, options_field(LiveOptions.__name__)] = None,
) -> LiveAddress:
    """Prepares an `image` or an `avatar`, and reserves a session. The manual has the socket's protocol."""
    given = read_options(await request.form(), LiveOptions.model_fields, FILES, ["avatar"])
    given = {name: value for name, value in given.items() if value is not None}
    defaults = live_defaults(service.defaults)
    if avatar:
        defaults.pop("face", None)
    parsed = LiveOptions.parse(defaults | given)
    state, intake = request.app.state, service.intake
    sources = dict(sources)
    lexicon = sources.pop(LEXICON.http_name, None)
    layout_sources = {
        file.http_name: sources.pop(file.http_name) for file in LAYOUT_FILES if file.http_name in sources
    }
    if parsed.background and BACKGROUND.http_name in layout_sources:
        raise OptionError("Bad option: give background as a file or as an option, not both.")
    if bool(avatar) == bool(sources):
        raise InputError("Give an image or an avatar, but not both. With curl, add -F image=@FILE.")
    if avatar and parsed.face is not None:
        raise OptionError("Give avatar or face, not both: an avatar says who speaks.")

    def options_of(model: type[BaseModel]) -> dict[str, Any]:
        return parsed.model_dump(include=set(model.model_fields), exclude_unset=True, exclude_none=True)

    with ExitStack() as cleanup:
        slot = cleanup.enter_context(state.session_slots.hold(owner))
        for worker in service.node.workers.values():
            await intake.run_io(owner, worker.renderer.lower_priority)
        services = service.settings.model_dump(
            include=set(SpeechServiceOptions.model_fields), exclude_none=True
        )
        voice = LiveVoice(VoiceOptions.parse(options_of(VoiceOptions) | services), service.settings.models)
        if lexicon:
            files = {LEXICON.http_name: lexicon}
            voice = await service.process_files(request, files, partial(_add_lexicon, voice))
        if "voice" in parsed.model_fields_set:
            await intake.run_io(owner, voice.check, service.settings.limits)
        cache, avatar_options = state.avatar_cache, options_of(AvatarOptions)
        session_options = options_of(SessionOptions)
        layout_files = await cache.receive_layout_files(request, layout_sources, cleanup)
        if avatar:
            record = await intake.run_io(owner, service.usable_avatar, owner, avatar)
            prepared, deleted = await cache.prepare_avatar(
                request, record, avatar_options, layout_files, cleanup
            )
            if record.kind == DUB.name:  # The server's defaults for motion are for portraits only.
                for name in MotionOptions.model_fields.keys() - given.keys():
                    session_options.pop(name, None)
        else:
            prepared = await cache.prepare_image(request, sources, avatar_options, layout_files)
            deleted = asyncio.Event()
        try:
            if service.settings.max_live is None:
                load = await intake.run_cpu(owner, session_load, prepared, parsed.fps)
                state.session_slots.admit(slot, load)
            live = await intake.run_io(owner, lambda: Live(prepared, **session_options))
        finally:
            if deleted.is_set():  # The deletion also explains any failure to read its footage.
                raise not_found(is_avatar=True)
        synthesizer = Synthesizer(
            partial(voice.say_phrases, sample_rate=live.sample_rate), state.voice_slots, owner
        )
        ticket = state.session_slots.reserve(Reservation(live, synthesizer, deleted, cleanup.pop_all()))
    base = service.settings.live_url or str(request.base_url).replace("http", "ws", 1)
    return LiveAddress(url=base.rstrip("/") + SOCKET_PREFIX + ticket, expires_in=TICKET_SECONDS)


def _add_lexicon(voice: LiveVoice, inputs: Inputs) -> LiveVoice:
    return voice.with_lexicon(inputs.path(LEXICON.http_name))


async def _connect(socket: WebSocket) -> None:
    """Redeems the ticket in a socket's address, and runs its session."""
    query, state, ticket = dict(socket.query_params), socket.app.state, socket.path_params["ticket"]
    if state.session_slots.is_reserved(ticket):
        await state.avatar_copies.erase_deleted()  # Another server may have just deleted its avatar.
    if (codec := query.pop("codec", CODECS[0])) not in CODECS or query:
        api_error = ApiError(422, "bad_request", f"The socket takes only codec, one of {', '.join(CODECS)}.")
    elif not (reservation := state.session_slots.redeem(ticket)):
        detail = "This address was used, has expired, is another server's, or is for a deleted avatar."
        api_error = ApiError(404, "not_found", detail)
    else:
        with reservation.cleanup:
            await socket.accept()
            session = SocketSession(socket, reservation.live, reservation.synthesizer, codec)
            return await session.run(reservation.avatar_deleted)
    return await socket.send_denial_response(api_error.response())
