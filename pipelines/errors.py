"""Every expected failure: a stable code, and a sentence that says what to do."""


class TalkfaceError(Exception):
    code = "error"


class InputError(TalkfaceError):
    """The caller can mend it: exit code 2, or HTTP 4xx."""

    code = "bad_input"


class UnreadableFileError(InputError):
    code = "unreadable_file"


class NoFaceError(InputError):
    code = "no_face"


class OptionError(InputError):
    code = "bad_option"


class LimitError(InputError):
    code = "limit_exceeded"


class ModelError(TalkfaceError):
    """Model files are missing, damaged or cannot be fetched."""

    code = "model_unavailable"


class DeviceError(TalkfaceError):
    code = "device_unavailable"


class OutputError(TalkfaceError):
    """The result could not be written: a full disk, say."""

    code = "output_failed"
