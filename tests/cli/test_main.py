import subprocess
import sys
from importlib.metadata import version

from talkface.app.cli.main import COMMANDS
from tests.cli.command import TALKFACE, talkface


def test_help_lists_every_command_and_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *TALKFACE[1:], "--help"], capture_output=True, text=True
    )
    assert all(f"\n  {name} " in run.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "cv2", "torch", "onnxruntime", "fastapi", "dbos", "huggingface_hub"}


def test_a_misspelt_command_is_a_usage_error():
    run = talkface("animat")
    assert run.returncode == 2
    assert "Did you mean 'animate'" in run.stderr


def test_the_version():
    assert talkface("--version").stdout.split() == ["talkface", version("talkface")]
