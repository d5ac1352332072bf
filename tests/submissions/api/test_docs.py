"""What the README and the API manual tell people to paste."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from submissions.models import Batch
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.service import ROOT, environment
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until

pytestmark = pytest.mark.once


def blocks(page, heading, language):
    section = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", section, re.DOTALL)


def test_the_readmes_steps_reach_a_real_submission(serve, new_stores, tmp_path):
    _, steps, check = blocks("README.md", "A real submission", "sh")
    (tmp_path / ".venv").symlink_to(Path(sys.executable).parents[1])
    service = serve(stores=new_stores)

    def web_root(call):
        file = tmp_path / call.path.lstrip("/")
        return Answer(200, file.read_bytes()) if file.is_file() else Answer(404)

    def shell(script, **variables):
        env = environment(new_stores, CRAWLME=service.url, **variables)
        return subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=env, text=True)

    with IndexNowEngine() as engine, StandIn(web_root) as site:
        # The one change: the stand-in takes the search engine's place.
        assert steps.count("add_provider indexnow\n") == 1
        steps = steps.replace("indexnow\n", f"indexnow --config '{json.dumps(engine.config)}'\n")
        key = shell(f'{steps}echo " $KEY"', SITE=site.origin(), WEB_ROOT=str(tmp_path)).split()[-1]
        wait_until(lambda: '"status":"SUCCESS"' in shell(check, KEY=key))

    assert engine.taken == [f"{site.origin()}/"]


def test_the_retry_loop_is_charged_once_through_a_lost_reply(api, engine):
    (code,) = blocks("docs/api.md", "A complete retry loop", "python")
    exec(code, example := {})
    pauses = []
    example["time"] = SimpleNamespace(sleep=pauses.append)

    def relay(call):
        if len(front.calls) == 1:
            return Answer(429, headers={"Retry-After": "7"})
        response = api.submit(call.json["urls"], key=call.headers["Idempotency-Key"])
        return Answer(response.status_code, response.content) if len(front.calls) > 2 else None

    with StandIn(relay) as front:
        data = example["submit"](front.url, api.key, ["https://example.com/a"], "order-1")

    assert (data["replayed"], data["batch_id"]) == (True, Batch.objects.get().pk)
    assert (pauses, api.balance) == ([7, 4], 999)
