import re

import pytest

from providers.connections.setup import add_provider
from providers.registry import adapter_class, kinds
from tests.support.dispatch import drain
from tests.support.service import ROOT
from tests.support.stand_in import Answer, StandIn

pytestmark = pytest.mark.once


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The example in docs/providers.md, laid out as an installer would leave it."""
    page = (ROOT / "docs" / "providers.md").read_text()
    (tmp_path / "acme_crawlme.py").write_text(re.search("```python\n(.*?)```", page, re.S)[1])
    group, name, target = re.search(r'entry-points\."(.+)"]\n(\w+) = "(.+)"', page).groups()
    record = tmp_path / "acme_crawlme-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-crawlme\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    adapter_class.cache_clear()


def test_the_documented_adapter_works_from_a_package_of_its_own(installed, api, started):
    def acme(call):
        if call.headers["Authorization"] != "Bearer open-sesame":
            return Answer(401)
        results = [{"url": url, "taken": url.endswith("good")} for url in call.json["urls"]]
        return Answer(200, {"results": results})

    assert "acme" in kinds()
    add_provider("acme", {"endpoint": started(StandIn(acme)).url, "api_key": "open-sesame"})
    batch = api.submit(["https://a.example/good", "https://b.example/bad"]).json()["data"]
    drain()
    rows = api.data(f"batches/{batch['batch_id']}/submissions")["submissions"]
    assert ([row["status"] for row in rows], api.balance) == (["SUCCESS", "FAILED"], 999)
