"""The Dockerfile and the compose file, as far as they can be checked without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from talkface.app.settings import ServerSettings
from tests.conftest import ROOT


def run(program, *arguments, **env):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run(
        [program, *arguments], cwd=ROOT, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_dockerfile_passes_hadolint():
    assert run("hadolint", "Dockerfile") == ""


def test_the_compose_file_is_valid_and_publishes_the_api_alone():
    services = json.loads(run("docker-compose", "config", "--format", "json", POSTGRES_PASSWORD="x"))[
        "services"
    ]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert services["api"]["volumes"] == services["worker"]["volumes"]


def test_both_set_only_variables_that_exist():
    text = (ROOT / "Dockerfile").read_text() + (ROOT / "compose.yaml").read_text()
    names = {name.lower() for name in re.findall(r"TALKFACE_(\w+)", text)}
    assert names - set(ServerSettings.model_fields) == {"cache_dir"}


def test_the_build_context_holds_every_package_of_the_wheel():
    allowed = re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text("utf-8"))
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    files = [Path(*name.split(".")[1:], "__init__.py") for name in packages]
    assert [file for file in files if not any(map(file.is_relative_to, allowed))] == []
