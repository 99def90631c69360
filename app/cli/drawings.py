"""Writes the pictures of `--annotate` and `--sheet`. Each is tagged, so that no other file is replaced."""

import os
from pathlib import Path

import PIL.Image
from PIL.ExifTags import Base as Tag

from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.media.image.drawing_tag import SOFTWARE, is_drawing
from talkface.pipelines.runtime.files import atomic_write, check_output, write_errors

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def drawing_paths(images: list[Path], target: Path) -> dict[Path, Path]:
    """Returns where each picture's drawing goes. Refuses a `target` that would overwrite another file."""
    one_file = target.suffix.lower() in SUFFIXES and not target.is_dir()
    is_other_picture = target.suffix.lower() in PIL.Image.registered_extensions()
    if not one_file and not target.is_dir() and (target.exists() or is_other_picture):
        raise OptionError(f"--annotate needs a .png, .jpg or .webp file, or a folder, not {target}.")
    paths = {image: target if one_file else target / f"{image.name}.faces.jpg" for image in images}
    if len({str(path).casefold() for path in paths.values()}) < len(paths):
        raise OptionError(
            "--annotate would put two pictures in one file: give a folder, and differently named pictures."
        )
    check_output(target, *images)
    for path in paths.values():
        check_replaceable(path, "--annotate")
    if not one_file:
        with write_errors(target):
            target.mkdir(exist_ok=True)
    return paths


def check_replaceable(path: Path, flag: str) -> None:
    """Refuses to replace a photo, which a command such as `--annotate *.png` would do by accident."""
    if os.path.lexists(path) and not is_drawing(path):
        raise InputError(f"{flag} would replace {path}: delete it first, or choose another name.")


def write_drawing(path: Path, image: Image) -> None:
    exif = PIL.Image.Exif()
    exif[Tag.Software] = SOFTWARE
    with atomic_write(path) as draft:
        try:
            PIL.Image.fromarray(image).save(draft, exif=exif, quality=95, compress_level=1)
        except ValueError as error:  # A side is too long for WebP.
            raise OSError(error) from error
