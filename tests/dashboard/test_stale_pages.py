"""A page that was left open in another tab undoes nothing."""

import pytest
from lxml import html

from accounts.access import keys
from accounts.models import ApiKey
from providers.connections import sites
from tests.dashboard.admin.support import act
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of
from watches import control
from watches.models import Watch
from webhooks import endpoints


@pytest.fixture
def browser(account):
    return signed_in(account)


def test_a_sites_form_comes_back_with_both_changes(browser, account):
    site = sites.add(account.pk, "shop.example.com")
    old = browser.get(f"/sites/{site.pk}/edit")
    sites.change(site, marked_paths=["/jobs/", "/live/"])

    refused = press(browser, old, "Save", indexnow_key="my-own-key")
    site.refresh_from_db()
    assert "because “Job and livestream pages” changed" in text_of(refused)
    assert site.indexnow_key == ""

    press(browser, refused, "Save")
    site.refresh_from_db()
    assert (site.marked_paths, site.indexnow_key) == ("/jobs/\n/live/", "my-own-key")


def test_a_form_that_is_sent_twice_is_not_stale(browser, account):
    page = browser.get(f"/sites/{sites.add(account.pk, 'shop.example.com').pk}/edit")

    answers = [press(browser, page, "Save", indexnow_key="my-own-key") for _ in range(2)]

    assert all("The site is saved" in text_of(answer) for answer in answers)


def test_a_watchs_lowered_cap_stays(browser, account):
    watch = control.create(account.pk, url="https://example.com/s.xml", spending_cap=50_000)
    old = browser.get(f"/watches/{watch.pk}/edit")
    control.change(watch, spending_cap=1050, submit_changed=False)

    refused = press(browser, old, "Save", name="Shop")
    press(browser, refused, "Save")

    saved = Watch.objects.values_list("name", "spending_cap", "submit_changed").get()
    assert "Nothing was saved" in text_of(refused)
    assert saved == ("Shop", 1050, False)


def test_a_webhook_is_not_pointed_back_at_its_old_address(browser, account):
    endpoint = endpoints.create_endpoint(account, url="https://old.example.com/hook")
    old = browser.get(f"/webhooks/{endpoint.pk}/edit")
    endpoints.change_endpoint(endpoint, url="https://new.example.com/hook")

    refused = press(browser, old, "Save", description="Ours")

    endpoint.refresh_from_db()
    assert "“URL” changed" in text_of(refused)
    assert endpoint.url == "https://new.example.com/hook"


def test_revoke_spares_a_key_that_the_page_never_showed(browser, account):
    keys.issue_key(account)
    old = browser.get("/api-access")
    new = keys.issue_key(account)

    assert "left as it is" in text_of(press(browser, old, "Revoke"))
    assert keys.identify(new)


def test_the_admins_list_revokes_only_the_keys_that_it_showed(audited):
    staff, kept, revoked = signed_in(AccountFactory(role="admin")), *AccountFactory.create_batch(2)
    for account in (kept, revoked):
        keys.issue_key(account)
    question = act(staff, "accounts/apikey", "revoke", [kept, revoked])
    keys.issue_key(kept)

    (form,) = html.fromstring(question.content).xpath("//*[@id='content-main']/form")
    sent = {"confirmed": "1", **dict(form.form_values()), "_selected_action": [kept.pk, revoked.pk]}
    staff.post("/admin/accounts/apikey/", sent)

    assert list(ApiKey.objects.filter(pk__in=sent["_selected_action"])) == [kept.key]
