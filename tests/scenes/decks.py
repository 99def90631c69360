"""Makes decks with python-pptx, and PDFs and pictures whose slides can be told apart by their colour."""

import shutil
import subprocess

import PIL.Image
import pptx
import pytest
from pptx.dml.color import RGBColor

RED, GREEN, BLUE, GREY = COLOURS = [(200, 0, 0), (0, 200, 0), (0, 0, 200), (100, 100, 100)]
# Each slide has a title and notes. The second is hidden, and the third has no notes.
LESSON = [
    ("The Moon", "It has no light of its own.\nCafé [pause 1s] two.\vSame paragraph."),
    ("Draft", "Never said."),
    ("Phases", None),
    ("Phases", "Goodbye."),
]

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")


def make_deck(slides=LESSON, hidden=(1,)):
    deck = pptx.Presentation()
    for index, (title, notes) in enumerate(slides):
        slide = deck.slides.add_slide(deck.slide_layouts[5])
        slide.shapes.title.text = title
        slide.background.fill.solid()
        slide.background.fill.fore_color.rgb = RGBColor(*COLOURS[index % len(COLOURS)])
        if notes is not None:
            slide.notes_slide.notes_text_frame.text = notes
        if index in hidden:
            slide.element.set("show", "0")
    return deck


def save_deck(path, *arguments, **keywords):
    make_deck(*arguments, **keywords).save(path)
    return path


def save_pdf(path, colours):
    first, *others = (PIL.Image.new("RGB", (160, 90), colour) for colour in colours)
    first.save(path, save_all=True, append_images=others)
    return path


def save_picture(path, colour):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (160, 90), colour).save(path)
    return path


def save_with_libreoffice(path, suffix, folder):
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--convert-to", suffix, "--outdir", folder, path], check=True)
    return folder / path.with_suffix(f".{suffix}").name


def nearest_colour(pixel):
    return min(COLOURS, key=lambda colour: sum(abs(int(a) - b) for a, b in zip(pixel, colour)))


def colours_of(scenes):
    """Returns the colour of each scene's slide, or None for a scene without one."""
    return [scene.slide and nearest_colour(scene.slide.draw((64, 64))[-2, 1]) for scene in scenes]
