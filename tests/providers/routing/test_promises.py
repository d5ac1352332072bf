"""Engines are what is bought."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from core.db import sql
from core.errors import Refusal
from providers import engines
from providers.connections import sites
from providers.models import Provider
from providers.signals import announce_change
from submissions import intake
from submissions.models import Lane, Parcel, Submission
from submissions.ordering import promises
from submissions.ordering.orders import Order, Pace
from submissions.queue import waits
from submissions.queue.dispatch.worker import deliver_due
from submissions.reports import history
from tests.providers.support import SHOP, pages, reasons, statuses
from tests.support.concurrency import race
from tests.support.dispatch import drain, work
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.paid import RapidService, SpeedyIndexService
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

INDEXNOW = ["bing", "yandex", "naver", "seznam", "yep"]


def order(account, urls, *named, **choices):
    return intake.submit(account.pk, Order(urls, engines=engines.parse(named), **choices)).batch


def promised_and_told():
    rows = Submission.objects.order_by("pk")
    return [(engines.names(row.promised), engines.names(row.told)) for row in rows]


def change(provider, **fields):
    Provider.objects.filter(pk=provider.pk).update(**fields)
    announce_change()


def test_a_url_waits_for_a_provider_that_is_off_and_says_why(account, offer, indexnow, website):
    paid = offer(RapidService(), is_active=False)
    batch = order(account, website.urls(1))
    work()

    [wait] = waits.of_batches([batch.id]).values()
    assert (statuses(), indexnow.calls) == ({"PENDING": 1}, [])
    assert wait.reason == "There is no way to tell Google at present."
    assert wait.detail == "Switched off: Rapid URL Indexer"

    change(paid.provider, is_active=True)
    drain()
    assert (paid.taken, promised_and_told()) == (website.urls(1), [(["google"], ["google"])])
    [attempt] = history.attempts(Submission.objects.get())
    assert attempt.delivery.waited == wait.detail


def test_retiring_a_provider_changes_new_promises_and_refunds_old_ones(
    api, offer, indexnow, website
):
    paid = offer(RapidService(), is_active=False)
    old, new = website.urls(2)
    api.submit([old])
    change(paid.provider, retired=True)
    api.submit([new])
    drain()

    assert promised_and_told() == [(["google"], []), (INDEXNOW, INDEXNOW)]
    assert (indexnow.taken, statuses(), api.balance) == ([new], {"FAILED": 1, "SUCCESS": 1}, 999)
    assert "no way to tell Google" in reasons().pop()


def test_each_path_is_promised_what_its_own_first_provider_reaches(account, own, indexnow, website):
    sites.add(account.pk, website.origin(), marked_paths=["/jobs/"])
    own(GoogleApis(f"{website.origin()}/"))

    order(account, website.urls(1, folder="/jobs/") + website.urls(2))

    assert promised_and_told() == [(["google"], []), (INDEXNOW, []), (INDEXNOW, [])]


def test_providers_combine_and_the_one_that_bills_goes_last(
    clock, account, offer, indexnow, website
):
    paid = offer(RapidService())
    indexnow.answer_next(Answer(500))
    order(account, urls := website.urls(2), "Google", "bing")
    deliver_due()
    assert (paid.taken, statuses()) == ([], {"PENDING": 2})

    drain()

    assert (indexnow.taken, paid.taken, statuses()) == (urls, urls, {"SUCCESS": 2})
    assert promised_and_told() == [(["google", "bing"], ["google", *INDEXNOW])] * 2
    attempts = history.attempts(Submission.objects.first())
    assert [(a.delivery.provider.kind, a.answers[-1].verdict) for a in attempts] == [
        ("indexnow", "retry"),
        ("indexnow", "done"),
        ("rapidurlindexer", "done"),
    ]


def test_nothing_is_paid_for_when_the_free_part_is_refused(api, offer, indexnow, website):
    paid = offer(RapidService())
    website.pages.clear()
    order(api.account, website.urls(1), "google", "bing")
    work()

    assert (paid.taken, statuses(), api.balance) == ([], {"FAILED": 1}, 1000)
    assert "key file" in reasons().pop()


def test_a_part_that_was_told_shows_while_the_rest_waits(account, offer, indexnow, website):
    offer(RapidService(balance=0))
    order(account, website.urls(1), "google", "bing")
    work()

    assert (statuses(), promised_and_told()) == ({"PENDING": 1}, [(["google", "bing"], INDEXNOW)])


def test_engines_that_can_never_be_told_are_refused_before_any_charge(api, own, indexnow):
    with pytest.raises(Refusal, match=r"not set up to tell Google.*It reaches Bing, Yandex"):
        order(api.account, pages(1), "google")
    sites.add(api.account.pk, SHOP, marked_paths=["/jobs/"])
    own(GoogleApis(f"{SHOP}/"))
    with pytest.raises(Refusal, match=r"Google cannot be told of .*/page-0 and 1 more"):
        order(api.account, pages(1, f"{SHOP}/jobs/") + pages(2), "google")

    assert (api.balance, statuses()) == (1000, {})


def test_two_providers_that_bill_never_combine(account, offer):
    offer(RapidService())
    Provider.objects.create(kind="crawlme", name="Upstream", engines=engines.parse(["yandex"]))

    with pytest.raises(Refusal, match="not set up to tell Google and Yandex"):
        order(account, pages(1), "google", "yandex")


def test_a_provider_that_states_no_engines_fails_over_once_they_are_stated(account, offer):
    silent = Provider.objects.create(kind="crawlme", name="Up", is_active=False, position=-1)
    paid = offer(SpeedyIndexService())
    order(account, pages(1))
    work()
    assert (paid.taken, promised_and_told()) == ([], [([], [])])

    change(silent, engines=engines.parse(["google"]))
    drain()

    assert (paid.taken, promised_and_told()) == (pages(1), [(["google"], ["google"])])


def test_a_url_that_had_no_provider_gets_its_promise_with_the_first(account, offer):
    offer(BingWebmaster("https://other.example/"))
    order(account, pages(1))
    paid = offer(RapidService())
    drain()

    assert (paid.taken, promised_and_told()) == (pages(1), [(["google"], ["google"])])


@pytest.mark.production_stores
def test_a_claim_that_makes_promises_cannot_deadlock_with_intake(account, offer):
    offer(BingWebmaster("https://other.example/"))
    order(account, pages(1))
    offer(RapidService())
    order(account, pages(1, first=1), pace=Pace(start_at=timezone.now() + timedelta(days=1)))
    lanes = Lane.objects.select_for_update()
    blocked = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with ThreadPoolExecutor(1) as thread, transaction.atomic():
        lanes.get(owed__gt=0)
        claiming = thread.submit(race, deliver_due)
        wait_until(lambda: sql.fetch_one(blocked), 30, "the claim to wait for our lane")

        assert lanes.select_for_update(nowait=True).get(owed=0)

    claiming.result()
    assert promised_and_told()[0][0] == ["google"]


def test_stored_rows_without_a_promise_get_one_wherever_they_are(account, offer, indexnow, website):
    paid = offer(RapidService())
    paid.lose_next_reply()
    urls = website.urls(4)
    order(account, urls[:1])
    deliver_due()
    order(account, urls[1:3], pace=Pace(per_day=1))
    order(account, urls[3:], check_pages=True)
    for model, blank in ((Parcel, "promised"), (Submission, "promised"), (Lane, "owed")):
        model.objects.update(**{blank: 0})

    promises.make_missing()
    assert promised_and_told() == [(["google"], [])] * 4
    drain()

    assert sorted(paid.taken) == urls[:3]


def test_rows_that_went_out_as_one_are_paid_for_once(clock, api, offer):
    paid, tomorrow = offer(RapidService()), timezone.now() + timedelta(days=1)
    for count in (3, 4):
        order(api.account, pages(count), pace=Pace(start_at=tomorrow))
        clock.shift(61)
    drain()

    assert (paid.taken, api.balance) == (pages(4), 996)
    assert statuses() == {"SUCCESS": 4, "CANCELLED": 3}
    assert "went out as one" in reasons().pop()
