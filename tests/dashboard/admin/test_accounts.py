import re

import pytest
from django.test import Client

from accounts.lifecycle import request_api_access
from accounts.models import Account, Activity
from accounts.people import members, users
from core import options
from tests.dashboard.admin.support import act, fill_in, form_of, listed
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of
from tests.support.second_factors import with_app

ACCOUNTS = "/admin/accounts/account"


def test_a_new_account_gets_its_credits_through_the_ledger(staff, operator):
    fill_in(staff, f"{ACCOUNTS}/add/", name="new", credits="12.50", first_password="a long phrase")

    new = Account.objects.get(name="new")
    assert (new.balance, new.entries.get().amount) == (1250, 1250)
    assert members.first_owner(new).check_password("a long phrase")
    assert {change.actor for change in new.activity.all()} == {operator}
    assert "taken" in text_of(fill_in(staff, f"{ACCOUNTS}/add/", name="NEW"))


def test_an_adjustment_needs_a_note_and_is_made_once(staff, operator, api, account):
    path = f"{ACCOUNTS}/{account.pk}/do/credits/"
    form = form_of(staff.get(path)) | {"amount": "-250.5", "note": "Chargeback"}

    staff.post(path, form | {"note": ""})
    staff.post(path, form)
    assert "has changed since" in text_of(staff.post(path, form))

    assert (api.balance, account.entries.latest("pk").note) == (749.5, "Chargeback")
    assert Activity.objects.latest("pk").actor == operator


@pytest.mark.parametrize("amount", ["-1000.01", "0", "0.001", "1e99", "NaN", "1,5", "\0"])
def test_a_bad_adjustment_moves_nothing(staff, api, account, amount):
    page = fill_in(staff, f"{ACCOUNTS}/{account.pk}/do/credits/", amount=amount, note="x")

    assert (b"errorlist" in page.content, api.balance) == (True, 1000)


def test_an_edit_cannot_touch_the_balance_or_turn_play_credits_into_money(staff, api, account):
    reseller = AccountFactory(role="reseller", sandbox=True)
    path = f"{ACCOUNTS}/{account.pk}/change/"
    form = form_of(staff.get(path))
    api.submit(["https://example.com/a"])
    Account.objects.filter(pk=account.pk).update(email="meanwhile@example.com")

    staff.post(path, form | {"balance": "5", "reseller": reseller.pk, "rate_limit_per_minute": "7"})

    account.refresh_from_db()
    assert (account.balance, account.sandbox, account.reseller) == (999_00, True, None)
    assert (account.rate_limit_per_minute, account.email) == (7, "meanwhile@example.com")
    assert str(account.activity.latest("pk")) == "Set rate_limit_per_minute to 7"


def test_a_reseller_with_customers_keeps_its_role(staff):
    reseller = AccountFactory(role="reseller")
    AccountFactory(reseller=reseller)

    page = fill_in(staff, f"{ACCOUNTS}/{reseller.pk}/change/", role="customer")

    assert "keeps its role" in text_of(page)


def test_an_admin_cannot_lock_itself_out(staff, operator):
    fill_in(staff, f"{ACCOUNTS}/{operator.pk}/change/", role="customer")
    fill_in(staff, f"{ACCOUNTS}/{operator.pk}/do/suspend/")
    act(staff, "accounts/account", "suspend", [operator])

    operator.refresh_from_db()
    assert operator.is_staff


def test_keys_and_access_take_effect_on_the_next_request(staff, api, account):
    def after(operation):
        fill_in(staff, f"{ACCOUNTS}/{account.pk}/do/{operation}/")
        return api.get("balance").status_code

    assert [after(name) for name in ("deny", "grant", "suspend", "restore")] == [403, 200, 401, 200]
    shown = fill_in(staff, f"{ACCOUNTS}/{account.pk}/do/key/")
    (key,) = re.findall("uidx_[0-9a-f]{48}", shown.content.decode())
    assert api.get("balance").status_code == 401
    assert "no-store" in shown["Cache-Control"]
    assert key.encode() not in staff.get(f"{ACCOUNTS}/{account.pk}/change/").content
    api.defaults["HTTP_AUTHORIZATION"] = f"Bearer {key}"
    assert (api.get("balance").status_code, after("revoke")) == (200, 401)


def test_a_new_password_signs_the_account_out(staff, account):
    customer = signed_in(account)
    fill_in(staff, f"{ACCOUNTS}/{account.pk}/do/password/", password="a long phrase")

    account.refresh_from_db()
    assert members.first_owner(account).check_password("a long phrase")
    assert "sign-in" in customer.get("/imports").url


def test_an_invitation_link_opens(staff, account):
    shown = fill_in(staff, f"{ACCOUNTS}/{account.pk}/do/invite/")

    assert Client().get(shown.context_data["secret"], follow=True).status_code == 200


def test_a_request_for_access_is_approved_from_the_home_page(staff):
    newcomer = AccountFactory(name="newcomer", api_access=False)
    request_api_access(newcomer)
    assert "newcomer just now Approve" in text_of(staff.get("/admin/"))

    act(staff, "accounts/account", "grant_access", [newcomer])

    home = text_of(staff.get("/admin/"))
    assert "None is waiting" in home
    assert "newcomer Granted API access root" in home
    assert len(listed(staff, "accounts/activity", q="newcomer")) == 3


def test_options_are_checked_together_and_logged(staff):
    path = "/admin/core/option/"
    assert "must be a whole number" in text_of(
        fill_in(staff, path, url_price="2", active_crawls="x")
    )
    assert "cannot be above" in text_of(fill_in(staff, path, minimum_batch_size="2000"))
    assert options.current().url_price == 100

    stale = form_of(staff.get(path))
    options.set_option("retention_days", 3)
    changes = {"minimum_batch_size": "2000", "maximum_batch_size": "3000", "maintenance": "on"}
    saved = staff.post(path, stale | changes, follow=True)

    now = options.current()
    assert (now.minimum_batch_size, now.maintenance, now.retention_days) == (2000, True, 3)
    assert "root: Set maintenance to true" in text_of(saved)


def test_an_admin_works_in_an_account_from_its_page(staff, operator, account):
    page = staff.get(f"/admin/accounts/account/{account.pk}/change/")

    assert "You are working as acme" in text_of(press(staff, page, "Work in this account"))
    assert account.activity.latest("pk").actor == operator


def test_an_admin_lifts_a_lock_on_signing_in_by_setting_a_password(staff):
    ada = AccountFactory(name="ada", password="battery staple")

    def attempt(password):
        return Client().post("/sign-in", {"username": "ada", "password": password})

    for _ in range(5):
        attempt("wrong")
    assert "Too many failed attempts" in text_of(attempt("battery staple"))

    fill_in(staff, f"{ACCOUNTS}/{ada.pk}/do/password/", password="battery staple")

    assert attempt("battery staple").status_code == 302


def test_an_admin_resets_a_second_factor_after_being_asked(staff, account):
    with_app(owner := members.first_owner(account))
    chosen = {"action": "reset_second_factor", "_selected_action": owner.pk}

    assert "password alone" in text_of(staff.post("/admin/accounts/user/", chosen))
    assert users.second_factors(owner) == 1
    staff.post("/admin/accounts/user/", chosen | {"confirmed": "1"})

    assert users.second_factors(owner) == 0
    assert account.activity.latest("pk").who == "root"


def test_correcting_an_account_corrects_an_owner_who_has_not_signed_in(staff):
    account = AccountFactory(name="Acne", email="worng@example.com")

    fill_in(staff, f"{ACCOUNTS}/{account.pk}/change/", name="Acme", email="right@example.com")

    owner = members.first_owner(account)
    assert (owner.name, owner.email) == ("Acme", "right@example.com")
