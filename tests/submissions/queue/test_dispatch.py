from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from core.options import set_option
from providers.adapter import Outcome, Report, Verdict
from providers.models import Provider
from submissions import intake
from submissions.ending import cancel
from submissions.models import Batch, Delivery, Lane, Parcel
from submissions.ordering.orders import Order, Pace
from submissions.page_checks import holding
from submissions.queue import parcels
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.settle import Call, settle
from submissions.queue.dispatch.worker import deliver, deliver_due
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.stand_in import Answer

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as clock:
        yield clock


def rows(api):
    return api.data("submissions", include="details", per_page=100)["submissions"][::-1]


def statuses(api):
    return [row["status"] for row in rows(api)]


def answer(lease, verdict, **fields):
    urls = parcels.urls_of(parcels.read("delivery_id = %s", [lease.delivery.pk]))
    return settle(Call(lease.delivery, urls, Report(Outcome(verdict, **fields))))


def test_one_call_a_host_carries_several_batches(api, engine, site):
    shop, blog = site.urls(4), site.urls(2, "blog.example.com")
    api.submit(shop[:2] + blog)
    api.submit(shop[2:])
    drain()

    assert sorted(call.json["urlList"] for call in engine.calls) == [blog, shop]
    assert statuses(api) == ["SUCCESS"] * 6
    assert all(row["completed_at"] == row["updated_at"] for row in rows(api))
    assert {batch.status for batch in Batch.objects.all()} == {"COMPLETED"}
    assert (api.balance, Lane.objects.count(), Parcel.objects.count()) == (994, 0, 0)


def test_a_call_is_cut_at_the_providers_limit_and_order_is_kept(engine, site):
    set_option("maximum_batch_size", 10_000)
    api = Api(AccountFactory(credits=20_000))
    site.publish(api.account.indexnow_key)
    urls = site.urls(10_050)
    api.submit(urls[:100])
    api.submit(urls[100:])
    drain()

    assert [len(call.json["urlList"]) for call in engine.calls] == [10_000, 50]
    assert engine.taken == urls


def test_a_missing_key_file_fails_the_batch_with_a_refund_and_a_reason(api, engine, site):
    site.pages.clear()
    api.submit(site.urls(2))
    drain()

    assert all(f"/{api.account.indexnow_key}.txt" in row["reason"] for row in rows(api))
    assert (Batch.objects.get().status, api.balance, engine.calls) == ("FAILED", 1000, [])


def test_retries_back_off_and_then_give_up(api, site, clock):
    set_option("maximum_attempts", 3)
    api.submit(site.urls(1))

    for seconds in (5, 10):
        answer(claim(), Verdict.RETRY)
        due = (timezone.now() + timedelta(seconds=seconds)).strftime("%FT%TZ")
        assert (statuses(api), rows(api)[0]["not_before"]) == (["PENDING"], due)
        clock.shift(seconds - 1)
        assert claim() is None
        clock.shift(1)
    answer(claim(), Verdict.RETRY, reason="The site is down.")

    assert (statuses(api), api.balance) == (["FAILED"], 1000)
    assert "The site is down." in rows(api)[0]["reason"]


def test_a_provider_that_recovers_gets_the_urls(api, engine, site):
    engine.answer_next(Answer(500), Answer(429), None)
    api.submit(site.urls(2))
    drain()

    assert (statuses(api), engine.taken) == (["SUCCESS"] * 2, site.urls(2))


def test_a_worker_whose_lease_has_gone_settles_nothing(api, site, clock):
    api.submit(site.urls(1))
    slow = claim()
    assert claim() is None
    clock.shift(61)

    assert not answer(slow, Verdict.REJECTED)
    resumed = claim()
    assert resumed.delivery.name == slow.delivery.name
    assert not answer(slow, Verdict.REJECTED)
    assert answer(resumed, Verdict.DONE)
    assert not answer(resumed, Verdict.REJECTED)
    assert (statuses(api), api.balance) == (["SUCCESS"], 999)


@pytest.mark.parametrize(
    ("first", "waits"), [(Verdict.UNKNOWN, [61, 61]), (Verdict.ACCEPTED, [15 * 86_400, 86_401])]
)
def test_a_delivery_that_can_never_be_settled_still_ends(
    api, site, clock, monkeypatch, first, waits
):
    set_option("maximum_attempts", 2)
    unstorable = Report(Outcome(Verdict.ACCEPTED), state={"task": object()})
    monkeypatch.setattr("submissions.queue.dispatch.worker.send", lambda *_: unstorable)
    api.submit(site.urls(1))
    answer(claim(), first)

    clock.shift(waits[0])
    with pytest.raises(TypeError):
        deliver_due()
    clock.shift(waits[1])
    deliver_due()

    assert (statuses(api), api.balance) == (["FAILED"], 1000)


def test_rows_that_a_provider_may_have_are_neither_cancelled_nor_expired(api, site, clock):
    api.submit(site.urls(1))
    answer(claim(), Verdict.UNKNOWN)
    clock.shift(timedelta(days=2))

    assert cancel(Batch.objects.get()).rows == 0
    deliver_due()
    assert statuses(api) == ["SUCCESS"]


def test_a_row_processing_for_fifteen_days_is_refunded(api, site, clock):
    api.submit(site.urls(1))
    for days in (14, 1):
        answer(claim(), Verdict.ACCEPTED)
        assert (statuses(api), Batch.objects.get().status) == (["PROCESSING"], "PROCESSING")
        assert claim() is None
        clock.shift(timedelta(days=days))
    answer(claim(), Verdict.ACCEPTED)

    assert (statuses(api), api.balance) == (["FAILED"], 1000)


def test_a_stalled_row_fails_instead_of_going_late(api, engine, site, clock):
    api.submit(site.urls(1))
    clock.shift(86_401)
    api.submit(site.urls(1, folder="/new/"))
    deliver_due()

    assert statuses(api) == ["FAILED", "SUCCESS"]
    assert (engine.taken, api.balance) == (site.urls(1, folder="/new/"), 999)


def test_rows_wait_for_a_provider_until_the_queue_limit(api, site):
    set_option("queue_limit_seconds", 30)
    api.submit(site.urls(1))
    Provider.objects.update(is_active=False)
    deliver_due()
    assert statuses(api) == ["PENDING"]
    drain()

    assert (statuses(api), api.balance) == (["FAILED"], 1000)


def test_waiting_for_a_date_or_a_known_reset_is_no_stall(api, engine, site, clock):
    intake.submit(api.account.pk, Order(site.urls(5), pace=Pace(per_day=2)))
    answer(claim(), Verdict.QUOTA_SPENT, until=timezone.now() + timedelta(days=3))
    drain()

    assert statuses(api) == ["SUCCESS"] * 5


def test_accounts_take_turns_however_many_hosts_one_has(api, site):
    small = Api(AccountFactory())
    api.submit([url for n in range(30) for url in site.urls(1, f"s{n}.example.com")])
    small.submit(site.urls(1))

    assert {claim().delivery.account_id for _ in range(2)} == {api.account.pk, small.account.pk}


def test_a_provider_has_a_cap_on_calls_in_flight(api, site):
    Provider.objects.update(max_in_flight=2)
    api.submit([url for n in range(4) for url in site.urls(1, f"s{n}.example.com")])
    first, _ = claim(), claim()

    assert claim() is None
    Api(AccountFactory(sandbox=True)).submit(site.urls(1))
    assert claim().delivery.provider.kind == "sandbox"
    deliver(first)
    assert claim() is not None


def test_a_provider_that_takes_mixed_hosts_gets_them_in_one_call(audited):
    api = Api(AccountFactory(sandbox=True))
    api.submit([f"https://s{n}.example/" for n in range(60)])
    drain()

    assert [delivery.size for delivery in Delivery.objects.all()] == [60]


def test_rows_held_for_a_page_check_wait_for_a_decision_and_always_end(api, engine, site, clock):
    batch = intake.submit(api.account.pk, Order(site.urls(3), check_pages=True)).batch
    good, bad, _ = batch.row_ids
    assert claim() is None

    holding.decide(batch.id, [good], {bad: "The page is noindex."})
    deliver_due()
    assert statuses(api) == ["SUCCESS", "FAILED", "PENDING"]
    clock.shift(86_401)
    holding.expire()

    assert (statuses(api)[2], api.balance, engine.taken) == ("FAILED", 999, site.urls(1))


def test_a_reason_with_a_nul_in_it_still_ends_the_row(api, site):
    api.submit(site.urls(1))
    answer(claim(), Verdict.REJECTED, reason="bad\x00 \ud800url", detail="\x00")

    assert rows(api)[0]["reason"] == "bad url"
