"""Nothing in the admin can break a promise, and no list reads a whole table."""

import pytest
from django.contrib import admin
from django.db import connection
from django.test import Client

from accounts.models import Account, Activity, ApiKey, Charge, LedgerEntry
from core import admin_tools
from core.admin_tools import LargeTableAdmin
from imports import control, feeding
from imports.models import Import
from submissions.models import Batch, Delivery, Status, Submission
from submissions.queue.dispatch.claim import claim
from tests.dashboard.admin.support import act, form_of, listed
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.dispatch import drain
from tests.support.pages import signed_in, text_of

ROWS, BATCHES = "submissions/submission", "submissions/batch"
RECORDS = [LedgerEntry, Charge, Activity, ApiKey, Batch, Submission, Delivery, Import]


def address(model):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


@pytest.fixture
def furnished(api, account):
    api.submit(["https://example.com/a", "https://example.com/fail"])
    drain()
    control.confirm(previewed(account, numbered(3), "<script>").pk)
    feeding.ADVANCING.run_due()


def test_records_can_be_read_but_never_added_edited_or_deleted(staff, furnished):
    for model in RECORDS:
        row, before = model.objects.latest("pk"), list(model.objects.order_by("pk").values())
        page = staff.get(f"{address(model)}{row.pk}/change/")
        assert (page.status_code, b"<script>" in page.content) == (200, False), model
        for path in ("add/", f"{row.pk}/change/", f"{row.pk}/delete/"):
            assert staff.post(address(model) + path, {"post": "yes"}).status_code == 403, model
        act(staff, address(model)[7:-1], "delete_selected", [row], post="yes")
        assert list(model.objects.order_by("pk").values()) == before


def test_an_account_cannot_be_deleted(staff, audited):
    unused = AccountFactory(credits=0)

    assert staff.post(f"{address(Account)}{unused.pk}/delete/", {"post": "yes"}).status_code == 403
    act(staff, "accounts/account", "delete_selected", [unused], post="yes")
    assert Account.objects.filter(pk=unused.pk).exists()


def test_only_admins_get_in(account, furnished):
    paths = ["/admin/", f"{address(Account)}{account.pk}/do/credits/"]
    for client in (Client(), signed_in(account), signed_in(AccountFactory(role="reseller"))):
        for path in (*paths, *map(address, admin.site._registry)):
            assert "/admin/login/" in client.get(path).url
            assert "/admin/login/" in client.post(path).url


def test_every_list_takes_any_search_or_cursor(staff, furnished):
    terms = ["", "acme", "account:nobody", "9" * 30, "batch:0", "batch:77", "https://", "%_'\\"]
    for model in (*RECORDS, Account):
        for term in terms:
            assert staff.get(address(model), {"q": term}).status_code == 200, (model, term)
        for query in ("before=x", "before=1", "o=2", "p=99", "status__exact=x", "all="):
            assert staff.get(f"{address(model)}?{query}").status_code in (200, 302), (model, query)


def test_no_large_list_counts_its_table(staff, furnished):
    large = [m for m, page in admin.site._registry.items() if isinstance(page, LargeTableAdmin)]
    assert {LedgerEntry, Batch, Submission} <= set(large)

    statements = []

    def record(execute, statement, *rest):
        statements.append(statement.upper())
        return execute(statement, *rest)

    with connection.execute_wrapper(record):
        for path in ("/admin/", *map(address, large)):
            assert staff.get(path).status_code == 200

    assert statements
    assert [statement for statement in statements if "COUNT(" in statement] == []


def test_rows_are_found_by_url_batch_account_status_and_text(staff, api):
    first = api.submit(["https://example.com/café", "https://example.com/fail"]).json()["data"]
    drain()
    Api(AccountFactory(name="other", sandbox=True)).submit(["https://example.com/caf%C3%A9"])
    one, two, three = Submission.objects.order_by("pk")

    assert listed(staff, ROWS, q="HTTPS://example.com/café#x") == [three, one]
    assert listed(staff, ROWS, q=f"batch:{first['batch_id']}") == [two, one]
    assert listed(staff, ROWS, q="ACME") == [two, one]
    assert listed(staff, ROWS, q="acme", status__exact=Status.FAILED.value) == [two]
    assert listed(staff, ROWS, status__exact=Status.PENDING.value) == [three]
    assert listed(staff, ROWS, status__exact=Status.CANCELLED.value) == []
    assert listed(staff, ROWS, q="/FAIL") == listed(staff, ROWS, q=two.pk) == [two]
    assert listed(staff, BATCHES, q="https://example.com/fail") == [two.batch]
    assert listed(staff, BATCHES, q="other") == [three.batch]


@pytest.mark.parametrize("query", ["", "?q=acme", "?status__exact=0", "?q=/item/"])
def test_following_older_reaches_every_row_once(staff, api, monkeypatch, query):
    monkeypatch.setattr(admin_tools, "WINDOW", 30)
    api.submit(numbered(120).split())

    seen = []
    while query is not None:
        page = staff.get(address(Submission) + query).context_data["cl"]
        seen += page.result_list
        query = page.older_url
    assert seen == list(Submission.objects.order_by("-pk"))


def test_a_filter_reaches_an_accounts_oldest_entry_window_by_window(staff, api, monkeypatch):
    monkeypatch.setattr("accounts.admin.lists.WINDOW", 2)
    for url in numbered(6).split():
        api.submit([url])

    query, pages = "?q=acme&kind__exact=adjustment", []
    while query is not None:
        page = staff.get(address(LedgerEntry) + query).context_data["cl"]
        pages.append([entry.note for entry in page.result_list])
        query = page.older_url
    assert pages == [[], [], ["Opening credits"]]


def test_rows_are_failed_with_a_reason_a_refund_and_a_line_in_the_log(staff, operator, api):
    api.submit(numbered(3).split())
    chosen = list(Submission.objects.order_by("pk")[:2])

    asked = act(staff, ROWS, "fail", chosen)
    assert (form_of(asked)["action"], api.balance) == ("fail", 997)
    done = act(staff, ROWS, "fail", chosen, confirmed="yes", reason="The site is gone.")
    again = act(staff, ROWS, "cancel", chosen, confirmed="yes", reason="Again.")

    assert "refunded 2 of 2" in text_of(done)
    assert "refunded 0 of 2" in text_of(again)
    assert api.balance == 999
    assert listed(staff, ROWS, status__exact=Status.FAILED.value)[0].reason == "The site is gone."
    assert Activity.objects.latest("pk").actor == operator


def test_rows_that_a_provider_may_have_are_not_refunded(staff, api):
    api.submit(numbered(3).split())
    assert claim()

    act(staff, BATCHES, "cancel", Batch.objects.all(), confirmed="yes", reason="x")

    assert api.balance == 997


def test_two_admins_cancelling_together_refund_once(operator, api):
    api.submit(numbered(50).split())
    clients, batches = [signed_in(operator), signed_in(operator)], list(Batch.objects.all())

    race(
        *(
            lambda c=c: act(c, BATCHES, "cancel", batches, confirmed="y", reason="x")
            for c in clients
        )
    )

    assert api.balance == 1000


def test_an_action_never_reaches_beyond_the_ticked_rows(staff, api):
    api.submit(numbered(3).split())

    act(
        staff,
        ROWS,
        "cancel",
        Submission.objects.all()[:1],
        select_across="1",
        confirmed="y",
        reason="x",
    )

    assert api.balance == 997


def test_an_import_is_cancelled_with_its_refund(staff, api, account):
    control.confirm(previewed(account, numbered(3)).pk)

    act(staff, "imports/import", "cancel", Import.objects.all())

    assert api.balance == 1000


def test_the_home_page_shows_the_queue_and_silent_workers(staff, api):
    api.submit(numbered(3).split())

    home = text_of(staff.get("/admin/"))

    assert "Waiting 3" in home
    assert "Oldest waiting https://shop.example.com/item/0" in home
    assert "Deliveries worker Silent" in home
