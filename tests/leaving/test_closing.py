import re
import zipfile

import pytest
from django.contrib.auth.hashers import make_password
from django.core import mail
from django.core.management import CommandError, call_command
from django.db import IntegrityError, transaction
from django.test import Client

from accounts import ledger, lifecycle
from accounts.access import invitations
from accounts.fronts import hosts
from accounts.models import Account, Activity, Alert, LedgerEntry, User
from accounts.people import members
from billing.models import Purchase
from core import audit
from core.errors import Refusal
from core.jobs.leases import Lease
from core.jobs.runner import KINDS
from core.options import set_options
from crawls import submitting
from leaving import closing
from leaving.models import Closure
from submissions.models import Submission
from tests.billing.conftest import buyer, stripe  # noqa: F401 - fixtures
from tests.billing.support import begin, buy, standing, tell, use_up
from tests.dashboard.admin.support import fill_in
from tests.leaving.support import attend, tables_holding
from tests.support.accounts import AccountFactory, Api, error_of, joined
from tests.support.concurrency import race
from tests.support.dispatch import drain
from tests.support.pages import press, signed_in, text_of
from tests.support.sitemaps.site import Site
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

PAGE, BUTTON = "/your-data/close", "Close it for good"
PASSWORD = "a-long-enough-password"


def close(account, **typed):
    client = signed_in(account)
    return press(client, client.get(PAGE), BUTTON, **{"name": account.name} | typed)


def finish():
    attend()
    attend()
    assert not Closure.objects.exists()


def is_closed(account):
    return bool(Account.objects.get(pk=account.pk).closed_at)


def test_an_owner_closes_it_and_nobody_else_is_touched(audited, settings):
    settings.MAIL_ENABLED = True
    api = Api(AccountFactory(name="Oak & Ash", email="ann@oak.example", sandbox=True))
    other, colleague = Api(AccountFactory(sandbox=True)), signed_in(api.account, "member")
    elsewhere = joined(other.account, "viewer")
    api.account.memberships.create(user=elsewhere, role="viewer")
    other.submit(["https://other.example.com/"])
    api.submit(["https://oak.example/a"], "oak-1", name="Oak's spring")
    drain()
    api.submit(["https://oak.example/b", "https://oak.example/c"], spread_days=2)
    assert colleague.get(PAGE).status_code == 403
    assert "not this account's name" in text_of(close(api.account, name="Oak"))

    assert "Oak & Ash is closed" in text_of(close(api.account))

    assert error_of(api.get("balance")) == (401, "UNAUTHENTICATED")
    assert colleague.get("/batches").status_code == 302
    finish()
    assert tables_holding("oak") == {}
    assert (api.balance, [one.to for one in mail.outbox]) == (999, [["ann@oak.example"]])
    assert set(User.objects.all()) == {elsewhere, signed_in(other.account).user}
    assert other.data("submissions")["submissions"][0]["url"] == "https://other.example.com/"
    AccountFactory(name="Oak & Ash")


def test_someone_who_left_earlier_is_forgotten_too(audited):
    account = AccountFactory()
    token = invitations.invite_to_join(account, "member", "bob@oak.example", account)
    bob = invitations.join_as_new(token, "Bob of Oak", PASSWORD)
    members.remove(bob.memberships.get(), account)
    former_admin = signed_in(admin := AccountFactory(role="admin"), "owner")
    former_admin.post(f"/customers/{account.pk}/switch")
    members.remove(former_admin.user.memberships.get(), admin)

    closing.close(account, None)
    finish()

    assert tables_holding("oak") == {}
    assert User.objects.filter(pk=former_admin.user.pk).exists()


@pytest.mark.parametrize("removed", [True, False])
def test_no_alert_keeps_a_closed_agencys_name(audited, settings, removed):
    settings.PUBLIC_URL = "http://index.example.com"
    agency = AccountFactory(role="reseller", name="Oak & Ash")
    host = hosts.ask_for(agency, "app.oak.test", agency)
    settings.NAME_SERVER.publish(host)
    hosts.prove(host, agency)
    settings.NAME_SERVER.records = {}
    assert "accounts.Alert" in tables_holding("oak")
    if removed:
        hosts.remove(host, agency)

    closing.close(agency, None)
    finish()

    assert tables_holding("oak") == {}


def test_nobody_is_told_that_a_closed_account_is_suspended(audited):
    agency = signed_in(reseller := AccountFactory(role="reseller"))
    theirs = signed_in(customer := AccountFactory(reseller=reseller))

    closing.close(customer, None)

    page = text_of(theirs.get("/batches", follow=True))
    assert ("is closed" in page, "suspended" in page) == (True, False)
    listed, shown = (text_of(agency.get(f"/customers{end}")) for end in ("", f"/{customer.pk}"))
    assert "0 suspended" in listed
    for page in (listed, shown):
        assert "Closed" in page
        assert not re.search("Suspended|Restore|Grant|Edit", page)


def test_it_asks_for_the_password_again(account):
    client = Client()
    User.objects.update(password=make_password(PASSWORD))
    client.force_login(User.objects.get())

    assert "/settings/confirm" in client.post(PAGE, {"name": account.name}).url
    assert not is_closed(account)


def test_nothing_opens_it_again(audited):
    agency = Api(AccountFactory(role="reseller"))
    customer = AccountFactory(reseller=agency.account)
    stale = Account.objects.get(pk=customer.pk)
    call_command("close_account", customer.name)
    finish()

    path, key = f"customers/{customer.pk}", {"Idempotency-Key": "more"}
    assert error_of(agency.patch(path, {"suspended": False})) == (403, "FORBIDDEN")
    assert error_of(agency.post(f"{path}/allowance", {"amount": 5}, headers=key))[0] == 403
    for again in (lambda: lifecycle.set_active(stale, True), lambda: closing.close(stale, None)):
        with pytest.raises(Refusal, match="is closed"):
            again()
    shown = agency.data(path)
    assert (shown["name"], shown["balance"]) == (f"Closed account {customer.pk}", 0)
    assert agency.balance == 1000


def test_a_reseller_goes_with_its_customers_or_after_them(audited):
    agency = AccountFactory(role="reseller")
    customer = AccountFactory(reseller=agency)

    assert "cannot go on without it" in text_of(close(agency))
    assert not is_closed(agency)
    close(agency, with_customers="on")

    assert is_closed(customer)
    with pytest.raises(Refusal, match="is closed"):
        AccountFactory(reseller=agency)
    attend()
    finish()
    assert not User.objects.exists()


def test_a_customers_hosts_leave_its_resellers_usage_and_the_figures_stay(audited):
    agency = Api(AccountFactory(role="reseller", sandbox=True))
    leaver, stayer = (Api(AccountFactory(reseller=agency.account)) for _ in range(2))
    leaver.submit(["https://private.example/", "https://shared.example/1"])
    stayer.submit(["https://shared.example/2"])
    agency.submit(["https://shared.example/3"])
    drain()

    close(leaver.account)
    finish()

    lines = agency.data("usage", group_by="host")["usage"]
    assert {line["host"]: (line["submitted"], line["spent"]) for line in lines} == {
        "(erased)": (2, 2),
        "shared.example": (2, 2),
    }


def test_an_admin_closes_others_but_no_admin(audited):
    admin, account = AccountFactory(role="admin"), AccountFactory(name="Spam Ltd")
    staff, path = signed_in(admin), f"/admin/accounts/account/{account.pk}/do/close/"
    with pytest.raises(CommandError, match="An admin's account"):
        call_command("close_account", admin.name)

    fill_in(staff, path, name="Spam Ltd")

    assert "Spam Ltd" in text_of(staff.get("/admin/leaving/closure/"))
    finish()
    assert Activity.objects.get(account=account).actor == admin
    assert "/do/restore/" not in staff.get(f"/admin/accounts/account/{account.pk}/change/").text


def test_a_debt_or_a_payment_on_its_way_comes_first(stripe, buyer):  # noqa: F811
    payment = buy(stripe, buyer)
    use_up(buyer, 300)
    stripe.dispute(payment)
    tell(stripe)
    assert "owes 300.00 credits" in text_of(signed_in(buyer.account).get(PAGE))
    with pytest.raises(closing.CannotClose, match="owes"):
        closing.close(buyer.account, None)

    ledger.adjust(buyer.account, 300_00)
    stripe.pay(begin(buyer)["checkout_url"], later=True)
    tell(stripe)
    with pytest.raises(closing.CannotClose, match="on its way"):
        closing.close(buyer.account, None)


def test_stripe_forgets_the_card_and_late_events_still_keep_the_books(stripe, buyer):  # noqa: F811
    payment = buy(stripe, buyer, save_card=True)
    unpaid, late = begin(buyer), begin(buyer)
    closing.close(buyer.account, None)
    late_payment = stripe.pay(late["checkout_url"])
    stripe.mishaps["detach"] = ["down"] * 2

    assert attend() == {"Stripe, to end its checkouts and forget its card"}
    attend()
    stripe.refund(payment, 22_80)
    tell(stripe)
    finish()

    assert Purchase.objects.get(pk=unpaid["id"]).status == "expired"
    assert not any(method["customer"] for method in stripe.all("payment_method"))
    assert f"Refund {late_payment}" in Alert.objects.get().message
    stripe.refund(late_payment, 22_80)
    tell(stripe)
    assert standing(buyer) == (0, 0)
    assert tables_holding("/invoice/", "cus_", "owner@example.com") == {}


def test_a_crawls_submission_that_was_cut_off_gives_its_hold_back(audited):
    api = Api(AccountFactory(sandbox=True))
    with Site() as site:
        site["/"] = site["/a"] = Answer(200, '<a href="/a">A</a>', {"Content-Type": "text/html"})
        api.post("/v1/crawls", {"url": site.at("/")})
        KINDS["crawls.run"].run_due()
    crawl, before = api.account.crawls.get(), api.balance
    submitting._set_aside(crawl, submitting.offer(crawl), None, 0, key_id=None)
    assert api.balance < before

    closing.close(api.account, None)
    finish()

    assert api.balance == before


def test_an_erasure_that_stops_after_any_step_leaves_sound_books(audited):
    api = Api(AccountFactory(sandbox=True))
    api.submit(["https://a.example.com/", "https://b.example.com/"], name="example.com")
    drain()
    closing.close(api.account, None)

    steps = 0
    while not Closure.objects.get().erased_at:
        closing.CLOSING.work(Lease([Closure.objects.get()], over=lambda: True))
        assert list(audit.breaches()) == []
        steps += 1
        assert steps < 40

    assert steps > 5
    assert tables_holding("example.com") == {}


def test_orders_that_race_the_closing_are_refused_or_refunded(audited):
    api = Api(AccountFactory(sandbox=True))
    orders = [
        lambda n=n: Api(api.account, api.key).submit([f"https://example.com/{n}"]) for n in range(4)
    ]

    race(*orders, lambda: closing.close(Account.objects.get(pk=api.account.pk), None))
    finish()

    assert (api.balance, Submission.objects.count()) == (1000, 0)


def test_the_ledger_lets_a_note_go_and_nothing_else(account):
    for change in (
        {"note": "Other words"},
        {"note": "", "amount": 1},
        {"note": "", "kind": "debt"},
    ):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            LedgerEntry.objects.update(**change)

    assert LedgerEntry.objects.update(note="") == 1


def test_a_stranger_accepts_the_terms_and_gets_one_trial_ever(audited, settings):
    settings.MAIL_ENABLED = True
    terms = "https://example.com/terms"
    set_options({"self_sign_up": True, "trial_credits": 50, "terms_url": terms})
    typed = {"username": "ann", "password1": PASSWORD, "password2": PASSWORD}

    def sign_up(email):
        client = Client()
        client.post("/sign-up", typed | {"email": email, "terms": "on"})
        account = Account.objects.get(name="ann")
        assert account.balance == 0
        client.post(re.search(r"/confirm-email/\S+", mail.outbox[-1].body)[0])
        assert account.memberships.get().user.emailaddress_set.get().verified
        return Account.objects.get(name="ann")

    refused = Client().post("/sign-up", typed | {"email": "ann@example.com"})
    assert "needs you to accept the terms" in text_of(refused)
    assert f'href="{terms}"' in refused.text
    first = sign_up("ann@example.com")
    assert first.balance == 50_00
    assert first.activity.filter(description=f"Accepted the terms at {terms}").exists()

    close(first)
    finish()
    assert sign_up("Ann+again@example.com").balance == 0


def test_the_operator_exports_to_a_new_private_file(account, tmp_path):
    call_command("export_account", account.name, file := tmp_path / "out.zip")

    assert "Opening credits" in zipfile.ZipFile(file).read("ledger.csv").decode()
    assert file.stat().st_mode & 0o077 == 0
    with pytest.raises(CommandError, match="cannot be written"):
        call_command("export_account", account.name, file)


@pytest.mark.browser
def test_from_the_settings_to_an_erased_account(audited, serve, browse):
    agency = AccountFactory(role="reseller", name="Oak & Ash")
    AccountFactory(reseller=agency)
    tab = browse(serve(), agency)
    tab.page.goto("/settings")
    tab.follow("Export or close")
    tab.inspect("export")
    with tab.page.expect_download() as download:
        tab.follow("Download as CSV")
    assert "customers.csv" in zipfile.ZipFile(download.value.path()).namelist()

    tab.follow("Close the account")
    tab.inspect("close")
    tab.page.get_by_label("Close its customers").check()
    tab.fill("The account's name", "Oak & Ash")
    tab.press(BUTTON)

    tab.sees("is closed")
    wait_until(lambda: not User.objects.named("Oak & Ash").exists(), what="its owner to go")
