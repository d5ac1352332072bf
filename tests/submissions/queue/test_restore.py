"""A backup is taken with URLs queued, they go out, and the backup is restored."""

import re
import uuid
from datetime import timedelta

import pytest
import requests
import time_machine
from django.core.management import CommandError, call_command
from django.db import transaction
from django.utils import timezone

from accounts.alerts import open_alerts
from core.encryption import check_secret
from core.options import set_option
from crawlme.ops.monitoring import readiness
from providers.connections.setup import add_provider
from submissions.models import Delivery, Restore, Status, Submission
from submissions.page_checks import holding
from submissions.purge import purge
from submissions.queue import backlog, queue_alerts
from submissions.queue.restores import pause
from submissions.queue.restores.release import searches
from tests.dashboard.admin.support import fill_in
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain, work
from tests.support.pages import signed_in, text_of
from tests.support.providers.paid import RapidService, SpeedyIndexService, UpstreamService
from tests.support.service import crawlme
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

PAGE = "/admin/submissions/restore/"
KINDS = [SpeedyIndexService, RapidService, UpstreamService]


def urls(count, folder="page"):
    return [f"https://site-{n % 7}.example.com/{folder}/{n}" for n in range(count)]


def statuses():
    return [
        Status(status).name
        for status in Submission.objects.order_by("pk").values_list("status", flat=True)
    ]


@pytest.fixture
def paid(audited, request):
    with getattr(request, "param", SpeedyIndexService)() as stand_in:
        add_provider(stand_in.kind, stand_in.config)
        yield stand_in
        assert stand_in.breaches == []


def go_out_and_restore(happenings=drain):
    """The database forgets what happens here, and the providers do not."""
    backed_up_at = timezone.now()
    with transaction.atomic():
        happenings()
        transaction.set_rollback(True)
    call_command("hold_deliveries", backed_up_at.isoformat())


def test_a_restored_service_pays_for_no_url_twice(paid, api, new_stores, serve, tmp_path):
    check_secret()
    set_option("poll_seconds", 0)
    set_option("rate_limit_per_minute", 100_000)
    signed_in(api.account)
    api.submit(urls(100))
    api.submit(urls(5, "later"), start_at=(timezone.now() + timedelta(days=2)).isoformat())
    crawlme("backup", tmp_path / "backup")
    work()
    assert paid.billed.total() == 100

    said = crawlme("restore", tmp_path / "backup", stores=new_stores).stdout
    for words in ("Deliveries are held", "Revoked API keys", "passwords", "release_deliveries"):
        assert words in said
    assert crawlme("dumpdata", "sessions", stores=new_stores).stdout.strip() == "[]"
    service = serve(stores=new_stores)

    def call(method, path, **body):
        key = {"Authorization": f"Bearer {api.key}"}
        address = f"{service.url}/api/v2/{path}"
        return requests.request(method, address, json=body or None, headers=key).json()["data"]

    def count(status):
        return call("GET", f"submissions?status={status}")["pagination"]["total"]

    call("POST", "submissions", urls=urls(3, "new"))
    wait_until(lambda: requests.get(f"{service.url}/readyz").ok)
    said = crawlme("release_deliveries", stores=new_stores).stdout
    assert "It has 100 of the queued URLs" in said
    wait_until(lambda: len(paid.taken) > 100 and count("SUCCESS") == 103)
    assert sorted(paid.taken) == sorted(urls(100) + urls(3, "new"))
    assert count("PENDING") == 5
    crawlme("audit", stores=new_stores)


@pytest.mark.parametrize("paid", KINDS, indirect=True)
def test_each_paid_provider_is_searched_and_only_the_rest_is_sent(paid, api):
    paid.page_size = 1
    other = Api(AccountFactory())
    api.submit(urls(4, "before"))
    drain()
    api.submit(urls(120))
    other.submit(urls(2, "other"))

    def meanwhile():
        Api(AccountFactory()).submit(urls(3, "lost"))
        drain()

    go_out_and_restore(meanwhile)
    other.submit(urls(2, "after"))
    work()
    assert paid.billed.total() == 129
    for _ in range(2):
        call_command("hold_deliveries", timezone.now().isoformat())
        searches.run_due()
    assert statuses() == ["SUCCESS"] * 4 + ["PROCESSING"] * 122 + ["PENDING"] * 2

    call_command("release_deliveries")
    drain()
    assert statuses() == ["SUCCESS"] * 128
    assert (paid.billed.total(), set(paid.billed.values())) == (131, {1})


@pytest.mark.parametrize("paid", KINDS, indirect=True)
def test_another_order_of_the_same_url_is_still_sent(paid, api):
    set_option("duplicate_window_seconds", 0)
    (old,), (shared,), (scheduled,) = urls(1, "old"), urls(1, "shared"), urls(1, "scheduled")
    with time_machine.travel(timezone.now() - timedelta(days=30)):
        api.submit([old])
        drain()
    purge()
    assert not Delivery.objects.exists()
    first = api.submit(
        [old, shared, scheduled], start_at=(timezone.now() + timedelta(days=1)).isoformat()
    )
    assert first.status_code == 201
    api.submit([old])
    Api(AccountFactory()).submit([shared])

    def meanwhile():
        api.post(f"batches/{first.json()['data']['batch_id'] + 1}/cancel")
        api.submit([scheduled])
        work()

    go_out_and_restore(meanwhile)
    call_command("release_deliveries")
    assert statuses() == ["PENDING"] * 4 + ["PROCESSING"]


def test_the_operator_is_told_why_and_releases_in_the_admin(paid, api):
    staff = signed_in(operator := AccountFactory(role="admin"))
    api.submit(urls(2))
    go_out_and_restore()
    (row_id,) = api.submit(urls(1, "new")).json()["data"]["submission_ids"]
    assert "Deliveries are held after a restore" in text_of(staff.get("/admin/"))
    assert pause.REASON in api.get(f"submissions/{row_id}?include=details").content.decode()
    page = text_of(staff.get(PAGE))
    assert "Revoked API keys" in page
    assert "not searched yet" in page

    paid.api_key, key = "replaced", paid.api_key
    assert "will be released as soon as" in text_of(fill_in(staff, PAGE))
    searches.run_due()
    work()
    assert re.search("the search is not complete.*401", text_of(staff.get(PAGE)))
    with pytest.raises(CommandError, match="still held"):
        call_command("release_deliveries")
    assert paid.billed.total() == 2

    paid.api_key = key
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        searches.run_due()
        drain()
    assert (statuses(), paid.billed.total()) == (["SUCCESS"] * 3, 3)
    assert Restore.objects.get().released_by == operator
    assert not open_alerts().filter(key=pause.ALERT)
    assert "Deliveries are not held" in text_of(staff.post(PAGE, {"anyway": "on"}, follow=True))
    history = text_of(staff.get(f"/admin/submissions/submission/{row_id}/change/"))
    assert re.search(f"Held after a restore.*Released by {operator}.*Attempt 1", history)


def test_a_delivery_in_doubt_that_was_sent_anew_is_not_sent_a_third_time(paid, api):
    paid.answer_next(Answer(504))
    api.submit(urls(3))
    work()
    go_out_and_restore()
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        call_command("release_deliveries")
        drain()
    assert (statuses(), paid.billed.total()) == (["SUCCESS"] * 3, 3)


@pytest.mark.parametrize("paid", [RapidService], indirect=True)
def test_a_url_is_found_however_the_provider_escapes_it(paid, api):
    api.submit(["https://example.com/?tag[]=a"])
    go_out_and_restore()
    paid.jobs[0]["urls"] = ["https://example.com/?tag%5B%5D=a"]
    call_command("release_deliveries")
    drain()
    assert (statuses(), paid.billed.total()) == (["SUCCESS"], 1)


def test_the_search_can_be_skipped(paid, api):
    api.submit(urls(2))
    go_out_and_restore()
    fill_in(signed_in(AccountFactory(role="admin")), PAGE, anyway="on")
    drain()
    assert set(paid.billed.values()) == {2}


@pytest.mark.parametrize("knows_a_job", [True, False])
def test_jobs_with_undated_names_count_only_after_a_known_one(paid, api, knows_a_job):
    paid.bill(uuid.uuid4().hex, urls(1, "long-ago"))
    if knows_a_job:
        api.submit(urls(1, "known"))
        drain()
    api.submit(urls(1, "long-ago") + urls(1, "since"))
    paid.bill("The operator's own job", urls(1, "long-ago"))
    go_out_and_restore(lambda: paid.bill(uuid.uuid4().hex, urls(1, "since")))
    searches.run_due()
    assert statuses()[-2:] == ["PENDING", "PROCESSING" if knows_a_job else "PENDING"]
    assert [found["complete"] for found in Restore.objects.get().findings.values()] == [knows_a_job]


def test_held_time_is_no_stall_and_expires_nothing(paid, api):
    paid.working = True
    api.submit(urls(1, "at-provider"))
    work()
    api.submit(urls(1, "waiting"))
    api.submit(urls(1, "to-check"), check_pages=True)
    go_out_and_restore(lambda: None)

    with time_machine.travel(timezone.now() + timedelta(days=20), tick=False) as clock:
        for is_held in (True, False):
            holding.expire()
            queue_alerts.review()
            assert readiness.parts()["queue"]
            assert (backlog.due_since() or timezone.now()) == timezone.now()
            assert [alert.key for alert in open_alerts()] == [pause.ALERT] * is_held
            work()
            assert "FAILED" not in statuses()
            if is_held:
                call_command("release_deliveries")
        paid.working = False
        clock.shift(timedelta(hours=2))
        work()
        assert statuses() == ["SUCCESS", "SUCCESS", "PENDING"]


@pytest.mark.once
@pytest.mark.parametrize("moment", ["yesterday", "2999-01-01T00:00Z"])
def test_a_hold_needs_a_moment_in_the_past(store, moment):
    with pytest.raises(CommandError, match="moment"):
        call_command("hold_deliveries", moment)
    assert not pause.state().held
