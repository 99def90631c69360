"""Opens and draws slides, which are pictures, videos or the pages of a PDF."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

import numpy as np
import pypdfium2

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.discovery import media_kind
from talkface.pipelines.media.image.io import read_image, size_of
from talkface.pipelines.media.video.decode import Video, open_video, read_frames
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import check_input, unreadable_error

CHECKED_SIDE_PIXELS = 480  # A picture is decoded at this size to find any damage before the render.
PDFIUM_LOCK = Lock()  # PDFium must never be called from two threads at once, even for different files.


@dataclass(frozen=True)
class Slide:
    path: Path
    aspect: float  # This is its width divided by its height.
    page: int | None = None  # If the file is a PDF, this is the page's index.
    video: Video | None = None
    owner: object = field(default=None, compare=False)  # A temporary file lasts as long as this does.

    def draw(self, size: tuple[int, int], context: Context = Context()) -> Image:
        """Returns the whole slide, with enough pixels for a frame of this size.

        A page is drawn as large as fits in the frame, so it needs no scaling. A video gives its first frame.
        """
        if self.video:
            return _first_frame(self.video, context)
        if self.page is None:
            return read_image(self.path, context, max(size))
        width = max(1, min(size[0], round(size[1] * self.aspect)))
        height = max(1, min(size[1], round(size[0] / self.aspect)))
        return _draw_page(self.path, self.page, width, height)

    def digest(self, size: tuple[int, int]) -> str:
        """Returns a digest that changes whenever the slide would look different in a frame of this size.

        A page's is made from its pixels, so it stays the same when another page of the PDF is edited.
        """
        if self.page is None:
            return str(file_digest(self.path))
        image = self.draw(size)
        return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()


def open_slide(path: Path, context: Context) -> Slide:
    """Opens a picture or a video, and decodes enough of it to find whether it is damaged."""
    check_input(path, context.limits.bytes)
    if media_kind(path, context.limits) == "video":
        video = open_video(path, context)
        width, height = size_of(_first_frame(video, context))
        return Slide(path, width / height, video=video)
    width, height = size_of(read_image(path, context, CHECKED_SIDE_PIXELS))
    return Slide(path, width / height)


def open_pages(path: Path, limits: Limits) -> list[Slide]:
    """Returns a slide for each page of a PDF, without drawing any."""
    check_input(path, limits.deck_bytes)
    with _open_pdf(path) as document:
        if not len(document):
            raise unreadable_error(path, "it has no pages")
        check_slide_count(path, len(document), limits)
        sizes = [document.get_page_size(page) for page in range(len(document))]
    return [Slide(path, width / height, page) for page, (width, height) in enumerate(sizes)]


def check_slide_count(path: Path, count: int, limits: Limits) -> None:
    if count > limits.slides:
        raise LimitError(f"{path.name} has more than {limits.slides:,} slides, which is the limit.")


def _first_frame(video: Video, context: Context) -> Image:
    with closing(read_frames(video, context.limits, indices=[0], exact=True)) as frames:
        return next(frames)[1]


def _draw_page(path: Path, index: int, width: int, height: int) -> Image:
    """Draws a page at exactly this size. The library's own `render` would round each side up."""
    with _open_pdf(path) as document:
        bitmap = pypdfium2.PdfBitmap.new_native(width, height, pypdfium2.raw.FPDFBitmap_BGR, True)
        with closing(bitmap), closing(document[index]) as page:
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
            flags = pypdfium2.raw.FPDF_ANNOT | pypdfium2.raw.FPDF_REVERSE_BYTE_ORDER
            pypdfium2.raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, flags)
            return np.array(bitmap.to_numpy())


@contextmanager
def _open_pdf(path: Path) -> Iterator[pypdfium2.PdfDocument]:
    with PDFIUM_LOCK:
        try:
            with closing(pypdfium2.PdfDocument(path)) as document:
                yield document
        except pypdfium2.PdfiumError as error:
            if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
                raise unreadable_error(path, "it has a password, so export it again without one") from error
            raise unreadable_error(path, "it is not a PDF, or it is damaged or cut off") from error
