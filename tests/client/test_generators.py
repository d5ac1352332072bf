"""Two generators of clients take the service's OpenAPI document without a warning."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests

# They install a program and write hundreds of files, so they run with the other slow installs.
pytestmark = pytest.mark.packaging

USE_THE_PYTHON_CLIENT = """
import os
from generated import AuthenticatedClient
from generated.api.batches import get_batch
from generated.api.submissions import submit_urls
from generated.models import NewBatch

client = AuthenticatedClient(os.environ["CRAWLME_URL"], os.environ["CRAWLME_API_KEY"])
receipt = submit_urls.sync(client=client, body=NewBatch(urls=["https://example.com/a"]))
print(get_batch.sync(receipt.data.batch_id, client=client).data.total)
"""


@pytest.fixture
def run_beside_the_document(installed, tmp_path):
    document = requests.get(f"{installed.url}/api/v2/openapi.json").content
    (tmp_path / "openapi.json").write_bytes(document)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_openapi_python_client(run_beside_the_document, spent):
    options = ["--path=openapi.json", "--meta=none", "--output-path=generated"]

    said = run_beside_the_document(
        "openapi-python-client", "generate", "--fail-on-warning", *options
    )

    assert said.split() == ["Generating", "generated"]
    assert run_beside_the_document(sys.executable, "-c", USE_THE_PYTHON_CLIENT) == "1\n"
    assert spent() == 1


def test_openapi_typescript(run_beside_the_document, tmp_path):
    shutil.copytree(Path(__file__).parent / "generators", tmp_path, dirs_exist_ok=True)
    run_beside_the_document("npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts")
    programs = tmp_path / "node_modules" / ".bin"

    said = run_beside_the_document(programs / "openapi-typescript", "openapi.json", "-o", "api.ts")

    assert len(said.splitlines()) == 2, said  # Its name, and the file that it wrote.
    assert run_beside_the_document(programs / "tsc", "--strict", "--noEmit", "api.ts") == ""
    assert "submit_urls: {" in (tmp_path / "api.ts").read_text()
