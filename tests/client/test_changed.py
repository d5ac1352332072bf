"""`submit --changed`, which keeps nothing on the machine that runs it."""

from datetime import UTC, datetime

import pytest

from tests.client.conftest import CREDITS, urls
from tests.support.sitemaps.site import html_page
from tests.support.stand_in import Answer

pytestmark = pytest.mark.once

OLD, NEW = "2024-03-01", "2024-03-02"


@pytest.fixture
def deploy(run, site, relay):
    """After a first run, one page is edited, one is added, and one only has a new date."""

    def deploy(*options):
        return run("submit", "--changed", site.at("/sitemap.xml"), "--json", *options)

    site.lists("/sitemap.xml", ("/edited", OLD), ("/rebuilt", OLD))
    first = deploy()
    assert (first.code, first.json["accepted"], "first run" in first.err) == (0, 0, True)
    site["/edited"] = html_page("an edit")
    site.lists("/sitemap.xml", ("/edited", NEW), ("/rebuilt", NEW), ("/new", NEW))
    return deploy


@pytest.fixture
def sent(customer, site):
    return lambda: sorted(
        row["url"].removeprefix(site.origin())
        for row in customer("GET", "submissions?per_page=100")["submissions"]
    )


def test_no_change_is_lost_to_a_run_that_did_not_send_it(deploy, site, sent, spent):
    dry = deploy("--dry-run")
    assert (dry.code, dry.json["accepted"], dry.json["cost"]) == (0, 2, 2)
    assert deploy("--max-cost", 1).code == 4
    sitemap, site["/sitemap.xml"] = site.files["/sitemap.xml"], Answer(404)
    assert (deploy("--dry-run").code, spent()) == (3, 0)

    site["/sitemap.xml"] = sitemap
    assert (deploy("--max-cost", 2).json["cost"], sent()) == (2, ["/edited", "/new"])
    assert (deploy().json["accepted"], spent()) == (0, 2)


def test_a_second_edit_on_one_day_is_sent_though_its_date_stays(run, site, sent):
    words = ("submit", "--changed", site.at("/sitemap.xml"))
    today = datetime.now(UTC).date().isoformat()
    site.lists("/sitemap.xml", ("/edited", today), ("/same", today), ("/old", OLD))
    assert run(*words).code == 0

    site["/edited"] = html_page("an edit")

    assert (run(*words).code, sent(), len(site.requests_for("/old"))) == (0, ["/edited"], 1)


def test_a_watch_that_leaves_edits_out_says_so(deploy, customer):
    (watch,) = customer("GET", "watches")["watches"]
    customer("PATCH", f"watches/{watch['id']}", {"submit_changed": False})

    ran = deploy()

    assert (ran.json["accepted"], "new pages only" in ran.err) == (1, True)


def test_lost_answers_change_nothing(deploy, relay, spent):
    relay.lose_first_answers()

    assert (deploy().json["accepted"], spent()) == (2, 2)


def test_what_the_balance_did_not_cover_goes_with_the_next_run(deploy, run, customer):
    later = run("submit", *urls(CREDITS - 1), "--spread-days", 20, "--json").json["batch_ids"]

    assert deploy("--dry-run").code == 4
    short = deploy()
    assert (short.code, short.json["accepted"], short.json["held"]) == (4, 1, 1)
    assert (short.json["error"]["code"], "balance" in short.err) == ("INSUFFICIENT_CREDITS", True)
    assert deploy().code == 4

    customer("POST", f"batches/{later[0]}/cancel")
    rest = deploy()
    assert (rest.code, rest.json["accepted"], rest.json["held"]) == (0, 1, 0)


def test_a_keys_cap_ends_the_run_as_a_short_balance_does(run, site, customer, monkeypatch):
    key = customer("POST", "keys", {"name": "deploy", "spending_cap": 1})["api_key"]
    monkeypatch.setenv("CRAWLME_API_KEY", key)
    words = ("submit", "--changed", site.at("/sitemap.xml"), "--json")
    site.lists("/sitemap.xml", "/old")
    run(*words)
    site.lists("/sitemap.xml", "/old", "/new", "/newer")

    ran = run(*words)

    assert (ran.code, ran.json["error"]["code"]) == (4, "SPENDING_CAP_REACHED")
    assert ran.json["accepted"] == 1


def test_far_more_changes_than_usual_wait_for_a_release(deploy, site, spent):
    site.lists("/sitemap.xml", *(f"/moved/{number}" for number in range(101)))

    held = deploy()
    assert (held.code, held.json["held"], "--release" in held.err, spent()) == (1, 101, True, 0)
    assert (deploy("--release", "--max-cost", 100).code, spent()) == (4, 0)
    assert (deploy("--release").code, spent()) == (0, 101)


def test_a_mistyped_address_leaves_no_watch(run, site, customer):
    site["/sitemap.xlm"] = Answer(404)

    assert run("submit", "--changed", site.at("/sitemap.xlm")).code == 3
    assert customer("GET", "watches")["watches"] == []
