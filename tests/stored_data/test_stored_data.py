"""No worker is started: the providers and sites in a backup were stand-ins that are gone."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import requests
from django.db.migrations.loader import MigrationLoader

from tests.support.service import ROOT, crawlme, environment
from tests.support.stores import Stores

FOLDER = Path(__file__).parent
RELEASES = sorted({version("crawlme"), *(backup.stem for backup in FOLDER.glob("*.gz"))})
READ_SECRETS = """
from accounts.models import User
print(Provider.objects.get(kind="speedyindex").config["api_key"])
print(User.objects.get(name="admin").check_password({admin_password!r}))
"""
LATER_STEPS = [
    "migrations.AddField('batch', 'note', models.TextField(null=True))",
    "migrations.RunSQL(\"UPDATE submissions_batch SET note = 'kept'\")",
    "migrations.AlterField('batch', 'note', models.CharField(max_length=9))",
]
MIGRATION = """
from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies, operations = [{after!r}], [{step}]
"""


def as_far_as(stored, answer):
    """The answer, less the fields that later releases have added."""
    if isinstance(stored, dict) and isinstance(answer, dict):
        return {name: as_far_as(stored[name], answer[name]) for name in stored if name in answer}
    if isinstance(stored, list) and isinstance(answer, list) and len(stored) == len(answer):
        return list(map(as_far_as, stored, answer))
    return answer


def check_restored(backup, stores, serve):
    facts = json.loads(backup.with_suffix(".json").read_text())
    crawlme("restore", backup, stores=stores)
    secrets = crawlme("shell", "-v0", "-c", READ_SECRETS.format(**facts), stores=stores)
    assert secrets.stdout.split() == [facts["provider_key"], "True"]

    service = serve("--only", "web", stores=stores)

    def call(method, path, key=None, **body):
        headers = {"Authorization": f"Bearer {facts['api_key']}", "Idempotency-Key": key}
        response = requests.request(method, service.url + path, headers=headers, json=body or None)
        assert response.ok, response.text
        return response.json()

    def balance():
        return call("GET", "/api/v2/balance")["data"]["balance"]

    for path, stored in facts["answers"].items():
        assert as_far_as(stored, call("GET", path)) == stored, path

    before = balance()
    for order in facts["replays"]:
        replay = call("POST", "/api/v2/submissions", order["key"], urls=order["urls"])["data"]
        assert replay["batch_id"] == order["batch_id"]
        assert replay["submission_ids"] == order["submission_ids"]
    call("POST", f"/api/v2/batches/{facts['waiting_batch_id']}/cancel")
    assert balance() == before + 2 * 1.25
    call("POST", "/api/v2/submissions", urls=["https://example.com/new"])
    assert balance() == before + 1.25
    crawlme("audit", stores=stores)


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_backup_is_migrated_and_reads_as_it_did(release, new_stores, serve):
    check_restored(FOLDER / f"{release}.gz", new_stores, serve)


@pytest.mark.production_stores
def test_a_restore_takes_the_data_through_later_migrations(new_stores, tmp_path):
    later = tmp_path / "later"
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "tests", "docker", "docs")
    shutil.copytree(ROOT, later, ignore=unwanted)
    (after,) = MigrationLoader(None).graph.leaf_nodes("submissions")
    for number, step in enumerate(LATER_STEPS):
        file = later / "submissions" / "migrations" / f"later_{number}.py"
        file.write_text(MIGRATION.format(after=after, step=step))
        after = ("submissions", file.stem)

    def run(*arguments):
        command = [sys.executable, later / "manage.py", *arguments]
        return subprocess.check_output(command, env=environment(new_stores), text=True)

    run("restore", FOLDER / f"{RELEASES[0]}.gz")
    notes = (
        "from core.db import sql; print(*sql.fetch_one('SELECT min(note) FROM submissions_batch'))"
    )
    assert run("shell", "-v0", "-c", notes) == "kept\n"


@pytest.mark.production_stores
def test_every_kind_of_record_goes_from_postgresql_to_the_embedded_store(serve, tmp_path):
    subprocess.run([sys.executable, "-m", "tests.stored_data", tmp_path], cwd=ROOT, check=True)
    check_restored(next(tmp_path.glob("*.gz")), Stores(tmp_path / "data"), serve)
