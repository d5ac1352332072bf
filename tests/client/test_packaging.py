"""The client as it is installed, in an environment that has no Django."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.client.conftest import urls
from tests.crawlme.ops.test_packaging import run as sh
from tests.support.service import ROOT

pytestmark = pytest.mark.packaging


def from_a_wheel(checkout):
    sh(sys.executable, "-m", "build", "--outdir", checkout / "dist", checkout / "client")
    return str(next((checkout / "dist").glob("*.whl")))


def from_a_git_url(checkout):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Everything"]):
        sh("git", *command, cwd=checkout)
    return f"git+{checkout.as_uri()}#subdirectory=client"


@pytest.mark.parametrize("origin", [from_a_wheel, from_a_git_url])
def test_the_installed_command_submits(origin, spent, tmp_path, monkeypatch):
    checkout, venv = tmp_path / "checkout", tmp_path / "venv"
    unwanted = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT / "client", checkout / "client", ignore=unwanted)
    shutil.copy(ROOT / "pyproject.toml", checkout)
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.chdir(tmp_path)
    sh(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    sh(*pip, "install", "--no-compile", "-c", ROOT / "requirements-dev.lock", origin(checkout))
    shutil.rmtree(checkout)
    program = venv / "bin" / "crawlme-client"

    result = json.loads(sh(program, "submit", *urls(2), "--json"))
    without_the_extra = subprocess.run([program, "mcp"], capture_output=True, text=True)

    assert (result["accepted"], spent()) == (2, 2)
    assert (without_the_extra.returncode, "extra `mcp`" in without_the_extra.stderr) == (2, True)
    assert list(venv.glob("lib/*/site-packages/crawlme_client/py.typed"))
    assert not list(venv.glob("lib/*/site-packages/django"))
