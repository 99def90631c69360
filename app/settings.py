"""The service's settings. Each is a flag of `serve` or `worker`, and a TALKFACE_* variable."""

import re
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Self

from platformdirs import user_data_path
from pydantic import Field, field_validator, model_validator

from talkface.app.sites import ANY, hosts_pattern, origins_pattern
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import described_pattern
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.base import Device
from talkface.pipelines.options.faces import ModelOptions
from talkface.pipelines.options.services import OPERATOR_OPTIONS, OperatorOptions

MIN_KEY_LENGTH = 16
_OWN_PATHS = ("/v1", "/docs", "/static", "/predictions")
# A URL that went through Path has lost a slash, and a scheme of one letter is a Windows drive.
_URL = re.compile(r"[a-z][a-z0-9+.-]+:[/\\]", re.IGNORECASE)


def items(text: str | None) -> list[str]:
    """Splits a list that was typed with commas or spaces."""
    return (text or "").replace(",", " ").split()


class Settings(OperatorOptions):
    """The settings that API servers and workers share."""

    data_dir: Path = Field(
        user_data_path("talkface") / "service", description="The job database, files and scratch space."
    )
    database_url: str | None = Field(None, description="A Postgres URL, for several machines.", repr=False)
    storage: str | None = Field(None, description="A shared folder or s3://BUCKET/PREFIX, for the files.")
    retention_days: float = Field(7, gt=0, le=36500, description="How long a finished job is kept.")
    allowed_networks: str | None = Field(
        None, description="Private networks that URL inputs and webhooks may reach, such as 10.0.0.0/8."
    )

    engines: str | None = Field(None, description="Engines to run. If not given, all whose weights are here.")
    device: Device = Field("auto", description="Where the networks run.")
    models: Path | None = Field(None, description="A folder of models, searched before the hub's cache.")
    recognizer: str | None = Field(None, description="sface or a folder, to tell people in footage apart.")

    max_seconds: float = Field(3600, gt=0, description="The longest audio or video.")
    max_pixels: int = Field(Limits.pixels, gt=0, description="The most pixels in a picture or frame.")
    max_decode_mb: int = Field(650, gt=0, description="The most memory for the pictures open in a process.")
    max_output_gb: float = Field(10, gt=0, description="The largest video, as estimated before rendering.")
    max_voices_mb: int = Field(1000, ge=0, description="The most voices that callers can have downloaded.")
    max_queue: int = Field(1000, gt=0, description="The most jobs that one API key may have waiting.")
    max_avatars: int = Field(100, ge=0, description="The most avatars that one API key may keep.")

    network_seconds: float = Field(
        30, gt=0, description="How long an upload may stall, or a webhook's receiver take to answer."
    )
    stall_seconds: float | None = Field(
        None, gt=0, description="A render silent for so long is replaced. If not given, by its engine."
    )
    lease_seconds: float = Field(30, ge=1, description="A process silent for so long is taken for dead.")
    poll_seconds: float = Field(0.1, ge=0.01, le=10, description="How often to look for news of jobs.")

    @field_validator("storage")
    @classmethod
    def _is_folder_or_bucket(cls, text: str | None) -> str | None:
        if text and _URL.match(text) and not re.match(r"s3://[\w.-]+(/|$)", text):
            raise ValueError("give a folder or s3://BUCKET/PREFIX; other S3 services take AWS_ENDPOINT_URL")
        return text

    @field_validator("data_dir", "models")
    @classmethod
    def _is_folder(cls, path: Path | None) -> Path | None:
        if _URL.match(str(path)):
            raise ValueError("give a local folder, not a URL")
        return path and path.expanduser()

    @field_validator("recognizer")
    @classmethod
    def _is_recognizer(cls, name: str | None) -> str | None:
        return ModelOptions.parse({"recognizer": name}).recognizer

    @field_validator("allowed_networks")
    @classmethod
    def _are_networks(cls, text: str | None) -> str | None:
        for item in items(text):
            ip_network(item)
        return text

    @field_validator("engines")
    @classmethod
    def _are_engines(cls, text: str | None) -> str | None:
        if not set(items(text)) <= set(ENGINES):
            raise ValueError(f"the engines are {', '.join(ENGINES)}")
        return text

    @cached_property
    def networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(item) for item in items(self.allowed_networks)]

    @property
    def operator_options(self) -> dict[str, str]:
        """The options that name this process's outside services. They are never stored with a job."""
        return self.model_dump(include=set(OPERATOR_OPTIONS), exclude_none=True)

    @property
    def limits(self) -> Limits:
        frame = min(self.max_pixels, Limits.video_pixels)
        return Limits(
            pixels=self.max_pixels,
            video_pixels=frame,
            seconds=self.max_seconds,
            decode_bytes=self.max_decode_mb * 10**6,
            output_bytes=self.max_output_gb * 10**9,
            voice_bytes=self.max_voices_mb * 10**6,
        )


class ServerSettings(ModelOptions, Settings):
    """`ModelOptions` choose the models behind /v1/faces."""

    host: str = Field("127.0.0.1", description="The address to listen on. Beyond loopback, it needs a key.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on; 0 takes a free one.")
    root_path: str | None = Field(None, description="The sub-path at which a proxy publishes the service.")
    api_keys: str | None = Field(None, description="Keys that callers must show, with commas.", repr=False)
    make_key: bool = Field(False, description="Without --api-keys, make a key and print it once.")
    allowed_hosts: str | None = Field(None, description="Host names to answer to, besides loopback's.")
    allowed_origins: str | None = Field(None, description="Other sites whose pages may call the API.")
    max_upload_mb: float = Field(1024, gt=0, description="The largest request, URL inputs included.")
    intake_seconds: float = Field(
        300, gt=0, description="The longest that a URL input may take to download, or files to be checked."
    )
    max_speech_seconds: float = Field(120, gt=0, description="The longest speech that /v1/speech makes.")
    max_transcript_seconds: float = Field(
        300, gt=0, description="The longest recording that /v1/transcripts takes."
    )
    max_live: int | None = Field(
        None, ge=0, description="The most live sessions. If not given, as many as the CPU can carry."
    )
    max_live_per_key: int | None = Field(
        None, ge=0, description="The most of them for one API key. If not given: half, with several keys."
    )
    live_url: str | None = Field(
        None,
        pattern=described_pattern(r"^wss?://\S+$", "an address that starts with ws:// or wss://"),
        description="This server's own ws:// or wss:// address, for sessions.",
    )
    worker: bool = Field(True, description="Render here too, not only on separate workers.")

    @field_validator("root_path")
    @classmethod
    def _is_sub_path(cls, text: str | None) -> str | None:
        path = (text or "").rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", path, re.ASCII):
            raise ValueError("give only the path, such as /talkface")
        if path in _OWN_PATHS:  # A request's path would not tell whether the proxy had removed it.
            raise ValueError(f"the service itself uses {path}; choose another")
        return path or None

    @field_validator("api_keys")
    @classmethod
    def _are_keys(cls, text: str | None) -> str | None:
        if any(len(key) < MIN_KEY_LENGTH or not key.isascii() for key in items(text)):
            raise ValueError(f"a key needs at least {MIN_KEY_LENGTH} characters, all ASCII")
        return text

    @field_validator("allowed_hosts")
    @classmethod
    def _are_hosts(cls, text: str | None) -> str | None:
        hosts_pattern(items(text))
        return text

    @field_validator("allowed_origins")
    @classmethod
    def _are_origins(cls, text: str | None) -> str | None:
        origins_pattern(items(text))
        return text

    @model_validator(mode="after")
    def _any_site_needs_a_key(self) -> Self:
        if ANY in items(self.allowed_hosts) + items(self.allowed_origins) and not self.has_keys:
            raise ValueError("without a key, * would let any web page read the jobs; set TALKFACE_API_KEYS")
        return self

    @cached_property
    def hosts(self) -> re.Pattern[str]:
        return hosts_pattern(items(self.allowed_hosts))

    @cached_property
    def origins(self) -> re.Pattern[str]:
        return origins_pattern(items(self.allowed_origins))

    @property
    def has_keys(self) -> bool:
        return bool(items(self.api_keys)) or self.make_key

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mb * 2**20)
