import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.stored_data.under_way import as_released
from tests.stored_data.under_way.customer import Customer
from tests.stored_data.under_way.leaving import CREDITS
from tests.stored_data.under_way.world import PATHS, World, urls
from tests.support.service import ROOT, crawlme, environment
from tests.support.stores import wait_until

BACKUPS = sorted(Path(__file__).parent.glob("*.gz"))
SENT_IN_FULL = [kind for kind in PATHS if kind not in ("long-drip", "crawled", "baseline")]
each_release = pytest.mark.parametrize("backup", BACKUPS, ids=[backup.stem for backup in BACKUPS])


@pytest.fixture
def facts(backup):
    return json.loads(backup.with_suffix(".json").read_text())


@pytest.fixture
def world(facts):
    with World() as world:
        world.publish_key(facts["indexnow_key"])
        world.has_billed(facts["billed"])
        yield world


def soon(condition, what):
    return wait_until(lambda: condition() or time.sleep(0.3), 120, what)


def finish(customer, world, paths):
    """The watches find more to do, and then everything ends but for the long drip."""
    world.site.lists("/baseline.xml", *PATHS["baseline"], *PATHS["published-later"])
    customer.post(f"{paths['watch']}/check")
    assert customer.get(paths["capped"])["held"] == 2
    customer.call("PATCH", paths["capped"], json={"spending_cap": 10})
    wanted = set(urls(*SENT_IN_FULL))
    soon(lambda: wanted <= customer.with_status("SUCCESS"), "the deliveries")
    soon(lambda: customer.get(paths["import"])["status"] == "FINISHED", "the import")
    soon(lambda: customer.get(paths["crawl"])["status"] == "completed", "the crawl")
    customer.post(f"{paths['long-drip']}/cancel")
    soon(lambda: not customer.get(paths["long-drip"])["pending"], "the drip's share")

    sent = customer.with_status("SUCCESS")
    assert sent - wanted == set(urls("long-drip")[:2])
    assert world.paid.billed == dict.fromkeys(sent, 1)
    assert world.paid.breaches == world.engine.breaches == []
    for row in customer.rows():
        if row["status"] == "SUCCESS" and row["url"] not in _sent_by_the_release():
            assert row["engines_promised"] == ["google"], row
            assert "google" in row["engines_told"], row
    assert {row["url"] for row in customer.get(paths["crawl"])["results"]} == set(urls("crawled"))
    pages = 1 + len(PATHS["crawled"])
    assert customer.get("balance")["balance"] == CREDITS - len(sent) - pages


def _sent_by_the_release():
    """It recorded no engines. Of a watch's and a drip's URLs, it sent the first."""
    firsts = {"finished": 2, "two-day-drip": 2, "long-drip": 1, "held-by-a-cap": 1}
    return {url for kind, count in firsts.items() for url in urls(kind)[:count]}


@each_release
def test_a_database_is_upgraded_in_place_and_its_work_is_finished(
    backup, facts, world, new_stores, serve
):
    secret = {"CRAWLME_SECRET_KEY": as_released.header_of(backup)["secrets"][0]}
    command = [sys.executable, "-m", as_released.__name__, backup]
    subprocess.run(command, cwd=ROOT, env=environment(new_stores, **secret), check=True)
    service = serve(stores=new_stores, **secret)
    finish(Customer(service, facts["api_key"]), world, facts["paths"])
    crawlme("audit", stores=new_stores, **secret)


@each_release
def test_a_backup_starts_held_and_pays_for_nothing_that_went_out_since(
    backup, facts, world, new_stores, serve, tmp_path
):
    world.has_billed(facts["billed_after_the_backup"])
    billed = world.paid.billed
    (recent := tmp_path / backup.name).write_bytes(as_released.from_yesterday(backup))
    crawlme("restore", recent, stores=new_stores)
    too_soon = crawlme("release_deliveries", stores=new_stores, check=False)
    assert too_soon.returncode
    assert "must first queue the imports" in too_soon.stdout
    customer = Customer(serve(stores=new_stores), facts["api_key"])
    soon(lambda: customer.get(facts["paths"]["crawl"])["status"] == "completed", "the crawl")
    soon(lambda: customer.get(facts["paths"]["import"])["status"] == "QUEUED", "the import")
    assert customer.with_status("SUCCESS") == _sent_by_the_release()
    assert world.paid.billed == billed
    crawlme("release_deliveries", stores=new_stores)
    finish(customer, world, facts["paths"])
    crawlme("audit", stores=new_stores)
