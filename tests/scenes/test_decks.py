"""PowerPoint files as sources, with slides from a PDF, a folder or LibreOffice."""

import gc
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml.ns import qn

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, LimitError, UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.scenes import libreoffice
from talkface.pipelines.scenes.pptx import open_package
from talkface.pipelines.scenes.reading import read_presentation
from talkface.pipelines.scenes.slides import open_pages
from tests.scenes.decks import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    RED,
    colours_of,
    make_deck,
    nearest_colour,
    needs_libreoffice,
    save_deck,
    save_pdf,
    save_picture,
    save_with_libreoffice,
)

SHOWN = [RED, BLUE, GREY]


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    return save_deck(tmp_path_factory.mktemp("deck") / "lesson.pptx")


@pytest.fixture(scope="module")
def pdf(deck):
    return save_pdf(deck.with_suffix(".pdf"), SHOWN)


def assert_is_the_lesson(scenes):
    assert [(scene.location, scene.title, [turn.script for turn in scene.turns]) for scene in scenes] == [
        ("Slide 1", "The Moon", ["It has no light of its own.\n\nCafé [pause 1s] two.\nSame paragraph."]),
        ("Slide 3", "Phases", []),
        ("Slide 4", None, ["Goodbye."]),
    ]
    assert colours_of(scenes) == SHOWN


def rewritten(deck, path, *replacements):
    with ZipFile(deck) as old, ZipFile(path, "w", ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name)
            for before, after in replacements:
                content = content.replace(before, after)
            new.writestr(name, content)
    return path


@pytest.mark.parametrize("colours", [SHOWN, COLOURS], ids=["without hidden slides", "with them"])
def test_notes_are_the_script_and_a_pdf_gives_the_slides(deck, tmp_path, colours):
    assert_is_the_lesson(read_presentation(deck, slides=save_pdf(tmp_path / "a.pdf", colours)).scenes)


def test_a_folder_is_read_in_the_order_of_its_numbers(deck, tmp_path):
    for name, colour in {"Slide1.PNG": RED, "Slide2.jpg": BLUE, "Slide10.PNG": GREY}.items():
        save_picture(tmp_path / name, colour)
    for name in ("Thumbs.db", "._Slide1.PNG", "notes.txt"):
        (tmp_path / name).write_text("not a slide")
    presentation = read_presentation(deck, slides=tmp_path)
    assert_is_the_lesson(presentation.scenes)
    assert tmp_path / "Slide10.PNG" in presentation.files


@needs_libreoffice
def test_a_deck_that_libreoffice_saved_is_drawn_by_libreoffice(deck, tmp_path):
    scenes = read_presentation(save_with_libreoffice(deck, "pptx", tmp_path)).scenes
    assert_is_the_lesson(scenes)
    assert scenes[0].slide.draw((1920, 1080)).shape == (1080, 1440, 3)
    folder = scenes[0].slide.path.parent
    del scenes
    gc.collect()
    assert not folder.exists()


def test_a_show_and_strict_open_xml_are_read(deck, pdf, tmp_path):
    show = (b"presentationml.presentation.main", b"presentationml.slideshow.main")
    strict = [
        (f"schemas.openxmlformats.org/{name}/2006".encode(), f"purl.oclc.org/ooxml/{name}".encode())
        for name in ("officeDocument", "presentationml", "drawingml")
    ]
    assert_is_the_lesson(
        read_presentation(rewritten(deck, tmp_path / "a.ppsx", show, *strict), slides=pdf).scenes
    )


def test_slides_follow_the_decks_order_and_struck_out_words_are_not_said(tmp_path):
    deck = make_deck([("A", "First."), ("B", "Second.")], hidden=())
    run = deck.slides[0].notes_slide.notes_text_frame.paragraphs[0].add_run()
    run.text = " Wrong."
    run.font._element.set("strike", "sngStrike")
    order = deck.slides._sldIdLst
    order.append(order[0])
    deck.save(tmp_path / "a.pptx")
    scenes = read_presentation(tmp_path / "a.pptx", slides=save_pdf(tmp_path / "a.pdf", [RED, BLUE])).scenes
    assert [scene.turns[0].script for scene in scenes] == ["Second.", "First."]


def test_every_problem_is_reported_at_once_by_slide(tmp_path):
    slides = [("A", "Wait [puase 2s]."), ("B", "Hidden <br>"), ("C", "Fine."), ("D", "One<br>two")]
    with pytest.raises(InputError) as raised:
        read_presentation(save_deck(tmp_path / "a.pptx", slides), slides=save_pdf(tmp_path / "a.pdf", [RED]))
    heading, count, tag, html = str(raised.value).splitlines()
    assert heading == "a.pptx has 3 problems:"
    assert count.startswith("a.pdf has 1 page, but a.pptx has 4, of which 3 are not hidden.")
    assert tag.startswith("Slide 1: [puase 2s] is not a tag.")
    assert html.startswith("Slide 4: The script has HTML")


def test_without_libreoffice_the_error_says_to_export_a_pdf(deck, monkeypatch):
    with pytest.raises(InputError, match=r"Export the deck as a PDF, and give that as the slides\.$"):
        read_presentation(deck, uploads={})  # An uploaded deck never reaches LibreOffice.
    monkeypatch.setattr(libreoffice, "PROGRAMS", ())
    with pytest.raises(InputError, match=r"as a PDF.*--slides, or install LibreOffice"):
        read_presentation(deck)


def test_the_wrong_kind_of_file_is_named(deck, pdf, tmp_path):
    with ZipFile(tmp_path / "a.odp", "w") as archive:
        archive.writestr("content.xml", "<a/>")
    (tmp_path / "a.ppt").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    (tmp_path / "cut.pptx").write_bytes(deck.read_bytes()[:9000])
    (tmp_path / "cut.pdf").write_bytes(pdf.read_bytes()[:200])
    for source, slides, cause in [
        (tmp_path / "a.odp", pdf, r"another kind of document, so save it as .*\.pptx"),
        (tmp_path / "a.ppt", pdf, "old format or has a password"),
        (tmp_path / "cut.pptx", pdf, "damaged or cut off"),
        (pdf, None, "a PDF has no script"),
        (deck, tmp_path / "cut.pdf", "cut.pdf: it is not a PDF, or it is damaged"),
    ]:
        with pytest.raises(UnreadableFileError, match=cause):
            read_presentation(source, slides=slides)
    with pytest.raises(InputError, match="no speaker notes"):
        read_presentation(save_deck(tmp_path / "silent.pptx", [("A", None), ("B", "Hidden.")]), slides=pdf)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"slides": 3}, "has more than 3 slides"),
        ({"deck_bytes": 5000}, "bytes, and the limit is 5,000"),
        ({"unpacked_bytes": 50_000}, "unpacks to .* the limit is 50,000"),
    ],
)
def test_a_deck_past_a_limit_is_refused(deck, pdf, limit, message):
    with pytest.raises(LimitError, match=message):
        read_presentation(deck, Context(Limits(**limit)), slides=pdf)


def test_an_exception_from_the_progress_callback_cancels_the_reading(deck, pdf):
    def cancel(progress):
        raise RuntimeError("canceled")

    with pytest.raises(RuntimeError, match="canceled"):
        read_presentation(deck, Context(on_progress=cancel), slides=pdf)


def test_a_pages_digest_changes_only_with_that_page(tmp_path):
    before, after = (
        [page.digest((64, 36)) for page in open_pages(save_pdf(tmp_path / "a.pdf", colours), Limits())]
        for colours in ([RED, BLUE], [RED, GREEN])
    )
    assert before[0] == after[0]
    assert before[1] != after[1]


@pytest.fixture
def server():
    """A web server that records the paths that it is asked for."""
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def parse_request(self):
            asked.append(self.raw_requestline.split()[1].decode())
            return super().parse_request()

    with HTTPServer(("127.0.0.1", 0), Recorder) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{listening.server_port}", asked
        listening.shutdown()


def deck_with_links(path, address):
    """Saves a deck with a green picture, and with a linked picture, an SVG that has a link, and macros."""
    deck = make_deck([("A", "Hello.")], hidden=())
    slide, picture = deck.slides[0], str(save_picture(path.with_suffix(".png"), GREEN))
    slide.shapes.add_picture(picture, 0, 0, deck.slide_width // 2, deck.slide_height)

    def point_picture(shapes, attribute, relationship):
        shape = slide.shapes.add_picture(picture, deck.slide_width // 2, 0, 500_000, 500_000).element
        blip = shape.find(f".//{qn('a:blip')}")
        del blip.attrib[qn("r:embed")]
        blip.set(qn(attribute), relationship)
        shapes.element.append(shape)

    def add_part(name, kind, content):
        return slide.part.relate_to(Part(PackURI(name), "image/png", deck.part.package, content), kind)

    layout = slide.slide_layout
    point_picture(
        layout.shapes, "r:link", layout.part.relate_to(f"{address}/a.png", RELATIONSHIP_TYPE.IMAGE, True)
    )
    svg = f"""<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="9"
        height="9"><image width="9" height="9" xlink:href="{address}/b.png"/></svg>""".encode()
    point_picture(slide.shapes, "r:embed", add_part("/ppt/media/svg.png", RELATIONSHIP_TYPE.IMAGE, svg))
    point_picture(slide.shapes, "r:embed", add_part("/ppt/media/svg.xml", RELATIONSHIP_TYPE.THEME, svg))
    add_part(
        "/ppt/vbaProject.bin", "http://schemas.microsoft.com/office/2006/relationships/vbaProject", b"Sub"
    )
    deck.save(path)
    return path


def test_libreoffices_copy_has_no_link_macro_or_notes(tmp_path):
    with open_package(deck_with_links(tmp_path / "a.pptx", "http://link.invalid"), Limits()) as package:
        libreoffice.write_safe_copy(package, tmp_path / "copy.pptx")
    with ZipFile(tmp_path / "copy.pptx") as copy:
        assert "ppt/media/image1.png" in copy.namelist()
        assert not [name for name in copy.namelist() if "vba" in name or "notes" in name or "svg" in name]
        assert not [name for name in copy.namelist() if b"link.invalid" in copy.read(name)]


@needs_libreoffice
def test_a_deck_makes_libreoffice_fetch_nothing(server, tmp_path):
    address, asked = server
    [scene] = read_presentation(deck_with_links(tmp_path / "a.pptx", address)).scenes
    image = scene.slide.draw((64, 48))
    assert [nearest_colour(image[-2, column]) for column in (2, -2)] == [GREEN, RED]
    assert asked == []


def test_a_linked_picture_is_reported_before_libreoffice_runs(tmp_path, monkeypatch):
    deck = make_deck([("A", "Hello.")], hidden=())
    deck.slides[0].shapes.add_picture(str(save_picture(tmp_path / "a.png", GREEN)), 0, 0)
    deck.save(tmp_path / "a.pptx")
    monkeypatch.setattr(libreoffice, "PROGRAMS", ["false"])
    with pytest.raises(InputError, match=r"b\.pptx: Slide 1: It links to a picture"):
        read_presentation(rewritten(tmp_path / "a.pptx", tmp_path / "b.pptx", (b"r:embed", b"r:link")))
    with pytest.raises(InputError, match=r"LibreOffice could not draw a\.pptx"):
        read_presentation(tmp_path / "a.pptx")
