"""Sets up the features that take more than one call, or need something made beforehand.

The product is imported only where it is used, so that a warm process holds no more than a user's would.
"""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from httpx import Client, Response

from benchmarks.everything.inputs import Inputs
from benchmarks.samples import pcm
from talkface import pipelines

if TYPE_CHECKING:
    from talkface.pipelines import Gallery

Call = Callable[[], Any]

NAME = "Speaker"  # This person is in each gallery from the start.
WAIT = {"Prefer": "wait=600"}


def post(
    client: Client, route: str, fields: dict[str, Any] | None = None, **files: Path | list[Path]
) -> Response:
    """Posts a form, and waits for the video or the avatar that it asks for."""
    fields = fields or {}
    media_type = {"webm": "video/webm", "mov": "video/quicktime"}.get(fields.get("format", ""), "video/mp4")
    uploads = [
        (name, (path.name, path.read_bytes()))
        for name, paths in files.items()
        for path in (paths if isinstance(paths, list) else [paths])
    ]
    headers = {"Accept": media_type} if route == "/v1/videos" else WAIT
    return client.post(route, data=fields, files=uploads, headers=headers).raise_for_status()


def delete_jobs(client: Client) -> None:
    while jobs := client.get("/v1/videos").raise_for_status().json()["data"]:
        for job in jobs:
            client.delete(f"/v1/videos/{job['id']}").raise_for_status()


def survey(inputs: Inputs) -> Call:
    from talkface.pipelines.dubbing import prepare

    return partial(prepare, inputs.footage, inputs.new_path(".npz"))


def dub_surveyed(inputs: Inputs) -> Call:
    saved = survey(inputs)().output
    return partial(pipelines.dub, inputs.footage, inputs.speech, inputs.new_path(".mp4"), survey=saved)


def save_avatar(client: Client, **speaker: Path) -> dict[str, str]:
    """Saves an avatar, and returns the form field that refers to it."""
    avatar = post(client, "/v1/avatars", {}, **speaker).json()
    if avatar["status"] != "ready":
        raise RuntimeError(f"The avatar is not ready: {avatar['error']}")
    return {"avatar": avatar["id"]}


def dub_avatar(client: Client, inputs: Inputs) -> Call:
    return partial(post, client, "/v1/videos", save_avatar(client, video=inputs.footage), audio=inputs.speech)


def animate_avatar(client: Client, inputs: Inputs) -> Call:
    return partial(post, client, "/v1/videos", save_avatar(client, image=inputs.photo), audio=inputs.speech)


def live(speaker: str, inputs: Inputs, **options: Any) -> Call:
    """Returns a call that runs a whole session of one turn, unpaced. `speaker` is a field of `Inputs`."""
    samples = pcm(inputs.speech)

    def session() -> None:
        with pipelines.Live(getattr(inputs, speaker), **options) as live:
            live.push(samples)
            live.end_turn()
            while not live.read().ends_turn:
                pass

    return session


def live_served(speaker: str, client: Client, inputs: Inputs, **options: Any) -> Call:
    from websockets.sync.client import connect

    field = "image" if speaker == "photo" else "video"
    avatar, samples = save_avatar(client, **{field: getattr(inputs, speaker)}), pcm(inputs.speech)

    def session() -> None:
        with connect(post(client, "/v1/live", avatar | options).json()["url"], proxy=None) as socket:
            socket.send(samples.tobytes())
            socket.send(json.dumps({"type": "end_turn"}))
            while (
                isinstance(message := socket.recv(), bytes) or json.loads(message)["type"] != "speech_ended"
            ):
                if isinstance(message, bytes):
                    socket.send(json.dumps({"type": "ack"}))

    return session


def people_of_avatar(client: Client, inputs: Inputs) -> Call:
    def call() -> None:
        avatar = save_avatar(client, video=inputs.footage)["avatar"]
        client.get(f"/v1/avatars/{avatar}/people").raise_for_status()

    return call


def keypoints(inputs: Inputs) -> Call:
    from talkface.pipelines.motion.driving import track_video

    return partial(track_video, inputs.footage)


def recognizer() -> dict[str, Any]:
    """Returns, as a keyword, the recognizer that the commands and the server take from the environment."""
    return {"recognizer": os.environ["TALKFACE_RECOGNIZER"]}


def find(photo: Path, path: Path) -> None:
    list(pipelines.find(photo, path, **recognizer()))


def gallery(inputs: Inputs) -> "Gallery":
    new_gallery = pipelines.Gallery(inputs.new_path(), **recognizer())
    new_gallery.add(NAME, inputs.photo)
    return new_gallery


def add_people(client: Client, inputs: Inputs) -> Call:
    return lambda: [
        post(client, "/v1/people", {"name": "Ann"}, image=photo) for photo in inputs.album.iterdir()
    ]


def request_people(method: str, route: str, client: Client, inputs: Inputs) -> Call:
    post(client, "/v1/people", {"name": NAME}, image=inputs.photo)
    return lambda: client.request(method, route).raise_for_status()


def identify(client: Client, inputs: Inputs) -> Call:
    post(client, "/v1/people", {"name": NAME}, image=inputs.photo)
    return partial(post, client, "/v1/faces/identify", image=inputs.crowd)


def predict(options: dict[str, Any], client: Client, inputs: Inputs) -> Call:
    """Returns a call that asks cog's route for the video that `animate` makes with these options."""
    from talkface.app.api.intake.data_uris import data_uri

    fields = {
        "reference_image": data_uri(inputs.photo, "image/jpeg"),
        "driving_audio": data_uri(inputs.speech, "audio/mp4"),
        "image_width": options["resolution"],
        "image_height": options["resolution"],
        "num_inference_steps": options["steps"],
        "frames_per_second": options["fps"],
    }

    def prediction() -> None:
        response = client.post("/predictions", json={"input": fields}).raise_for_status().json()
        if response["status"] != "succeeded":
            raise RuntimeError(response["error"])

    return prediction
