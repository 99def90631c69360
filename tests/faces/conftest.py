from importlib import metadata
from pathlib import Path

import pytest

from talkface.pipelines.media.image.io import read_image
from tests.faces import models


@pytest.fixture(scope="session")
def grace(examples):
    return read_image(examples / "grace_hopper.jpg")


@pytest.fixture(scope="session")
def astronaut(examples):
    return read_image(examples / "astronaut.png")


@pytest.fixture(scope="session")
def group_file():
    """Returns a picture of six people around a table."""
    return Path(metadata.distribution("insightface").locate_file("insightface/data/images/t1.jpg"))


@pytest.fixture(scope="session")
def group(group_file):
    return read_image(group_file)


@pytest.fixture(scope="session")
def dlib(tmp_path_factory):
    """Returns a recogniser folder with real weights."""
    from training.faces import dlib_resnet

    try:
        return str(dlib_resnet.write(tmp_path_factory.mktemp("recognizers") / "dlib"))
    except metadata.PackageNotFoundError:
        pytest.skip("face_recognition_models, of the dev extra, is not installed")


@pytest.fixture(scope="session", params=["dlib", "mobilefacenet"])
def recognizer(request):
    """Returns each recogniser folder with real weights. MobileFaceNet is fed and compared as SFace is."""
    if request.param == "dlib":
        return request.getfixturevalue("dlib")
    return str(request.getfixturevalue("shared") / "faces/mobilefacenet")


@pytest.fixture(scope="session")
def buffalo(tmp_path_factory):
    return models.write_pack(tmp_path_factory.mktemp("packs") / "buffalo_l")
