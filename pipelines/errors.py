"""Defines every expected failure. Each has a stable code, and a message that says what to do."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class TalkfaceError(Exception):
    code = "error"


class InputError(TalkfaceError):
    """The caller can correct the input. This gives exit code 2, or an HTTP 4xx status."""

    code = "bad_input"


class UnreadableFileError(InputError):
    code = "unreadable_file"


class NoFaceError(InputError):
    """No face was found. Its subclasses say why a portrait's face cannot be animated."""

    code = "no_face"


class AnimalFaceError(NoFaceError):
    code = "animal_face"


class HeadTurnedError(NoFaceError):
    code = "head_turned"


class HeadRotatedError(NoFaceError):
    code = "head_rotated"


class MouthOutsideError(NoFaceError):
    code = "mouth_outside"


class MouthCoveredError(NoFaceError):
    code = "mouth_covered"


class MouthOpenError(NoFaceError):
    code = "mouth_open"


class OptionError(InputError):
    code = "bad_option"


class LimitError(InputError):
    code = "limit_exceeded"


class UnknownPersonError(InputError):
    code = "not_found"


class WrongRecognizerError(InputError):
    """A gallery holds another recogniser's embeddings."""

    code = "wrong_recognizer"


class ModelError(TalkfaceError):
    """Model files are missing, damaged or cannot be fetched."""

    code = "model_unavailable"


class ServiceError(ModelError):
    """An outside service that runs a model, such as a speech service, did not give a usable reply."""

    code = "service_failed"


class ServiceRefusedError(InputError):
    """An outside service objected to what it was asked, such as the name of a voice."""

    code = "service_refused"


class DeviceError(TalkfaceError):
    code = "device_unavailable"


class OutputError(TalkfaceError):
    """The result could not be written, for example because the disk is full."""

    code = "output_failed"


class WorkerError(TalkfaceError):
    """A worker process died, stalled or raised an unexpected exception."""

    code = "worker_failed"


def describe_os_error(error: OSError) -> str:
    """Returns the system's description of an error, in lower case, for use inside a sentence."""
    return str(error.strerror or error).lower()


@contextmanager
def os_errors_as(kind: type[TalkfaceError], what: str, advice: str = "") -> Iterator[None]:
    """Turns an `OSError` into an error of `kind`, which gives `what`, the system's reason and `advice`."""
    try:
        yield
    except OSError as error:
        raise kind(f"{what}: {describe_os_error(error)}. {advice}".rstrip()) from error


# This is our wording for pydantic's error types. The braces are filled in from an error's context.
_FAULT_WORDING = {
    ("missing",): "it is required",
    ("extra_forbidden",): "there is none of this name",
    ("none_required",): "it is not supported",
    ("int_type", "int_parsing", "int_from_float"): "it must be a whole number",
    ("float_type", "float_parsing", "finite_number"): "it must be a number",
    ("bool_type", "bool_parsing"): "it must be true or false",
    ("string_type", "string_unicode"): "it must be text",
    ("path_type",): "it must be a path",
    ("list_type", "tuple_type"): "it must be a list",
    ("dict_type", "model_type", "model_attributes_type"): "it must be a JSON object",
    ("datetime_type", "datetime_parsing", "datetime_from_date_parsing"): "it must be an ISO 8601 time",
    ("greater_than",): "it must be more than {gt}",
    ("greater_than_equal",): "it must be at least {ge}",
    ("less_than",): "it must be less than {lt}",
    ("less_than_equal",): "it must be at most {le}",
    ("multiple_of",): "it must be a multiple of {multiple_of}",
    ("string_too_short", "too_short"): "its length must be at least {min_length}",
    ("string_too_long", "too_long"): "its length must be at most {max_length}",
    ("literal_error", "enum"): "it must be {expected}",
    ("union_tag_invalid",): "its {discriminator} must be one of {expected_tags}",
    ("union_tag_not_found",): "it needs a {discriminator}",
    ("json_invalid",): "it is not valid JSON",
    ("value_error",): "{error}",  # Our own validators have already worded these.
}
_PATTERN_DESCRIPTIONS: dict[str, str] = {}


def described_pattern(pattern: str, description: str) -> str:
    """Returns a field's regular expression, and records the words that stand for it in error messages."""
    _PATTERN_DESCRIPTIONS[pattern] = description
    return pattern


def describe_field_error(error: Mapping[str, Any]) -> str:
    """Says what is wrong in one of a pydantic validation's `errors()`.

    The value is never quoted, because it may be a secret or a whole file.
    """
    context: dict[str, Any] = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in error.get("ctx", {}).items()
    }
    if description := _PATTERN_DESCRIPTIONS.get(context.get("pattern", "")):
        return f"it must be {description}"
    wordings = (wording for types, wording in _FAULT_WORDING.items() if error["type"] in types)
    return next(wordings, "it is not valid").format_map(context)


def describe_field_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """Describes all of a pydantic validation's `errors()`, each after the name of its field."""
    faults = ((".".join(map(str, error["loc"])), describe_field_error(error)) for error in errors)
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)
