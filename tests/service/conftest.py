from contextlib import ExitStack, closing
from types import SimpleNamespace

import PIL.Image
import pytest

from tests.media import make
from tests.service.backends import S3, Postgres, Site
from tests.service.processes import Process, Server


@pytest.fixture(scope="session")
def media(examples, tmp_path_factory):
    """Small inputs. `brief` renders at once, `medium` can be caught at it, and `endless` is for stopping."""
    folder = tmp_path_factory.mktemp("media")
    astronaut = PIL.Image.open(examples / "astronaut.png").convert("RGB").crop((120, 20, 330, 230))
    astronaut.save(folder / "face.jpg")
    pair = PIL.Image.new("RGB", (420, 246), "white")
    pair.paste(astronaut.resize((170, 170)), (0, 40))
    pair.paste(PIL.Image.open(examples / "grace_hopper.jpg").resize((210, 246)), (210, 0))
    pair.save(folder / "pair.png")
    PIL.Image.new("RGB", (200, 200), "teal").save(folder / "wall.png")
    image = folder / "face.jpg"
    for name, seconds in {"brief": 0.4, "medium": 4, "endless": 45}.items():
        make.ffmpeg(
            "-stream_loop -1 -i", examples / "speech.wav", f"-t {seconds} -ar 16000", folder / f"{name}.wav"
        )
    make.ffmpeg(
        "-loop 1 -i", image, "-i", folder / "brief.wav", "-t 0.4 -pix_fmt yuv420p", folder / "driver.mp4"
    )
    return SimpleNamespace(
        image=image,
        pair=folder / "pair.png",
        wall=folder / "wall.png",
        driver=folder / "driver.mp4",
        speech=folder / "brief.wav",
        brief={"image": image, "audio": folder / "brief.wav"},
        medium={"image": image, "audio": folder / "medium.wav", "fps": 60},
        endless={"image": image, "audio": folder / "endless.wav", "fps": 120},
    )


def starter(tmp_path_factory):
    with ExitStack() as stack:

        def start(command="serve", **settings):
            folder, settings = tmp_path_factory.mktemp(command), {"engines": "lite"} | settings
            process = (
                Server(folder, **settings) if command == "serve" else Process(command, folder, **settings)
            )
            return stack.enter_context(closing(process))

        yield start


@pytest.fixture
def start(tmp_path_factory):
    """Starts `talkface serve` or `talkface worker` with settings, until the test ends."""
    yield from starter(tmp_path_factory)


@pytest.fixture(scope="module")
def start_for_module(tmp_path_factory):
    yield from starter(tmp_path_factory)


@pytest.fixture(scope="session")
def postgres():
    """Each user makes a database of its own."""
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with closing(S3()) as server:
        yield server


@pytest.fixture
def site():
    with Site() as site:
        yield site
