from datetime import timedelta
from functools import partial
from importlib import import_module

import pytest
import time_machine
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.lifecycle import set_active
from core.options import set_option
from submissions import intake
from submissions.models import Batch
from submissions.ordering.orders import Order, Pace
from submissions.page_checks import holding
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver_due
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.dispatch import drain
from tests.support.webhooks import Receiver, send_webhooks


@pytest.fixture
def api(audited):
    return Api(AccountFactory(sandbox=True))


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as traveller:
        yield traveller


def pages(count, path="page"):
    return [f"https://shop{n % 2}.example/{path}/{n}" for n in range(count)]


def submit(api, urls, **choices):
    response = api.submit(urls, **choices)
    assert response.status_code == 201, response.content
    return f"batches/{response.json()['data']['batch_id']}"


def patch(api, batch, **changes):
    return api.patch(batch, changes, "application/json")


def sent_by_day(api, batch, clock, days):
    """How many rows leave the queue on each of the next days."""
    counts = []
    for _ in range(days):
        before = api.data(batch)["queued"]
        deliver_due()
        holding.expire()
        counts.append(before - api.data(batch)["queued"])
        clock.shift(timedelta(days=1))
    return counts


def test_a_dry_run_gives_each_entrys_reason_and_stores_nothing(api):
    submit(api, ["https://a.example/old"])
    entries = [" HTTPS://A.example/1#top", "", "a.example/\ud800", "https://a.example/1"]
    entries.append("https://a.example/old")

    with CaptureQueriesContext(connection) as queries:
        shown = api.submit(entries, key="k", dry_run=True).json()["data"]
    charged = api.submit(entries, key="k").json()["data"]

    assert all(query["sql"].startswith("SELECT") for query in queries)
    assert [item["entry"] for item in shown["entries"]] == entries
    assert [(item["url"], item["outcome"], item["reason"]) for item in shown["entries"]] == [
        ("https://a.example/1", "accepted", None),
        (None, "blank", None),
        (None, "invalid", "It does not start with http:// or https:// and a host."),
        ("https://a.example/1", "duplicate", "It is in this list already."),
        ("https://a.example/old", "duplicate", "It was submitted a moment ago."),
    ]
    for figure in ("accepted_count", "invalid_count", "duplicate_count", "credit_cost"):
        assert shown[figure] == charged[figure]
    assert (shown["refusal"], shown["balance"], charged["replayed"]) == (None, 999, False)


@pytest.mark.parametrize(
    ("account", "urls", "choices", "code"),
    [
        ({"sandbox": True, "credits": 1}, pages(2), {}, "INSUFFICIENT_CREDITS"),
        ({"sandbox": False}, pages(1), {}, "PROVIDER_UNAVAILABLE"),
        ({"sandbox": True}, ["nothing"], {}, "NO_VALID_URLS"),
        ({"sandbox": True}, pages(2), {"max_cost": 1.99}, "VALIDATION_ERROR"),
        ({"sandbox": True}, pages(400), {"per_day": 1}, "VALIDATION_ERROR"),
        ({"sandbox": True}, pages(1), {"start_at": "9999-12-31T00:00Z"}, "VALIDATION_ERROR"),
    ],
)
def test_a_dry_run_foretells_a_refusal(audited, account, urls, choices, code):
    api = Api(AccountFactory(**account))

    shown = api.submit(urls, dry_run=True, **choices).json()["data"]
    error = api.submit(urls, **choices).json()["error"]

    assert shown["refusal"] == {"code": code, "message": error["message"]}
    assert not Batch.objects.exists()


@pytest.mark.parametrize("query", ["dry_run=true", "dry_run=1", "dry_run"])
def test_a_dry_run_asked_for_in_the_address_charges_nothing(api, query):
    assert api.post(f"submissions?{query}", {"urls": pages(1)}).json()["data"]["dry_run"]
    assert api.balance == 1000


@pytest.mark.parametrize(
    "choices",
    [
        {"dry_run": "perhaps"},
        {"dryRun": True},
        {"per-day": 5},
        {"name": "x" * 201},
        {"name": "\x00"},
        {"name": "\ud800"},
        {"name": ["a"]},
        {"per_day": 0},
        {"per_day": 10**30},
        {"per_day": 1, "spread_days": 2},
        {"spread_days": 1.5},
        {"start_at": "03/01/2027"},
        {"start_at": "0001-01-01T00:00:00+14:00"},
        {"max_cost": -1},
    ],
)
def test_a_bad_parameter_is_named_and_charges_nothing(api, choices):
    response = api.submit(pages(1), **choices)

    assert response.status_code == 422
    assert response.json()["error"]["details"]["field"] == next(iter(choices))
    assert api.balance == 1000


def test_a_name_shows_only_with_details_and_can_be_changed(api):
    batch = submit(api, pages(1), name="Spring", per_day=None)
    assert "name" not in api.data(batch)
    assert api.data(batch, include="details")["name"] == "Spring"

    patch(api, batch, name="Summer")

    assert api.data(batch, include="details")["name"] == "Summer"
    assert patch(api, batch, status="CANCELLED").status_code == 422


def test_a_key_is_bound_to_the_name_and_pace_and_replays_after_the_start(api, clock):
    choices = {"name": "a", "spread_days": 2, "start_at": str(timezone.now() + timedelta(1))}
    submit(api, pages(4), key="k", **choices)
    clock.shift(timedelta(days=3))

    assert api.submit(pages(4), key="k", **choices).status_code == 200
    for change in ({"name": "b"}, {"spread_days": 3}):
        assert api.submit(pages(4), key="k", **choices | change).status_code == 409


@pytest.mark.parametrize(
    ("choices", "start", "shares"),
    [
        ({"per_day": 4}, None, [4, 4, 2, 0]),
        ({"spread_days": 7}, None, [2, 1, 2, 1, 2, 1, 1]),
        ({}, 2, [0, 0, 10]),
        ({"per_day": 5}, 1, [0, 5, 5]),
        ({"per_day": 5}, -9, [5, 5]),
    ],
)
def test_a_paced_batch_goes_out_as_its_dry_run_said(api, clock, choices, start, shares):
    if start:
        choices = {**choices, "start_at": (timezone.now() + timedelta(start)).isoformat()}
    schedule = api.submit(pages(10), dry_run=True, **choices).json()["data"]["schedule"]
    batch = submit(api, pages(10), **choices)

    assert sent_by_day(api, batch, clock, len(shares)) == shares
    assert [share["count"] for share in schedule] == list(filter(None, shares))
    assert api.data(batch)["failed"] == 0


def test_the_pace_of_what_still_waits_can_be_changed(api, clock):
    batch = submit(api, pages(10), per_day=2)
    deliver_due()

    assert patch(api, batch, spread_days=2).status_code == 200

    assert sent_by_day(api, batch, clock, 3) == [3, 5, 0]
    assert patch(api, batch, per_day=1, name="late").status_code == 422
    assert api.data(batch, include="details")["name"] == ""


@pytest.mark.parametrize(
    ("change", "shares"),
    [
        ({"per_day": 2}, [0, 2, 2, 2, 2]),
        ({"per_day": 6}, [2, 6, 0]),
        ({"spread_days": 5}, [0, 2, 2, 2, 2]),
        ({"start_at": "2020-01-01T00:00Z"}, [0, 4, 4]),
        ({"spread_days": 1}, [8, 0]),
    ],
)
def test_what_went_today_counts_however_often_the_pace_is_changed(api, clock, change, shares):
    batch = submit(api, pages(12), per_day=4)
    deliver_due()

    for _ in range(2):
        clock.shift(timedelta(hours=1))
        patch(api, batch, **change)
        deliver_due()

    sent_today = 8 - api.data(batch)["queued"]
    clock.shift(timedelta(hours=22))
    assert [sent_today, *sent_by_day(api, batch, clock, len(shares) - 1)] == shares


@pytest.mark.parametrize(
    ("pace", "choices", "shares"),
    [
        ({"per_day": 2}, {}, [0, 2, 2, 0]),
        ({"spread_days": 3}, {}, [0, 2, 2, 0]),
        ({"spread_days": 12}, {}, [1, 0, 1, 0]),
        ({"per_day": 2}, {"per_day": 3}, [1, 3]),
        ({"per_day": 2}, {"spread_days": 1}, [4]),
    ],
)
def test_a_cancelled_drip_is_resubmitted_at_its_pace(api, clock, pace, choices, shares):
    batch = submit(api, pages(6), **pace)
    deliver_due()
    api.post(f"{batch}/cancel")

    again = api.post(f"{batch}/resubmit", {"include_cancelled": True, **choices}).json()["data"]

    assert sent_by_day(api, f"batches/{again['batch_id']}", clock, len(shares)) == shares


def test_a_failure_that_has_succeeded_since_is_not_resubmitted(api):
    set_option("duplicate_window_seconds", 0)
    batch = submit(api, pages(2))
    api.post(f"{batch}/cancel")
    submit(api, pages(1))
    drain()

    again = api.post(f"{batch}/resubmit", {"include_cancelled": True}).json()["data"]

    assert (again["accepted_count"], again["duplicate_count"]) == (1, 0)


def test_a_new_start_alone_keeps_the_shares(api, clock):
    batch = submit(api, pages(5), per_day=2)

    assert patch(api, batch, start_at=str(timezone.now() + timedelta(364))).status_code == 422
    patch(api, batch, start_at=str(timezone.now() + timedelta(2)))

    assert sent_by_day(api, batch, clock, 5) == [0, 0, 2, 2, 1]


def test_a_suspended_accounts_drip_pauses_and_goes_on_at_its_pace(api, clock):
    batch = submit(api, pages(8), per_day=2)
    plain = submit(api, pages(3, "plain"))
    set_active(api.account, False)

    for days in (0, 1, 1, 40):
        clock.shift(timedelta(days))
        deliver_due()
        clock.shift(timedelta(seconds=2))
        deliver_due()
    set_active(api.account, True)

    assert api.data(plain)["status"] == "COMPLETED"
    assert (api.data(batch)["successful"], api.data(batch)["queued"]) == (2, 6)
    assert sent_by_day(api, batch, clock, 5) == [0, 2, 2, 2, 0]
    assert api.data(batch)["failed"] == 0


def test_a_suspended_accounts_drip_with_page_checks_does_not_expire(api, clock):
    pace = Pace(1, timezone.now() + timedelta(days=1))
    intake.submit(api.account.pk, Order(pages(2), pace=pace, check_pages=True))
    set_active(api.account, False)

    clock.shift(timedelta(days=9))
    holding.expire()

    assert (Batch.objects.get().queued, holding.due().count()) == (2, 0)


def test_cancelling_refunds_what_no_provider_has_and_only_once(api):
    set_option("url_price", "0.33")
    batch = submit(api, pages(10), per_day=3)
    assert claim()

    answers = [a.json()["data"] for a in race(*[partial(api.post, f"{batch}/cancel")] * 3)]

    assert sorted((a["cancelled_count"], a["refunded"]) for a in answers) == [
        (0, 0),
        (0, 0),
        (7, 2.31),
    ]
    drain()
    assert (api.data(batch)["status"], api.balance) == ("PARTIAL", 999.01)


def test_failures_are_resubmitted_once_through_the_duplicate_window(api):
    batch = submit(api, pages(2, "fail") + pages(3), name="Spring")
    drain()
    assert api.submit(pages(2, "fail")).json()["error"]["code"] == "NO_VALID_URLS"
    assert api.post(f"{batch}/resubmit", {"dry_run": True}).json()["data"]["credit_cost"] == 2

    answers = race(*[partial(api.post, f"{batch}/resubmit", {})] * 3)
    [again] = [answer.json()["data"]["batch_id"] for answer in answers if answer.status_code == 201]
    assert api.balance == 995
    drain()

    rows = api.data(f"batches/{again}/submissions")["submissions"]
    assert [row["url"] for row in rows] == pages(2, "fail")
    assert api.data(f"batches/{again}", include="details")["name"] == "Spring"
    assert api.post(f"{batch}/resubmit").json()["error"]["details"] == {"resubmitted_as": [again]}
    assert api.post(f"batches/{again}/resubmit").status_code == 201


def test_a_resubmission_skips_what_is_under_way_and_keeps_the_page_check(api):
    first = intake.submit(api.account.pk, Order(pages(3), check_pages=True)).batch
    path = f"batches/{first.id}/resubmit"
    api.post(f"batches/{first.id}/cancel")
    set_option("duplicate_window_seconds", 0)
    submit(api, pages(1))

    assert api.post(path).json()["error"]["code"] == "NOTHING_TO_RESUBMIT"
    assert api.post(path, {"include_cancelled": True, "max_cost": 1}).status_code == 422
    again = api.post(path, {"include_cancelled": True}).json()["data"]

    assert (again["accepted_count"], again["duplicates"]) == (2, pages(1))
    assert {parcel.batch_id for parcel in holding.due()} == {again["batch_id"]}


def test_a_reseller_cancels_for_a_customer_but_never_submits_and_others_see_nothing(audited):
    agency = Api(AccountFactory(role="reseller", sandbox=True))
    customer, sibling = (Api(AccountFactory(reseller=agency.account)) for _ in range(2))
    batch = submit(customer, pages(2))

    tries = [sibling.post(f"{batch}/cancel"), sibling.post(f"{batch}/resubmit")]
    tries.append(patch(sibling, batch, name="mine"))
    assert [answer.status_code for answer in tries] == [404] * 3

    assert agency.post(f"{batch}/cancel").json()["data"]["batch"]["status"] == "CANCELLED"
    assert agency.post(f"{batch}/resubmit", {"include_cancelled": True}).status_code == 403
    assert (agency.balance, customer.balance) == (1000, 1000)
    assert customer.account.activity.latest("pk").actor == agency.account


def test_each_batch_announces_its_end_once(api):
    with Receiver() as receiver:
        receiver.subscribe(api)
        paced = submit(api, pages(2) + pages(1, "fail"), name="Spring", per_day=1)
        cancelled = submit(api, pages(1, "other"))
        api.post(f"{cancelled}/cancel")
        drain()
        with time_machine.travel(timezone.now() + timedelta(days=3)):
            send_webhooks()
            events = receiver.events("batch.ended")

    assert [event["data"] | {"not_before": None, "waits": []} for event in events] == [
        api.data(batch, include="details") for batch in (cancelled, paced)
    ]
    assert [event["data"]["refunded"] for event in events] == [1, 1]


def test_an_upgrade_reads_a_running_drips_pace_from_its_shares(api):
    submit(api, pages(7), per_day=3)
    submit(api, pages(3, "sparse"), spread_days=12)
    submit(api, pages(3, "later"), start_at=str(timezone.now() + timedelta(2)))
    Batch.objects.update(daily_rate=0)

    import_module("submissions.migrations.0006_rates_of_running_drips").read_rates(apps, None)

    assert [batch.daily_rate for batch in Batch.objects.order_by("pk")] == [3, 0.25, 0]
