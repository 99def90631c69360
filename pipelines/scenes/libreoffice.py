"""Has LibreOffice draw the slides of a PowerPoint file, as the pages of a PDF.

LibreOffice would follow a deck's links to files and addresses. So it is given a copy that holds only slides,
their styles, charts and pictures, with no link, macro, embedded document or SVG, which can have links too.
"""

import os
import posixpath
import re
import shutil
import subprocess
import time
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from zipfile import ZipFile

import psutil
from lxml import etree

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.limits import Limits
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import write_errors
from talkface.pipelines.runtime.processes.child import POLL_SECONDS
from talkface.pipelines.scenes.pptx import Package, Relationship, open_package, relationships_name
from talkface.pipelines.scenes.slides import Slide, open_pages

# LibreOffice's installers for macOS and Windows do not put it on the PATH.
PROGRAMS = (
    "soffice",
    "libreoffice",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"C:\Program Files\LibreOffice\program\soffice.com",
)
START_SECONDS = 120  # LibreOffice may take this long, and `SLIDE_SECONDS` more for each slide.
SLIDE_SECONDS = 5
EXPORT_ADVICE = "Export the deck as a PDF, and give that as the slides"

# The copy keeps pictures, and the XML parts to which relationships of these kinds lead.
XML_KINDS = {
    *("officeDocument", "presProps", "slide", "slideLayout", "slideMaster", "tableStyles", "theme"),
    *("themeOverride", "chart", "chartUserShapes", "diagramData", "diagramLayout", "diagramColors"),
    *("diagramQuickStyle", "diagramDrawing"),
}
OFFICE_NAMESPACE = re.compile(
    r"http://(schemas\.openxmlformats\.org|schemas\.microsoft\.com|purl\.oclc\.org)/"
)
# These are the first bytes of PNG, JPEG, GIF, BMP, TIFF, WebP, EMF and WMF. LibreOffice goes by them too.
PICTURE_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|BM|II\*\0|MM\0\*|RIFF....WEBP|\x01\0\0\0|\xd7\xcd\xc6\x9a|\x01\0\x09\0",
    re.DOTALL,
)
# A new profile already refuses unsigned macros. These settings forbid all macros and links as well.
SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution" oor:op="fuse"><value>true</value></prop>
<prop oor:name="BlockUntrustedRefererLinks" oor:op="fuse"><value>true</value></prop>
</item></oor:items>"""


class _TemporaryFolder:
    """A folder that is deleted once no slide refers to it, or else when the process ends."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="talkface-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def find_libreoffice() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def draw_deck(program: str, deck: Path, count: int, context: Context) -> list[Slide]:
    """Returns the `count` slides of the deck that are not hidden.

    The PDF is not cached, because it also depends on the fonts that are installed.
    """
    output = _TemporaryFolder()
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        copy, profile = Path(name, "deck.pptx"), Path(name, "profile")
        with open_package(deck, context.limits) as package, write_errors(copy):
            write_safe_copy(package, copy)
            (profile / "user").mkdir(parents=True)
            (profile / "user" / "registrymodifications.xcu").write_text(SETTINGS)
        # With a profile of its own, it cannot hand the work to a LibreOffice that the user has open.
        command = [program, f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore"]
        command += ["--infilter=Impress MS PowerPoint 2007 XML", "--convert-to", "pdf"]
        command += ["--outdir", str(output.path), str(copy)]
        _run(command, name, START_SECONDS + SLIDE_SECONDS * count, context)
    pdf = output.path / "deck.pdf"
    pages = open_pages(pdf, context.limits) if pdf.exists() else []
    if len(pages) != count:
        raise InputError(
            f"LibreOffice could not draw {deck.name}, perhaps because it lacks Impress. {EXPORT_ADVICE}."
        )
    return [replace(page, owner=output) for page in pages]


def write_safe_copy(package: Package, path: Path) -> None:
    """Copies the parts that drawing needs, and removes every relationship to anything else."""
    with ZipFile(path, "w") as copy:
        copy.writestr("[Content_Types].xml", etree.tostring(package.parse("[Content_Types].xml")))
        parts, is_safe = [""], dict[Relationship, bool]()
        for part in parts:  # The list grows as more parts are found.
            if part:
                copy.writestr(part, package.read(part, Limits.image_bytes))
            if (name := relationships_name(part)) not in package.names:
                continue
            relationships, root = package.relationships(part), package.parse(name)
            for element in list(root):
                relationship = relationships.pop(element.get("Id"), Relationship("", None))
                if relationship not in is_safe:
                    is_safe[relationship] = _is_safe(package, relationship)
                    if is_safe[relationship] and relationship.target not in parts:
                        parts.append(str(relationship.target))
                if is_safe[relationship]:  # The target is stated again, so LibreOffice gets the one checked.
                    element.set("Target", _relative_name(str(relationship.target), part))
                    element.attrib.pop("TargetMode", None)
                else:
                    root.remove(element)
            copy.writestr(name, etree.tostring(root))


def _relative_name(target: str, part: str) -> str:
    return posixpath.relpath(f"/{target}", f"/{posixpath.dirname(part)}")


def _is_safe(package: Package, relationship: Relationship) -> bool:
    if relationship.target is None or relationship.target not in package.names:
        return False
    if relationship.kind == "image":
        return bool(PICTURE_START.match(package.read(relationship.target, Limits.image_bytes)))
    if relationship.kind not in XML_KINDS:
        return False
    root = package.parse(relationship.target)
    is_office = OFFICE_NAMESPACE.match(etree.QName(root).namespace or "")
    return bool(is_office) and root.find(".//{*}svg") is None and not root.getroottree().docinfo.doctype


def _run(command: list[str], scratch: str, seconds: float, context: Context) -> None:
    """Runs LibreOffice until it ends, its time is up, or the progress callback cancels the work."""
    quiet, deadline = subprocess.DEVNULL, time.monotonic() + seconds
    environment = os.environ | {"TMPDIR": scratch}
    with psutil.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment) as process:
        try:
            while process.poll() is None:
                if time.monotonic() > deadline:
                    raise InputError(f"LibreOffice did not finish in {seconds:g} s. {EXPORT_ADVICE}.")
                context.report(Stage.CHECKING)
                time.sleep(POLL_SECONDS)
        finally:
            with suppress(psutil.Error):  # The command is a script that starts the real program.
                for each in [*process.children(recursive=True), process]:
                    each.kill()
