"""The README's examples, run from an installed wheel outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import httpx
import numpy as np
import pytest

from talkface.pipelines.media.video.decode import open_video
from tests.conftest import ROOT
from tests.footage import pixels, write_footage
from tests.media.make import frame_total, samples
from tests.service.processes import Server

PACKAGES = ["app", "configs", "model_ckpts", "pipelines"]
README = (ROOT / "README.md").read_text("utf-8")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def examples(language):
    return "".join(re.findall(f"```{language}\n(.*?)```", README, re.DOTALL))


@pytest.fixture(scope="module")
def tracked():
    return run("git", "ls-files", cwd=ROOT).splitlines()


@pytest.fixture(scope="module")
def wheel(tracked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in tracked:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, folder / name)
    uncompressed = "-C--build-option=--compression=stored"  # Deflating the models takes half the time.
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", uncompressed, cwd=folder)
    return next((folder / "dist").glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Options for `run`: a folder with the examples, and an environment in which the wheel comes first."""
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("elsewhere")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    shutil.copytree(ROOT / "examples", folder / "examples")
    env = os.environ | {"PYTHONPATH": str(site), "PATH": f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    where = "from talkface.pipelines.runtime import paths; print(paths.__file__, paths.BUNDLED_MODELS)"
    assert run(sys.executable, "-c", where, cwd=folder, env=env).count(str(site)) == 2
    return {"cwd": folder, "env": env}


def test_the_wheel_holds_every_file_and_one_name(wheel, tracked):
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == {f"talkface/{name}" for name in tracked if name.split("/")[0] in PACKAGES}


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_readmes_commands(installed, tmp_path):
    before, after = re.split(r"^talkface serve.*\n", examples("sh"), flags=re.MULTILINE)
    folder = installed["cwd"]
    (folder / "examples/lesson.txt").write_text("Look up.")  # the whole lesson takes a minute to say
    (folder / "examples/conversation.md").write_text("Ann: Look up.\n\nBo: Why?")
    small = "talkface present --size 320x180 --fps 2"  # 1080p at 30 fps would take most of this test's time
    run("sh", "-ec", before.replace("talkface present", small), **installed)
    launcher = [shutil.which("talkface", path=installed["env"]["PATH"])]
    server = Server(tmp_path, launcher=launcher, env=installed["env"])
    try:
        server.ready()
        assert "<html" in httpx.get(server.url, trust_env=False).text
        run("sh", "-ec", after.replace("http://127.0.0.1:8000", server.url), **installed)
    finally:
        server.close()
    for name in ("demo.mp4", "dubbed.mp4", "presenter.webm", "served.mp4"):
        assert frame_total(folder / name) == 165, name
    assert frame_total(folder / "french.mp4") >= 165 and "Bonjour" in (folder / "french.fr.vtt").read_text()
    assert frame_total(folder / "lesson.mp4") and "Look up." in (folder / "lesson.srt").read_text()
    assert len(open_video(folder / "moon.mp4").header.chapters) > 1 and frame_total(folder / "talk.mp4")


def test_the_readmes_python(installed):
    assert run(sys.executable, "-c", examples("python"), **installed) == "1\n"
    assert frame_total(installed["cwd"] / "out.mp4") == 165


def test_a_dub_from_text_with_burned_captions(installed, tmp_path):
    """It needs the voice's process and the font that ships."""
    footage, plain, burned = (tmp_path / f"{name}.mp4" for name in ("footage", "plain", "burned"))
    write_footage(footage)
    for output, flags in ((plain, []), (burned, ["--burn-captions"])):
        run("talkface", "dub", footage, "--text", "Good night.", "-o", output, *flags, **installed)
    assert np.abs(samples(burned)).max() > 0.3
    changed = np.abs(pixels(burned).astype(int) - pixels(plain)).mean(axis=(0, 2, 3))  # in each row
    top, bottom = np.array_split(changed, 2)
    assert bottom.max() > 10 * top.max()


def test_links_in_the_docs_lead_somewhere(tracked):
    def prose(page):
        """A link or a heading in a block of code is only an example."""
        return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)

    def anchors(page):
        headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (ROOT / name for name in tracked if name.endswith(".md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken
