import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines import Gallery, analyze
from talkface.pipelines.errors import InputError, NoFaceError, UnknownPersonError, WrongRecognizerError
from talkface.pipelines.faces.models.loading import recognizer_for
from talkface.pipelines.identity.identification import EmbeddingIndex
from talkface.pipelines.identity.store import Person
from talkface.pipelines.options.faces import IdentifyOptions, ModelOptions
from tests.cli.command import talkface
from tests.faces.models import write_recognizer

ODD_NAME = "Zoë O'Neil/李; DROP TABLE %s"


@pytest.fixture
def gallery(tmp_path, dlib):
    return Gallery(tmp_path / "people.sqlite", recognizer=dlib)


def names(faces):
    return [face.name for face in faces]


def test_people_are_named_and_strangers_are_unknown(recognizer, grace, astronaut, group, tmp_path):
    gallery = Gallery(tmp_path / "people.sqlite", recognizer=recognizer)
    assert names(gallery.identify(grace)) == [None]
    assert gallery.add(ODD_NAME, grace, grace[::2, ::2], grace) == Person(ODD_NAME, 2)
    gallery.add("third", group, face=2)
    [face] = gallery.identify(grace[:, ::-1] // 2)
    assert [face.name, *names(face.candidates)] == [ODD_NAME, ODD_NAME, "third"]
    assert names(gallery.identify(group)) == [None, None, "third", None, None, None]
    [stranger] = gallery.identify(astronaut, candidates=1)
    assert (stranger.name, len(stranger.candidates)) == (None, 1)


def test_a_face_with_two_names_gets_neither(gallery, grace):
    gallery.add("one", grace)
    gallery.add("other", grace)
    assert names(gallery.identify(grace, candidates=1)) == [None]


@pytest.mark.parametrize(
    ("first", "second"),
    [("Grace Hopper", "grace  HOPPER"), ("Jörg Strauß", "JÖRG\u00a0STRAUSS"), ("Юля", "ЮЛЯ")],
)
def test_names_that_differ_in_case_or_spacing_are_one_person(gallery, grace, first, second):
    gallery.add(first, grace)
    assert gallery.add(second, grace[::2, ::2]) == Person(first, 2)
    assert gallery.people() == [Person(first, 2)]
    assert names(gallery.identify(grace)) == [first]
    gallery.remove(second)
    assert gallery.people() == []


def test_a_stored_gallery_may_hold_both_spellings(gallery, grace, astronaut):
    gallery.add("Grace Hopper", grace)
    gallery.add("second", grace, grace[::2, ::2])
    gallery.add("Grace Hopper 2", astronaut)
    with closing(sqlite3.connect(gallery.path)) as connection, connection:
        connection.execute("UPDATE talkface_gallery_faces SET name = 'grace  hopper' WHERE name = 'second'")
    assert sum(person.faces for person in gallery.people()) == 4
    [face] = gallery.identify(grace)
    assert [face.name, *names(face.candidates)] == ["Grace Hopper", "Grace Hopper", "Grace Hopper 2"]
    assert gallery.add("GRACE HOPPER", grace[:, ::-1]) == Person("Grace Hopper", 4)
    gallery.remove("Grace Hopper")
    assert gallery.people() == [Person("Grace Hopper 2", 1)]


def test_a_large_gallery_names_few_strangers(tmp_path):
    """Random unit vectors of this length reach the search threshold about once in a million pairs."""
    folder = write_recognizer(tmp_path, threshold=0.363)
    recognizer = recognizer_for(ModelOptions(recognizer=str(folder)), None)
    vectors = np.random.default_rng(0).standard_normal((100_300, 96), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    strangers, enrolled = vectors[:300], vectors[300:]
    index = EmbeddingIndex([str(number) for number in range(len(enrolled))], enrolled)

    def named(**options):
        found = (index.identify(each, recognizer, IdentifyOptions(**options)) for each in strangers)
        return sum(identity.name is not None for identity in found)

    assert named(threshold=recognizer.search_threshold) > 10
    assert named() == 0
    assert index.identify(enrolled[7], recognizer, IdentifyOptions()).name == "7"
    assert recognizer.gallery_threshold(1000) == pytest.approx(recognizer.search_threshold)


def test_a_refused_photo_adds_nothing(gallery, grace, group):
    with pytest.raises(InputError, match="6 faces"):
        gallery.add("Grace", grace, group)
    with pytest.raises(NoFaceError):
        gallery.add("Grace", grace, np.zeros((90, 90, 3), np.uint8))
    for name in (" ", "a\0b", "\udcff", "x" * 201):
        with pytest.raises(InputError, match="A name must"):
            gallery.add(name, grace)
    assert gallery.people() == []


def test_removal_erases_the_vectors_for_every_reader(gallery, grace, astronaut, dlib):
    other = Gallery(gallery.path, recognizer=dlib)
    gallery.add("Zoë", grace)
    gallery.add("Eileen", astronaut)
    assert names(other.identify(grace)) == ["Zoë"]
    vector = analyze(grace, embeddings=True, recognizer=dlib).faces[0].embedding.tobytes()
    assert vector in gallery.path.read_bytes()
    gallery.remove("Zoe\N{COMBINING DIAERESIS}")
    assert names(other.identify(grace)) == [None]
    [file] = gallery.path.parent.iterdir()
    assert vector[:32] not in file.read_bytes() and "Zoë".encode() not in file.read_bytes()
    assert file.stat().st_mode & 0o077 == 0
    with pytest.raises(UnknownPersonError):
        gallery.remove("Zoë")


def test_a_recogniser_is_known_by_its_content(gallery, grace, dlib, tmp_path):
    gallery.add("Grace", grace)
    moved = Gallery(gallery.path, recognizer=str(shutil.copytree(dlib, tmp_path / "moved")))
    assert names(moved.identify(grace)) == ["Grace"]
    namesake = Gallery(gallery.path, recognizer=str(write_recognizer(tmp_path / "dlib")))
    for call in (lambda: namesake.identify(grace), lambda: namesake.add("Grace", grace)):
        with pytest.raises(WrongRecognizerError):
            call()
    namesake.remove("Grace")
    assert namesake.add("Grace", grace).faces == 1


def test_other_files_are_refused_and_left_alone(gallery, tmp_path):
    (tmp_path / "notes").write_text("some notes " * 100)
    for path, change in ((tmp_path / "other", "CREATE TABLE t (a)"), (gallery.path, "PRAGMA user_version=2")):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(change)
    for name, cause in (("notes", "not a database"), ("other", "not a gallery"), (gallery.path, "version 2")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=cause):
            Gallery(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_the_index_agrees_with_comparing_each_pair(tmp_path, metric):
    recognizer = recognizer_for(ModelOptions(recognizer=str(write_recognizer(tmp_path, metric=metric))), None)

    @given(st.lists(st.sampled_from("abcdef"), min_size=1, max_size=20), st.integers(0, 99))
    def agrees(owners, seed):
        query, *vectors = np.random.default_rng(seed).normal(size=(len(owners) + 1, 16)).astype(np.float32)
        scores = sorted((recognizer.similarity(query, each), owner) for each, owner in zip(vectors, owners))
        best = sorted({owner: score for score, owner in scores}.items(), key=lambda each: -each[1])[:3]
        found = (
            EmbeddingIndex(owners, np.array(vectors))
            .identify(query, recognizer, IdentifyOptions())
            .candidates
        )
        assert [(each.name, pytest.approx(each.similarity, abs=1e-4)) for each in found] == best

    agrees()


def test_the_commands(examples, dlib, tmp_path):
    photos, file = (examples / "grace_hopper.jpg", examples / "astronaut.png"), ("--gallery", tmp_path / "g")
    assert talkface("gallery", "add", ODD_NAME, photos[0], *file, "--recognizer", dlib).returncode == 0
    run = talkface("analyze", *photos, "--identify", "--json", *file, "--recognizer", dlib)
    assert [json.loads(line)["faces"][0]["name"] for line in run.stdout.splitlines()] == [ODD_NAME, None]
    assert talkface("gallery", "list", *file).stdout == f"{ODD_NAME}: 1 face\n"
    assert talkface("gallery", "remove", ODD_NAME, *file).returncode == 0
    assert Gallery(tmp_path / "g").people() == []
    assert "--gallery does nothing without --identify" in talkface("analyze", photos[0], *file).stderr
