"""A URL's history, and failing one whose provider has lost it."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.db import connection
from django.utils import timezone
from lxml import html

from accounts.models import Activity, LedgerEntry
from imports import control, feeding
from imports.models import Import
from providers.connections.setup import add_provider
from submissions.models import Delivery, Status, Submission
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver
from tests.dashboard.admin.support import act, listed
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.dispatch import deliver_as_own_worker, drain, work
from tests.support.pages import press, text_of
from tests.support.providers.paid import RapidService
from tests.support.stand_in import Answer

ROWS = "submissions/submission"
URLS = ["https://example.com/a", "https://example.com/b"]
LOST = {"confirmed": "yes", "reason": "The job was lost.", "at_providers": "on"}


@pytest.fixture
def account(audited):
    return AccountFactory(name="acme")


@pytest.fixture
def paid(audited):
    with RapidService() as stand_in:
        stand_in.provider = add_provider(stand_in.kind, stand_in.config, name="Rapid")
        yield stand_in


def rows():
    return list(Submission.objects.order_by("pk"))


def page_of(staff, row):
    return staff.get(f"/admin/{ROWS}/{row.pk}/change/")


def history(staff, row):
    table = html.fromstring(page_of(staff, row).content).get_element_by_id("history")
    return " ".join(" ".join(table.itertext()).split())


def in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), text), text


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def test_each_attempt_wait_and_answer_is_shown_with_the_refund(staff, api, paid):
    paid.dropped = {URLS[1]}
    paid.answer_next(Answer(403, {"message": "Insufficient <b>credits</b>"}))
    paid.balance = 0
    api.submit(URLS)
    work()
    in_order(history(staff, rows()[0]), "Attempt 1, at Rapid", "Insufficient <b>credits", "Now")
    paid.balance = 100
    drain()

    taken, dropped = rows()
    both = "Accepted, for 1.00 credit", "Google", "no quota or balance", "Waited", "Rapid: "
    in_order(history(staff, taken), *both, "Attempt 2", "has it", "took it", "SUCCESS")
    assert "Refunded" not in history(staff, taken)
    entry = LedgerEntry.objects.get(kind="refund")
    in_order(history(staff, dropped), *both, "refused it", "FAILED", f"Ledger entry {entry.pk}")
    assert "took it" not in history(staff, dropped)


def test_the_history_and_the_log_say_who_acted(staff, api, paid):
    three = [*URLS, "https://example.com/c"]
    batch_id = api.submit(three, per_day=1).json()["data"]["batch_id"]
    act(staff, ROWS, "fail", rows()[:1], confirmed="yes", reason="Asked for by mail.")
    assert api.patch(f"batches/{batch_id}", {"per_day": 2}, "application/json").status_code == 200
    api.post(f"batches/{batch_id}/cancel")

    first, second = (history(staff, row) for row in rows()[:2])
    own, shared = LedgerEntry.objects.filter(kind="refund").order_by("pk")
    in_order(first, "root failed it", "Asked for by mail.", f"Ledger entry {own.pk}")
    assert "acme" not in first
    in_order(second, "acme changed", "pace", "acme cancelled", "2.00", f"Ledger entry {shared.pk}")
    assert "root" not in second
    assert [line.actor.name for line in listed(staff, "accounts/activity", q=URLS[0])] == ["root"]


def test_whoever_cancels_an_import_is_named(staff, account, paid):
    control.confirm(previewed(account, numbered(2)).pk, spread_days=2)
    feeding.ADVANCING.run_due()
    act(staff, "imports/import", "cancel", Import.objects.all())
    feeding.ADVANCING.run_due()
    in_order(history(staff, rows()[0]), "root cancelled import", "CANCELLED", "Refunded")


def test_a_customers_refund_is_its_own_entry_and_not_the_pools(staff, paid):
    reseller = AccountFactory(role="reseller")
    api = Api(AccountFactory(reseller=reseller, credits=5))
    api.post(f"batches/{api.submit(URLS).json()['data']['batch_id']}/cancel")
    entry = LedgerEntry.objects.get(kind="refund", account=api.account)
    assert history(staff, rows()[0]).endswith(f"Ledger entry {entry.pk}")


@pytest.mark.parametrize(
    "typed",
    [
        "HTTPS://WWW.Bücher.example:443/café/?tag[]=a#top",
        "http://xn--bcher-kva.example/caf%c3%a9?tag%5B%5D=a",
        "bücher.example/café?tag[]=a",
    ],
)
def test_a_url_is_found_in_any_spelling(staff, api, paid, typed):
    api.submit(["https://www.bücher.example/café/?tag[]=a", "https://www.bücher.example/café/"])
    assert listed(staff, ROWS, q=typed) == rows()[:1]


def test_a_row_whose_job_is_lost_is_failed_from_its_page(staff, api, paid, time_machine):
    time_machine.move_to(timezone.now())
    api.submit(URLS)
    work()
    jobs, paid.jobs = paid.jobs, []
    time_machine.shift(timedelta(minutes=5))
    work()
    lost, other = rows()
    assert "Project not found" in history(staff, lost)

    asked = press(staff, page_of(staff, lost), "Fail and refund")
    assert "Even if a provider may have it" in text_of(asked)
    assert "refunded 0 of 1" in text_of(
        act(staff, ROWS, "fail", [lost], **LOST | {"at_providers": ""})
    )
    assert "refunded 1 of 1" in text_of(act(staff, ROWS, "fail", [lost], **LOST))
    assert "refunded 0 of 1" in text_of(act(staff, ROWS, "fail", [lost], **LOST))
    assert lost.url in Activity.objects.latest("pk").description

    paid.jobs = jobs
    drain()
    assert [row.status for row in rows()] == [Status.FAILED, Status.SUCCESS]
    assert api.balance == 999
    assert "took it" not in history(staff, lost)
    assert "took it" in history(staff, other)
    assert "Fail and refund" not in text_of(page_of(staff, lost))


def test_a_job_in_doubt_is_failed_whole_or_not_at_all(staff, api, paid):
    paid.lose_next_reply()
    api.submit(URLS)
    work()
    assert "only be failed whole" in text_of(act(staff, ROWS, "fail", rows()[:1], **LOST))
    act(staff, "submissions/delivery", "fail", Delivery.objects.all(), **LOST)
    drain()
    assert (api.balance, Delivery.objects.get().due_at) == (1000, None)


def test_a_call_in_flight_is_left_and_a_late_worker_settles_nothing(staff, api, paid):
    api.submit(URLS)
    lease = claim()
    assert "refunded 0 of 2" in text_of(act(staff, ROWS, "fail", rows(), **LOST))

    def while_the_worker_waits(answer):
        with later(minutes=2):  # By the operator's clock, the lease is over.
            act(staff, ROWS, "fail", Submission.objects.all(), **LOST)
        connection.close()
        return answer

    paid.after_next(while_the_worker_waits)
    deliver(lease)
    drain()
    assert ({row.status for row in rows()}, api.balance) == ({Status.FAILED}, 1000)


def test_failing_races_a_worker_that_ends_the_same_rows(staff, api, paid):
    for number in range(8):
        api.submit([f"{url}/{number}" for url in URLS])
        work()
        chosen = rows()[-2:]
        with later(minutes=1):
            race(deliver_as_own_worker, lambda c=chosen: act(staff, ROWS, "fail", c, **LOST))
    drain()
    ended = [row.status for row in rows()]
    assert ended.count(Status.FAILED) + ended.count(Status.SUCCESS) == 16
    assert api.balance == 1000 - ended.count(Status.SUCCESS)


@pytest.mark.browser
def test_the_history_and_the_release_in_a_browser(operator, api, paid, serve, browse):
    paid.answer_next(Answer(429, {"message": "Too many requests"}))
    paid.working = True
    with later(hours=-1) as clock:
        api.submit(URLS)
        for _ in range(4):
            work()
            clock.shift(timedelta(minutes=10))
    call_command("hold_deliveries", timezone.now().isoformat())
    tab = browse(serve("--only", "web"), operator)

    tab.page.goto("/admin/")
    tab.inspect("admin-held")
    tab.follow("Deliveries are held after a restore, until you release them")
    tab.inspect("admin-release")
    tab.page.get_by_label("Skip the search").check()
    tab.press("Release deliveries")
    tab.sees("Deliveries are released.")
    tab.page.goto(f"/admin/{ROWS}/?q={URLS[0]}")
    tab.follow(str(rows()[0].pk))
    tab.inspect("admin-history-open")
    tab.press("Fail and refund")
    tab.page.get_by_label("Even if a provider may have it").check()
    tab.inspect("admin-fail")
    tab.press("Fail and refund")
    tab.follow(str(rows()[0].pk))
    tab.sees("Refunded 1.00 credit")
    tab.inspect("admin-history")
