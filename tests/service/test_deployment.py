"""The deployment files, against what they repeat. `.ci/deployment` runs them."""

import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from panoseg_service.settings import Settings

ROOT = Path(__file__).parents[2]


def test_the_image_pins_every_dependency_at_a_version_that_the_project_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "docker" / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["onnx-gpu"]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier, needed


def test_compose_passes_on_every_setting_and_the_hubs_variables():
    passed = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["panoseg"]["environment"]
    settings = {f"PANOSEG_{name.upper()}" for name in Settings.model_fields.keys() - {"host", "port"}}
    assert passed.keys() == settings | {"HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE"}


def test_the_image_and_both_packages_use_the_projects_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert f"ARG PYTHON=python:{version}." in (ROOT / "Dockerfile").read_text()
    for package in (ROOT, ROOT / "client"):
        assert tomllib.loads((package / "pyproject.toml").read_text())["project"]["requires-python"] == f">={version}"
