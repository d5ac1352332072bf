"""Each recipe is run as it stands, and the client's README shows the same text."""

import asyncio
import json
import os
import runpy
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.client.conftest import urls
from tests.support.service import ROOT

pytestmark = pytest.mark.once

RECIPES = ROOT / "client" / "recipes"


def test_the_readme_shows_each_recipe():
    readme = (ROOT / "client" / "README.md").read_text()

    shown = [path.read_text() in readme for path in RECIPES.iterdir() if path.is_file()]

    assert shown == [True] * 3


def test_the_deploy_step_sends_what_a_deploy_added(on_the_path, site, spent, monkeypatch):
    monkeypatch.setenv("SITE_URL", site.origin())

    for paths in (["/old"], ["/old", "/new"]):
        site.lists("/sitemap.xml", *paths)
        printed = subprocess.check_output([RECIPES / "deploy.sh"], text=True)

    assert (printed, spent()) == ("Submitted 1 URL for 1 credit.\n", 1)


def test_the_publish_hook_pays_once_for_a_revision(spent):
    on_publish = runpy.run_path(str(RECIPES / "publish_hook.py"))["on_publish"]

    first, again = (on_publish("https://example.com/news", 7, 1) for _ in range(2))

    assert (first.accepted, again.replayed, spent()) == (1, True, 1)


def test_the_agents_configuration_starts_a_server_with_a_budget(on_the_path, spent):
    entry = json.loads((RECIPES / "agent.json").read_text())["mcpServers"]["crawlme"]
    entry["env"] = {name: os.environ[name] for name in (*entry["env"], "PYTHONPATH")}

    async def session():
        async with Client(StdioServerParameters(**entry)) as agent:
            await agent.call_tool("submit", {"urls": urls(3), "max_cost": 10})
            return await agent.call_tool("balance", {})

    assert (asyncio.run(session()).structured_content["session_left"], spent()) == (97, 3)
