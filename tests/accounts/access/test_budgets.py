"""A key's cap covers all that the key causes. Each test ends with an audit of its spending."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import time_machine
from django.db import transaction
from django.utils import timezone

from accounts import ledger
from accounts.audit import keys_count_their_charges
from accounts.models import KeySpending, Purpose
from core import audit
from core.errors import Forbidden
from core.jobs.runner import KINDS
from crawls.tasks import CRAWLING
from imports import feeding
from submissions import ending, intake
from submissions.models import Status, Submission
from submissions.ordering.orders import Order
from tests.crawls.client import Crawler, problem
from tests.crawls.site import Site, tree
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.concurrency import race
from tests.support.sitemaps.site import Site as SitemapSite
from watches import rounds

SCRAPE = "/v1/scrape"
REACHED = (402, "SPENDING_CAP_REACHED")
SUNDAY_NIGHT = datetime(2027, 3, 14, 23, 0, tzinfo=UTC)


def urls(count, folder="a"):
    return [f"https://example.com/{folder}/{number}" for number in range(count)]


def batch_of(response):
    assert response.status_code == 201, response.content
    return response.json()["data"]["batch_id"]


def test_a_cap_refuses_whole_orders_and_refunds_give_room_back(api):
    key = api.named(spending_cap=10)
    batch = batch_of(key.submit(urls(8), "first"))
    api.submit(urls(50, "main"))

    refused = key.submit(urls(3, "b"))
    assert error_of(refused) == REACHED
    assert details_of(refused) == {
        "spending_cap": 10,
        "spent": 8,
        "cap_renews_at": key["cap_renews_at"],
    }
    assert key.submit(urls(3, "b"), dry_run=True).json()["data"]["refusal"]["code"] == REACHED[1]
    assert key.submit(urls(8), "first").status_code == 200
    assert (key["spent"], api.balance) == (8, 942)

    api.post(f"batches/{batch}/cancel")
    batch_of(key.submit(urls(10, "b")))
    assert (key["spent"], key["spent_in_total"]) == (10, 10)


def test_racing_orders_fill_a_cap_exactly(api):
    key = api.named(spending_cap=12)
    orders = [partial(key.again().submit, urls(3, str(number))) for number in range(8)]
    assert sorted(answer.status_code for answer in race(*orders)) == [201] * 4 + [402] * 4
    assert (key["spent"], api.balance) == (12, 988)


def test_a_resellers_key_has_one_cap_for_all_the_accounts_that_it_submits_in(audited):
    agency = Api(AccountFactory(role="reseller", sandbox=True))
    key = agency.named(spending_cap=6)
    paths = [f"customers/{AccountFactory(reseller=agency.account).pk}/submissions" for _ in "abcd"]
    orders = [
        partial(key.again().post, path, {"urls": urls(3)}) for path in [*paths, "submissions"]
    ]
    assert sorted(answer.status_code for answer in race(*orders)) == [201] * 2 + [402] * 3
    dry_run = key.post(paths[0], {"urls": urls(1, "b"), "dry_run": True}).json()["data"]
    assert (dry_run["refusal"]["code"], agency.balance) == (REACHED[1], 994)


@pytest.mark.parametrize(("period", "days"), [("day", 1), ("week", 1), ("month", 18)])
def test_a_cap_renews_and_an_old_refund_makes_no_room_in_the_new_period(api, period, days):
    with time_machine.travel(SUNDAY_NIGHT) as clock:
        key = api.named(spending_cap=5, cap_period=period)
        old = batch_of(key.submit(urls(5)))
        clock.shift(timedelta(days - 1))
        assert error_of(key.submit(urls(1, "b"))) == REACHED
        clock.shift(timedelta(hours=2))
        batch_of(key.submit(urls(5, "b")))
        assert (key["spent"], key["spent_in_total"]) == (5, 10)
        key.post(f"batches/{old}/cancel")
        assert error_of(key.submit(urls(1, "c"))) == REACHED


def test_a_total_cap_never_renews(api):
    key = api.named(spending_cap=5, cap_period="total")
    key.submit(urls(5))
    with time_machine.travel(timezone.now() + timedelta(400)):
        assert error_of(key.submit(urls(1, "b"))) == REACHED
        assert (key["spent"], key["cap_renews_at"]) == (5, None)


def test_a_hold_counts_on_the_days_that_it_grows_and_gives_back_the_latest_first(store):
    api = Api(AccountFactory())
    with time_machine.travel(SUNDAY_NIGHT) as clock:
        key = api.named(spending_cap=10, cap_period="day")
        with transaction.atomic():
            payer = ledger.lock_payer(api.account.pk, key.id)
            hold = ledger.charge(payer, Purpose.BATCH, 100, 4, hold=True)
            assert ledger.extend_hold(hold, 50) == 6
            clock.shift(timedelta(hours=2))
            assert ledger.extend_hold(hold, 50) == 10
        assert (key["spent"], key["spent_in_total"]) == (10, 20)
        with transaction.atomic():
            ledger.close_hold(hold, 13)
        assert (key["spent"], key["spent_in_total"]) == (3, 13)
        with transaction.atomic():
            ledger.refund({hold: 13})
        assert (key["spent"], key["spent_in_total"]) == (0, 0)
    assert list(keys_count_their_charges()) == []


def test_a_request_that_was_let_in_before_the_revocation_spends_nothing(api):
    key = api.named()
    api.delete(key.path)
    with pytest.raises(Forbidden, match="revoked"):
        intake.submit(api.account.pk, Order(urls(1)), key_id=key.id)


def test_resubmitting_counts_against_whoever_asks(api):
    key, batch = api.named(spending_cap=2), batch_of(api.submit(urls(3)))
    ending.end_waiting(api.account.pk, [batch], Status.FAILED, "It is gone.")
    assert error_of(key.post(f"batches/{batch}/resubmit")) == REACHED
    key.change(spending_cap=3)
    batch_of(key.post(f"batches/{batch}/resubmit"))
    assert key["spent"] == 3


def test_an_import_counts_against_the_key_that_confirms_it(api):
    key, job = api.named(spending_cap=20), previewed(api.account, numbered(30))
    assert key.data(f"imports/{job.pk}")["refusal"]["code"] == REACHED[1]
    assert error_of(key.post(f"imports/{job.pk}/confirm")) == REACHED

    key.change(spending_cap=30)
    assert key.post(f"imports/{job.pk}/confirm").status_code == 200
    KINDS[feeding.TASK].run_due()
    assert (key["spent"], Submission.objects.count()) == (30, 30)
    key.post(f"imports/{job.pk}/cancel")
    KINDS[feeding.TASK].run_due()
    assert key["spent"] == 0


def test_a_crawl_stops_at_the_cap_and_so_does_submitting_it(api):
    key = api.named(spending_cap=15)
    with Site(tree(60)) as site:
        crawler = Crawler(key, site)
        crawl = crawler.run()
        assert crawl.ending == ("failed", "insufficient_credits")
        assert "cap" in crawl["error"]["detail"]
        assert (crawl["cost"], key["spent"], api.balance) == (15, 15, 985)
        assert problem(crawler.post()) == (402, "payment_required")
        assert problem(crawler.act(crawl.id, "submit")) == (402, "payment_required")
        assert crawler.act(crawl.id, "submit", dry_run=True).json()["refusal"]
        key.change(spending_cap=100)
        cost = crawler.act(crawl.id, "submit").json()["cost"]
    assert key["spent"] == 15 + cost > 15


def test_a_revoked_keys_crawl_takes_no_more_credits(api):
    key = api.named()
    with Site(tree(60)) as site:
        crawl_id = Crawler(key, site).start()
        balance = api.balance
        api.delete(key.path)
        CRAWLING.run_due()
        assert "revoked" in Crawler(api, site).read(crawl_id)["error"]["detail"]
    assert api.balance == balance


def test_a_watch_spends_within_the_cap_of_the_key_that_made_it(api):
    key, other = api.named(spending_cap=3), api.named(spending_cap=100)
    with SitemapSite() as site:
        site.has_pages = True
        site.lists("/s.xml", *(f"/{number}" for number in range(8)))
        made = key.post("watches", {"url": site.at("/s.xml"), "submit_existing": True})
        path = f"watches/{made.json()['data']['id']}"

        def check():
            api.post(f"{path}/check")
            rounds.WATCHING.run_due()
            watch = api.data(path)
            return watch["held"], watch["held_reason"]

        held, reason = check()
        assert (held, key["spent"], "cap of 3" in reason) == (5, 3, True)
        assert other.patch(path, {"spending_cap": 900}).status_code == 403
        assert other.patch(path, {"paused": True}).status_code == 200
        assert other.patch(path, {"paused": False}).status_code == 403
        assert key.patch(path, {"paused": False}).status_code == 200

        key.change(spending_cap=100)
        api.delete(key.path)
        held, reason = check()
        assert (held, "revoked" in reason) == (5, True)
        assert other.patch(path, {"paused": False}).status_code == 200  # It takes the watch over.
        assert (check(), other["spent"]) == ((0, None), 5)


def test_the_audit_finds_spending_that_disagrees_with_the_charges(store):
    key = Api(AccountFactory(sandbox=True)).named()
    key.submit(urls(2))
    KeySpending.objects.update(amount=1)
    assert list(audit.breaches()) == [
        f"The spending of named key {key.id} disagrees with its charges."
    ]


def test_a_scrape_counts_against_the_cap_and_keeps_to_the_hosts(api):
    key = api.named(spending_cap=1, hosts=["shop.example.com"])
    with Site(tree(2)) as site:
        assert problem(key.post(SCRAPE, {"url": site.at("/", "example.com")})) == (403, "forbidden")
        assert key.post(SCRAPE, {"url": site.at("/")}).status_code == 200
        assert problem(key.post(SCRAPE, {"url": site.at("/1")})) == (402, "payment_required")
    assert (key["spent"], site.requested) == (1, ["/"])
