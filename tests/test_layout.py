"""The shape of the project: the rules of docs/architecture.md that a test can check."""

import ast
import inspect
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import animate
from talkface.pipelines.animation import plan
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.options.files import ANIMATE_FILES
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.render.request import parse_request
from talkface.pipelines.runtime.models import REGISTRY

ROOT = Path(__file__).parents[1]
PUBLIC_API = (
    "pipelines analysis animation captions dubbing extraction gallery gallery_owners inspection live search "
    "availability narration preloading presentation scripts speakers streaming transcription voices"
)
FOUNDATIONS = "arrays context errors limits progress sql"
# A module may import from its own row or a lower one.
LAYERS = [
    "app",
    PUBLIC_API,
    "render",
    "compose scenes",
    "options.video options.live options.presentation options.subject",
    "engines",
    "motion",
    "speech",
    "tracking matting identity faceset",
    "faces options.faces",
    "media",
    "runtime",
    "options",
    FOUNDATIONS,
]
# The application may use the public API, and the libraries that are not stages of a pipeline.
OPEN_TO_APP = {*PUBLIC_API.split(), *FOUNDATIONS.split(), "media", "options", "runtime"}
# Within the stages, it may use only the engine registry and the two modules that the manual documents.
STAGE_MODULES_OPEN_TO_APP = {"engines", "motion.driving", "motion.track"}
SOURCES = [path for folder in ("app", "pipelines") for path in sorted((ROOT / folder).rglob("*.py"))]


def layer(module):
    parts = module.removeprefix("talkface.").removesuffix(".__init__").split(".")
    names = [parts[0]] if parts[0] == "app" or len(parts) == 1 else [".".join(parts[1:3]), parts[1]]
    return next(index for name in names for index, row in enumerate(LAYERS) if name in row.split())


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield node.module


def test_imports_point_one_way():
    wrong = [
        f"{name} imports {module}"
        for path in SOURCES
        for name in [".".join(path.relative_to(ROOT).with_suffix("").parts)]
        for module in imports(path)
        if module.split(".")[0] in ("training", "benchmarks", "tests")
        or (module.startswith("talkface.") and layer(module) < layer(name))
    ]
    assert not wrong


def module_of(package, name):
    """Returns the module that `from package import name` uses, which is `name` itself if that is a module."""
    path = ROOT.joinpath(*package.split(".")[1:], name)
    is_module = path.is_dir() or path.with_suffix(".py").is_file()
    return f"{package}.{name}" if is_module and name.islower() else package


def test_the_application_calls_only_the_public_api():
    used = {(path, alias.name) for path, node in nodes_in("app", ast.Import) for alias in node.names}
    for path, node in nodes_in("app", ast.ImportFrom):
        used |= {(path, module_of(node.module, alias.name)) for alias in node.names}
    for path, node in nodes_in("app", ast.Constant):  # A kind of video names its functions in strings.
        used |= {(path, module) for module in re.findall(r"^(talkface[\w.]+):\w+$", str(node.value))}
    prefix = "talkface.pipelines."
    used = {(path, module.removeprefix(prefix)) for path, module in used if module.startswith(prefix)}
    assert ("app/kinds.py", "animation") in used
    assert not [
        f"{path} uses {module}"
        for path, module in sorted(used)
        if module.split(".")[0] not in OPEN_TO_APP and module not in STAGE_MODULES_OPEN_TO_APP
    ]


@pytest.mark.parametrize(
    ("library", "folder"),
    [("ffmpeg", "pipelines/media"), ("fastapi", "app"), ("dbos", "app/jobs"), ("typer", "app/cli")],
)
def test_a_library_stays_in_its_folder(library, folder):
    users = [path for path in SOURCES if any(m.split(".")[0] == library for m in imports(path))]
    assert users
    assert all(path.is_relative_to(ROOT / folder) for path in users)


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert {".".join(["talkface", *path.parent.relative_to(ROOT).parts]) for path in SOURCES} <= set(listed)


def test_a_video_of_recorded_speech_imports_no_parser_of_text():
    code = "import sys; from talkface.pipelines import animate, dub; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "talkface.pipelines.dubbing" in loaded
    assert not {"chardet", "markdown_it", "pysubs2"} & set(loaded)


def test_importing_dubs_and_presentations_loads_none_of_scipys_slow_parts():
    code = "import sys; from talkface.pipelines import dub, present; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert "talkface.pipelines.dubbing" in loaded.split()
    assert not {"scipy.cluster", "scipy.ndimage", "scipy.optimize"} & set(loaded.split())


def test_lite_on_a_cpu_never_imports_torch(examples, tmp_path):
    script = (
        "import sys; from talkface.pipelines import animate; "
        "animate(*sys.argv[1:], fps=2, device='cpu'); print('torch' in sys.modules)"
    )
    arguments = examples / "astronaut.png", examples / "speech.wav", tmp_path / "out.mp4"
    assert subprocess.check_output([sys.executable, "-c", script, *arguments], text=True) == "False\n"


def nodes_in(folder, kind):
    for path in SOURCES:
        if path.is_relative_to(ROOT / folder):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, kind):
                    yield path.relative_to(ROOT).as_posix(), node


def test_only_cogs_adapter_names_an_engine():
    engine = re.compile(rf"\b({'|'.join(ENGINES)}|v-express)\b")
    naming = {name for name, node in nodes_in("app", ast.Constant) if engine.search(str(node.value))}
    assert all(re.search("prediction|cog", name) for name in naming), naming


def test_no_code_reads_the_wording_of_progress():
    reading = [
        f"{name}:{node.lineno}"
        for name, node in nodes_in(".", (ast.Compare, ast.Call))
        if re.search(r"""\.stage(\.\w+with\(|\.remove|( ==| !=| in) \(?['"])""", ast.unparse(node))
    ]
    assert not reading


def test_motion_knows_no_pixels():
    imported = {
        alias.name for _, node in nodes_in("pipelines/motion", ast.ImportFrom) for alias in node.names
    }
    assert "Floats" in imported
    assert not imported & {"Image", "read_frames", "read_image"}


@pytest.mark.parametrize("folder", ["pipelines/engines", "pipelines/compose"])
def test_engines_and_compose_neither_decode_video_nor_detect_faces(folder):
    imported = {alias.name for _, node in nodes_in(folder, ast.ImportFrom) for alias in node.names}
    assert "Layer" in imported
    readers = {"open_video", "read_frames", "read_native_frames", "read_image"}
    assert not imported & {*readers, "builtin_pack", "detect_faces", "find_faces", "load_pack"}


def test_the_benchmarks_baseline_imports_nothing_of_the_product():
    modules = list(imports(ROOT / "benchmarks/everything/baseline.py"))
    assert "onnxruntime" in modules
    assert not [module for module in modules if module.startswith("talkface")]


def test_the_declared_files_are_those_that_animate_takes():
    parameters = {**inspect.signature(plan).parameters, **inspect.signature(parse_request).parameters}
    files = [name for name, parameter in parameters.items() if "pathlib.Path" in str(parameter.annotation)]
    others = {"output", "captions", "translation_file", "checkpoints", "models", "subject_files"}
    assert set(files) - others == {file.name for file in ANIMATE_FILES}


def test_every_option_of_an_engine_is_offered():
    for description in ENGINES.values():
        assert description.options.model_fields.keys() <= AnimateOptions.model_fields.keys()
        assert set(description.trial_options) <= set(AnimateOptions.model_fields)
        assert set(description.models) <= set(REGISTRY)


def test_a_render_leaves_the_process_as_it_was(examples, tmp_path):
    def state():
        return cv2.getNumThreads(), dict(os.environ), sys.stdout, PIL.Image.MAX_IMAGE_PIXELS, np.geterr()

    during, threads = [], cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        before = state()
        files = examples / "astronaut.png", examples / "speech.wav", tmp_path / "out.mp4"
        animate(*files, fps=2, max_size=256, on_progress=lambda _: during.append(state()))
        assert all(each == before for each in [*during, state()])
    finally:
        cv2.setNumThreads(threads)


def test_only_a_process_entry_sets_process_wide_state():
    setters = (
        r"setNumThreads|set_num_threads|threadpool_limits|redirect_stdout|sdpa_kernel|os\.chdir|os\.putenv"
    )
    setters += r"|os\.environ(\[.*\] =|\.setdefault|\.update)|register_allocator|torch\.backends\.[\w.]+ ="
    pipelines = (path for path in SOURCES if path.is_relative_to(ROOT / "pipelines"))
    setting = {
        path.relative_to(ROOT / "pipelines").as_posix()
        for path in pipelines
        if re.search(setters, path.read_text("utf-8"))
    }
    # The first turns ONNX Runtime's telemetry off on import, and the others start processes.
    assert setting == {"__init__.py", "runtime/processes/settings.py", "runtime/inference/provider_check.py"}
