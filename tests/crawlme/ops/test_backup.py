import gzip
import json
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.core.management import CommandError, call_command
from django.db import connection

from core.encryption import check_secret
from core.errors import Refusal
from core.options import set_option
from crawlme.ops.backup.dump import dump
from crawlme.ops.secrets import rotation, secret
from providers.connections.setup import add_provider
from providers.models import Provider
from submissions.purge import purge
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.service import crawlme
from tests.support.stores import Stores

CONFIG = {"api_key": "paid-key", "endpoint": "http://127.0.0.1:9"}
READ_CONFIG = "print(Provider.objects.get(kind='speedyindex').config['api_key'])"
ODD_URLS = ["https://example.com/tab%09/back\\slash?q='\"\\N", "https://bücher.example/fail"]


@pytest.fixture
def customer(audited):
    """Its newest batch is purged, so the highest id ever used is in no row."""
    check_secret()
    add_provider("speedyindex", CONFIG, is_active=False)
    api = Api(AccountFactory(name="Zoë \\N 'x'", sandbox=True))
    api.purged = api.submit(ODD_URLS, key="purged").json()["data"]
    drain()
    set_option("retention_days", 0)
    purge()
    return api


def records(stores=None):
    """By Django's own serializer. What is encrypted, or counted by the service, may differ."""
    found = json.loads(crawlme("dumpdata", "--all", "--skip-checks", stores=stores).stdout)
    for record in found:
        record["fields"] = {k: v for k, v in record["fields"].items() if "encrypted_" not in k}
    return sorted(found, key=lambda record: (record["model"], str(record["pk"])))


def stored_key(stores, **variables):
    done = crawlme("shell", "-v0", "-c", READ_CONFIG, stores=stores, **variables)
    return done.stdout.strip()


def test_a_restored_service_keeps_its_keys_replays_and_ids(customer, new_stores, serve, tmp_path):
    backup = tmp_path / "backup"
    crawlme("backup", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    crawlme("restore", backup, stores=new_stores)
    assert stored_key(new_stores) == CONFIG["api_key"]

    service = serve("--only", "web", stores=new_stores)

    def submit(key, urls):
        headers = {"Authorization": f"Bearer {customer.key}", "Idempotency-Key": key}
        url = f"{service.url}/api/v2/submissions"
        return requests.post(url, json={"urls": urls}, headers=headers).json()["data"]

    replay, new = submit("purged", ODD_URLS), submit("new", ["https://example.com/new"])
    assert (replay["batch_id"], replay["remaining_balance"]) == (customer.purged["batch_id"], 999)
    assert new["submission_ids"][0] > max(customer.purged["submission_ids"])
    assert "not empty" in crawlme("restore", backup, stores=new_stores, check=False).stderr


def test_a_backup_is_one_moment_and_holds_up_no_order(customer, new_stores, tmp_path):
    begun, ordered = threading.Event(), threading.Event()

    def back_up():
        def pause_at_the_ledger(execute, statement, *rest):
            if statement.endswith("FROM accounts_ledgerentry"):
                begun.set()
                assert ordered.wait(60)
            return execute(statement, *rest)

        with connection.execute_wrapper(pause_at_the_ledger), backup.open("wb") as target:
            dump(target)
        connection.close()

    backup = tmp_path / "backup"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(back_up)
        assert begun.wait(60)
        assert customer.submit(["https://example.com/during"]).status_code == 201
        ordered.set()
        running.result()
    assert b"/during" not in gzip.decompress(backup.read_bytes())

    # A damaged copy leaves the database empty, so the whole one still goes in.
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-5])
    assert "damaged" in crawlme("restore", tmp_path / "cut", stores=new_stores, check=False).stderr
    crawlme("restore", backup, stores=new_stores)
    crawlme("audit", stores=new_stores)


@pytest.mark.once
def test_a_backup_needs_no_hard_links_and_replaces_no_file(customer, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    call_command("backup", tmp_path / "backup")
    written = (tmp_path / "backup").read_bytes()
    with pytest.raises(CommandError, match="exists already"):
        call_command("backup", tmp_path / "backup")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [written]


@pytest.mark.production_stores
def test_the_embedded_store_moves_to_postgresql_unchanged(customer, new_stores, tmp_path):
    customer.submit(ODD_URLS[:1], key="waiting")
    embedded = Stores(new_stores.folder)
    with (tmp_path / "backup").open("wb") as target:
        dump(target)
    crawlme("restore", tmp_path / "backup", stores=embedded)
    crawlme("release_deliveries", "--anyway", stores=embedded)
    before = records(embedded)
    crawlme("move_to_postgresql", stores=new_stores)
    assert records(new_stores) == before
    of_the_restore = ("submissions.restore", "accounts.alert")
    assert [record for record in before if record["model"] not in of_the_restore] == records()
    assert "not held" in crawlme("release_deliveries", stores=new_stores, check=False).stderr
    assert stored_key(new_stores) == CONFIG["api_key"]
    assert not (embedded.folder / "crawlme.sqlite3").exists()


@pytest.mark.once
def test_a_generated_secret_rotates_while_the_service_is_stopped(new_stores, serve):
    crawlme("add_provider", "speedyindex", "--config", json.dumps(CONFIG), stores=new_stores)
    old = (new_stores.folder / "secret").read_text()
    service = serve("--only", "web", stores=new_stores)
    assert "Stop the service" in crawlme("rotate_secret", stores=new_stores, check=False).stderr
    service.stop()
    crawlme("rotate_secret", stores=new_stores)
    assert old not in (new_stores.folder / "secret").read_text()
    assert stored_key(new_stores) == CONFIG["api_key"]


def test_an_operators_secret_rotates_and_keys_go_on_working(customer, settings):
    old = settings.SECRET_KEY
    settings.SECRET_FILE, settings.SECRET_KEY = None, secret.generate()
    with pytest.raises(Refusal, match="another secret"):
        check_secret()
    with pytest.raises(Refusal, match="CRAWLME_OLD_SECRET_KEY"):
        rotation.rotate()
    settings.SECRET_KEY_FALLBACKS = [old]
    rotation.rotate()
    settings.SECRET_KEY_FALLBACKS = []
    check_secret()
    assert Provider.objects.get(kind="speedyindex").config == CONFIG
    assert customer.submit(ODD_URLS, key="purged").status_code == 200


@pytest.mark.once
def test_an_interrupted_rotation_loses_nothing(customer, settings, tmp_path, monkeypatch):
    settings.SECRET_FILE = tmp_path / "secret"

    def restart():
        stored = secret.current_then_old(settings.SECRET_FILE)
        settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS = stored
        check_secret()
        assert Provider.objects.get(kind="speedyindex").config == CONFIG

    def die_at_the_last_value(execute, statement, *rest):
        if statement.startswith('UPDATE "core_secretcheck"'):
            raise KeyboardInterrupt
        return execute(statement, *rest)

    with pytest.raises(KeyboardInterrupt), connection.execute_wrapper(die_at_the_last_value):
        rotation.rotate()
    restart()
    rotation.rotate()
    restart()
    assert settings.SECRET_KEY_FALLBACKS == []
