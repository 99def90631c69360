"""Declares the messages of a session's WebSocket."""

import struct
from enum import IntEnum
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from talkface.pipelines.errors import InputError, describe_field_errors
from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.options.motion import ExpressionName

SOCKET_PREFIX = "/v1/live/"
MAX_MESSAGE_BYTES = 2**20
# A frame starts with the picture's time and the audio's time in seconds, the audio's length in bytes, whether
# it is a key frame, and whether the avatar is speaking.
FRAME_HEADER = struct.Struct("<ddI??2x")


class CloseCode(IntEnum):
    SILENT = 1008  # The client stopped acknowledging frames.
    FAILED = 1011
    AVATAR_DELETED = 4404


class Signal(OptionSet):
    type: Literal["ack", "end_turn", "interrupt", "use_jpeg"]


class Text(OptionSet):
    type: Literal["text"]
    text: str


class Expression(OptionSet):
    type: Literal["expression"]
    name: ExpressionName


Command = Signal | Text | Expression
_COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])


def read_command(message: str) -> Command:
    try:
        return _COMMAND.validate_json(message)
    except ValidationError as error:
        # A fault's location starts with the message's type, which is not a field.
        faults = [fault | {"loc": fault["loc"][1:]} for fault in error.errors()]
        raise InputError(f"Bad message: {describe_field_errors(faults)[:300]}.") from None
