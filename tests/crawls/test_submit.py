from functools import partial

import pytest
from django.utils import timezone

from accounts import ledger
from core.options import set_option
from crawls import submitting
from crawls.models import CrawlSubmission
from crawls.purge import purge
from submissions import feeding
from submissions.models import Submission
from tests.crawls.client import Crawler, problem
from tests.crawls.site import HTML, page, redirect, tree
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.stand_in import Answer


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)


def submitted(site):
    urls = Submission.objects.order_by("id").values_list("url", flat=True)
    return [url.removeprefix(site.origin()) for url in urls]


def test_it_sends_the_start_page_and_every_result_worth_indexing(crawler, api, site):
    site.pages = {
        "/good": page("/unopened", head="<link rel=canonical href=/good/>"),
        "/guide": redirect("/guide/"),
        "/guide/": page(),
        "/queued": page(),
        "/old": redirect("/good"),
        "/away": redirect(site.at("/", "other.test")),
        "/hidden": page(head="<meta name=robots content=noindex>"),
        "/header": Answer(200, "<p>", HTML | {"X-Robots-Tag": "noindex"}),
        "/copy": page(head="<link rel=canonical href=/good>"),
        "/thumbnail": Answer(200, "", {"Content-Type": "image/png"}),
        "/error": Answer(500),
        "/paper.pdf": Answer(200, "%PDF", {"Content-Type": "application/pdf"}),
    }
    site.pages["/"] = page(*site.pages, "/gone", "/photo.jpg", "/clip.mp4")
    site.pages["/photo.jpg"] = Answer(200, "", {"Content-Type": "image/jpeg"})
    site.pages["/clip.mp4"] = Answer(200, "", {"Content-Type": "video/mp4"})
    crawl = crawler.run(depth=2)
    set_option("duplicate_window_seconds", 0)
    api.submit([site.at("/queued")])
    before = api.balance

    dry_run = crawler.act(crawl.id, "submit", dry_run=True).json()
    assert api.balance == before
    response = crawler.act(crawl.id, "submit", max_cost=dry_run["cost"])

    assert response.status_code == 201
    assert submitted(site) == ["/queued", "/", "/good", "/guide/", "/paper.pdf", "/unopened"]
    assert dry_run["left_out"] == {
        "media": 3,
        "broken": 2,
        "redirected": 2,
        "noindex": 2,
        "canonical_elsewhere": 1,
        "blocked": 0,
        "not_a_page": 0,
        "indexed": 0,
        "already_submitted": 1,
    }
    assert response.json() | {"batch_ids": []} == dry_run | {"dry_run": False}
    assert before - api.balance == dry_run["cost"] == dry_run["urls"] == 5


def test_repeats_and_races_submit_once_in_batches(crawler, api, site):
    site.pages = tree(7)
    crawl = crawler.run()
    set_option("maximum_batch_size", 3)

    responses = race(*[partial(crawler.act, crawl.id, "submit")] * 4)

    assert sorted(response.status_code for response in responses) == [200, 200, 200, 201]
    (batch_ids,) = {tuple(response.json()["batch_ids"]) for response in responses}
    assert len(batch_ids) == 3
    assert sorted(submitted(site)) == sorted(site.pages)
    assert crawler.spent == 7 + 7
    again = crawler.act(crawler.run().id, "submit")
    assert (again.status_code, again.json()["urls"], crawler.spent) == (200, 0, 21)


def test_it_is_all_or_nothing_on_credits(crawler, account, site):
    site.pages = tree(7)
    crawl = crawler.run()
    set_option("maximum_batch_size", 3)
    ledger.adjust(account, -987_00)

    assert problem(crawler.act(crawl.id, "submit")) == (402, "payment_required")
    ledger.adjust(account, 1_00)
    assert problem(crawler.act(crawl.id, "submit", max_cost=6.99)) == (409, "cost_changed")
    assert submitted(site) == []
    assert crawler.act(crawl.id, "submit").json()["urls"] == 7


@pytest.mark.once
def test_refusals(crawler, site):
    site.pages = tree(2)
    live = Crawler(Api(AccountFactory()), site)

    assert problem(live.act(live.run().id, "submit")) == (503, "provider_unavailable")
    running = crawler.start()
    assert problem(crawler.act(running, "submit")) == (409, "crawl_not_finished")
    for body in ({"dry_run": "yes"}, {"max_cost": "5"}, {"max_cost": -1}, {"max_cost": 1e300}):
        assert problem(crawler.act(running, "submit", **body)) == (422, "invalid_parameter")


def test_a_request_that_dies_midway_is_finished_by_a_worker(crawler, api, site, monkeypatch):
    site.pages = tree(7)
    crawl = crawler.run()
    set_option("maximum_batch_size", 3)
    monkeypatch.setattr(feeding, "BATCHES_AT_ONCE", 1)
    submit = feeding._submit
    with monkeypatch.context() as patch:
        patch.setattr(
            feeding, "_submit", lambda *given: 1 / 0 if submitted(site) else submit(*given)
        )
        assert crawler.act(crawl.id, "submit").status_code == 500
    api.submit([site.at("/6")])
    set_option("retention_days", 0)
    assert purge() == 0
    CrawlSubmission.objects.update(due_at=timezone.now())

    submitting.SUBMITTING.run_due()

    assert sorted(submitted(site)) == sorted(site.pages)
    assert crawler.spent == 7 + 7
    assert purge() == 1
