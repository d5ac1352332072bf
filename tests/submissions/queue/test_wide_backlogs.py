"""Thousands of hosts with a URL or two each."""

import time
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from core import options
from providers.adapter import Action
from providers.models import Provider
from submissions import intake
from submissions.models import Delivery, Lane, Parcel, Submission
from submissions.ordering.orders import Order, Pace
from submissions.queue import backlog
from submissions.queue.dispatch import runs
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver, deliver_due
from submissions.reports import history
from tests.providers.support import statuses
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.dispatch import deliver_as_own_worker, drain
from tests.support.stand_in import Answer

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def long_runs(engine, monkeypatch):
    """As if the provider had been answering at once, however busy this machine is."""
    monkeypatch.setattr(options, "CACHE_SECONDS", 1000)
    monkeypatch.setattr(runs, "SECONDS", 1000)
    monkeypatch.setattr(runs, "LONGEST_SECONDS", 1000)
    monkeypatch.setattr(runs, "_seconds_a_call", {engine.provider.pk: 1})
    Provider.objects.update(max_in_flight=1)


def wide(site, count):
    return [url for n in range(count) for url in site.urls(1, f"s{n}.example.com")]


def test_many_hosts_share_their_transactions(long_runs, api, engine, site):
    api.submit(urls := wide(site, 400))

    with CaptureQueriesContext(connection) as queries:
        deliver_due()

    assert (sorted(engine.taken), statuses()) == (sorted(urls), {"SUCCESS": 400})
    assert len(queries) < 400
    [attempt] = history.attempts(Submission.objects.last())
    assert [answer.verdict for answer in attempt.answers] == ["done"]


def test_a_full_provider_costs_a_few_transactions_and_then_none(long_runs, api, site):
    api.submit(wide(site, 1000))
    assert claim()

    with CaptureQueriesContext(connection) as first:
        assert claim() is None
    with CaptureQueriesContext(connection) as later:
        assert claim() is None

    assert len(first) < 250
    assert len(later) < 25
    assert not Lane.objects.filter(line=Lane.UNROUTED).exists()


def test_another_accounts_url_gets_the_next_free_call(long_runs, api, site):
    api.submit(wide(site, 600))
    first, other = claim(), Api(AccountFactory())
    assert claim() is None
    other.submit(site.urls(1))
    assert claim() is None

    deliver(first)

    assert claim().delivery.account_id == other.account.pk


def test_a_run_stops_at_a_throttle_and_hands_back_the_rest(long_runs, api, engine, site):
    api.submit(urls := wide(site, 20))
    engine.answer_next(Answer(429, headers={"Retry-After": "60"}))
    lease = claim()
    assert lease.followers

    deliver(lease)
    assert (len(engine.calls), Delivery.objects.count(), claim()) == (1, 1, None)
    drain()

    assert (sorted(engine.taken), statuses()) == (sorted(urls), {"SUCCESS": 20})


def test_a_slow_run_gives_up_its_place(long_runs, api, engine, site, monkeypatch):
    monkeypatch.setattr(runs, "LONGEST_SECONDS", 0)
    api.submit(wide(site, 20))

    deliver(claim())

    assert statuses() == {"SUCCESS": 1, "PENDING": 19}
    assert Lane.objects.count() == 19


def test_a_run_whose_worker_died_is_resumed_whole(long_runs, api, engine, site):
    api.submit(urls := wide(site, 20))
    lost = claim()
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        deliver_due()
        deliver(type(lost)(lost.delivery, time.monotonic() + 10, lost.followers))

    assert (sorted(engine.taken), statuses()) == (sorted(urls), {"SUCCESS": 20})


def test_deliveries_in_doubt_are_resumed_in_runs_too(long_runs, api, engine, site, monkeypatch):
    monkeypatch.setattr("submissions.queue.dispatch.worker._concerns_the_rest", lambda _: False)
    api.submit(urls := wide(site, 30))
    with monkeypatch.context() as broken:
        broken.setattr("providers.adapters.indexnow.IndexNow.send", None)
        deliver_due()
    with time_machine.travel(timezone.now() + timedelta(seconds=30)):
        lease = claim()
        assert lease.followers
        monkeypatch.setattr(runs, "LONGEST_SECONDS", 0)
        deliver(lease)
        assert sorted(set(Delivery.objects.values_list("turn", flat=True))) == [1, 2]
        deliver_due()

    assert (sorted(engine.taken), statuses()) == (sorted(urls), {"SUCCESS": 30})


def test_workers_that_race_send_each_url_once(long_runs, api, engine, site):
    Provider.objects.update(max_in_flight=3)
    api.submit(urls := wide(site, 300))

    race(*[deliver_as_own_worker] * 4)
    deliver_due()

    assert (sorted(engine.taken), statuses()) == (sorted(urls), {"SUCCESS": 300})


def test_lanes_that_sleep_to_a_date_stand_in_no_line_and_are_not_stuck(api, site):
    next_month = timezone.now() + timedelta(days=30)
    intake.submit(api.account.pk, Order(wide(site, 50), pace=Pace(start_at=next_month)))

    assert set(Lane.objects.values_list("line", flat=True)) == {None}
    with time_machine.travel(next_month - timedelta(days=1)):
        assert (claim(), backlog.stuck_since()) == (None, None)
    with time_machine.travel(next_month + timedelta(minutes=3)):
        assert backlog.stuck_since() == next_month
        deliver(claim())
        assert backlog.stuck_since() is None


def test_polls_that_share_a_run_keep_their_own_action(long_runs, api, engine, site):
    engine.status = 202
    urls = wide(site, 20)
    intake.submit(api.account.pk, Order(urls[:10]))
    intake.submit(api.account.pk, Order(urls[10:], action=Action.DELETE))
    deliver_due()
    Delivery.objects.update(due_at=timezone.now())
    for delivery in Delivery.objects.all():  # So that the two actions alternate.
        place = delivery.first_id % 10
        Delivery.objects.filter(pk=delivery.pk).update(due_at=delivery.due_at - timedelta(0, place))

    deliver_due()

    assert set(Delivery.objects.values_list("turn", flat=True)) == {2}
    assert set(Parcel.objects.values_list("action", "batch__action")) == {
        (action, action) for action in Action
    }


def test_a_backlog_of_polls_is_not_stuck_while_they_go_out(api, engine, site):
    Provider.objects.update(calls_per_minute=100)  # So that each poll goes alone.
    engine.status = 202
    api.submit(wide(site, 3))
    deliver_due()

    with time_machine.travel(timezone.now() + timedelta(hours=1)) as clock:
        assert backlog.stuck_since()
        deliver(claim())
        assert backlog.stuck_since() is None
        clock.shift(timedelta(minutes=3))
        assert backlog.stuck_since()


def test_a_delivery_sums_up_its_answer_in_plain_words(api, engine, site):
    engine.answer_next(Answer(500, {"message": "Out of order"}))
    api.submit(site.urls(1))

    deliver(claim())

    assert Delivery.objects.get().summary.endswith("(HTTP 500, “Out of order”.)")
