"""Words an error for a remote caller, and for someone at the machine.

The message of an `InputError` suits anyone. Advice that only the machine's user can follow, such as a flag or
a package to install, goes in the exception's notes.
"""

import logging

from talkface.app.jobs.persistence.disk import FULL_DISK
from talkface.pipelines.errors import DeviceError, ModelError, OutputError, TalkfaceError

log = logging.getLogger(__name__)

# The messages of errors with these codes are for an operator: they name folders, commands and settings.
_SERVER_FAULTS = {
    ModelError.code: "A model that this needs is missing or damaged on the server. Its log has more.",
    DeviceError.code: "The server's GPU or other device cannot be used. Its log has more.",
    OutputError.code: "The server could not write a file. Its log has more.",
}
_FULL_DISK_WORDS = ("no space left", "disk is full", "quota exceeded")  # ffmpeg gives no error number.


def full_message(error: BaseException) -> str:
    """Returns the message with its notes, for a terminal or a log."""
    return " ".join([str(error), *getattr(error, "__notes__", ())])


def public_message(error: TalkfaceError) -> str:
    """Returns what a remote caller may be told, and logs whatever that leaves out."""
    message = _SERVER_FAULTS.get(error.code, str(error))
    if isinstance(error, OutputError) and any(words in str(error) for words in _FULL_DISK_WORDS):
        message = FULL_DISK
    if message != full_message(error):
        log.warning("error reworded for its caller", extra={"cause": full_message(error)})
    return message
