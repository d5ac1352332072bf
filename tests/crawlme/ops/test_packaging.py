"""The product as it is installed, away from the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import requests

from tests.support.service import ROOT, environment
from tests.support.stores import wait_until

pytestmark = pytest.mark.packaging


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """What a commit of the checkout would hold."""
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def from_a_wheel(source, venv):
    """With only the dependencies that the wheel declares, at the locked versions."""
    run(sys.executable, "-m", "build", "--outdir", venv / "dist", source)
    return ["--no-compile", "-c", ROOT / "requirements.lock", *(venv / "dist").glob("*.whl")]


def from_a_git_url(source, venv):
    """With the dependencies borrowed, which keeps it quick. The checkout's own hook is not."""
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Everything"]):
        run("git", *command, cwd=source)
    packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return ["--no-deps", "--ignore-installed", f"git+{source.as_uri()}"]


@pytest.mark.parametrize("origin", [from_a_wheel, from_a_git_url])
def test_the_installed_program_runs_the_main_job(
    origin, source, new_stores, serve, tmp_path, monkeypatch
):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    run(*pip, "install", *origin(source, venv))
    shutil.rmtree(source)
    monkeypatch.chdir(venv)
    where = run(venv / "bin" / "python", "-c", "import submissions; print(submissions.__file__)")
    assert where.startswith(str(venv))

    program = venv / "bin" / "crawlme"
    run(program, "set_option", "rate_limit_per_minute", "100000", env=environment(new_stores))
    service = serve(stores=new_stores, program=[program])
    api = requests.Session()
    api.headers["Authorization"] = "Bearer " + re.search(r"uidx_\w+", service.output)[0]
    urls = ["https://example.com/a", "https://example.com/fail"]
    order = api.post(f"{service.url}/api/v2/submissions", json={"urls": urls}).json()["data"]
    batch = f"{service.url}/api/v2/batches/{order['batch_id']}"
    wait_until(lambda: api.get(batch).json()["data"]["status"] == "PARTIAL")
    assert api.get(f"{service.url}/api/v2/balance").json()["data"]["balance"] == 999

    for path in ("/admin/login/", "/"):
        page = requests.get(service.url + path)
        assets = re.findall(r'"(/static/[^"]+)"', page.text)
        assert page.ok
        assert any(".css" in asset for asset in assets)
        assert all(requests.get(service.url + asset).ok for asset in assets)
