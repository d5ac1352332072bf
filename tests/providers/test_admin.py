import json
from io import StringIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from lxml import html

from accounts.alerts import mail_alerts, open_alerts
from providers.connections import checks, sites
from providers.models import Provider
from providers.registry import kinds
from submissions.queue.dispatch.worker import deliver_due
from tests.dashboard.admin.support import fill_in, form_of
from tests.providers.support import SHOP, pages
from tests.support.accounts import AccountFactory
from tests.support.dispatch import drain
from tests.support.pages import signed_in, text_of
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.paid import RapidService
from tests.support.stand_in import Answer, StandIn

LIST = "/admin/providers/provider/"
BASICS = {"name": "Mine", "is_active": "on", "position": 0, "low_balance": 100}


@pytest.fixture
def operator(audited):
    return signed_in(AccountFactory(role="admin"))


def test_every_kind_has_a_form_of_its_own(operator):
    assert operator.post(f"{LIST}add/", {"kind": "bing"}).url == f"{LIST}add/?kind=bing"

    forms = {
        kind: operator.get(f"{LIST}add/?kind={kind}").context["adminform"].form for kind in kinds()
    }

    assert {"service_account", "marked_pages"} <= forms["google"].fields.keys()
    assert "api_key" not in forms["indexnow"].fields
    assert forms["indexnow"].initial["also_notify"]
    assert "also_notify" not in forms["speedyindex"].fields


def test_a_provider_is_added_tested_and_its_secret_never_shown(operator, start):
    google = start(GoogleApis(f"{SHOP}/"))
    file = SimpleUploadedFile("key.json", google.key_file().encode())
    form = BASICS | {"endpoint": google.url, "hosts": "*.Example.com, https://b.example/x"}

    added = operator.post(f"{LIST}add/?kind=google", form | {"service_account": file}, follow=True)
    provider = Provider.objects.get()
    page = f"{LIST}{provider.pk}/change/"
    saved = operator.post(page, form | {"name": "Renamed"}, follow=True)

    assert "Mine: The key is accepted, and covers 1 verified site." in text_of(added)
    assert "approved the project for its Indexing API cannot be seen from here" in text_of(added)
    assert "Renamed: The key is accepted" in text_of(saved)
    assert provider.hosts.split() == ["b.example", "example.com"]
    for shown in (added, operator.get(page), operator.get(page.replace("change", "history"))):
        assert not any(secret.encode() in shown.content for secret in google.secrets)


def test_pressing_enter_in_the_form_saves_it(operator, offer):
    page = operator.get(f"{LIST}{offer(RapidService()).provider.pk}/change/")

    form = html.fromstring(page.text).get_element_by_id("provider_form")
    [first] = form.xpath("(.//button | .//input[@type='submit'])[1]")

    assert (first.get("name"), first.get("formaction")) == ("_continue", None)
    assert "Empty: 100." in text_of(page)


def test_a_stored_secret_is_not_sent_to_a_new_endpoint(operator, offer, start):
    bing, elsewhere = offer(BingWebmaster()), start(BingWebmaster())

    page = operator.post(f"{LIST}{bing.provider.pk}/change/", BASICS | {"endpoint": elsewhere.url})

    assert "give the credential again" in text_of(page)
    assert elsewhere.calls == []


def test_a_form_with_an_error_does_not_echo_the_secret(operator):
    page = operator.post(
        f"{LIST}add/?kind=speedyindex", BASICS | {"endpoint": "x", "api_key": "s3cr3t"}
    )

    assert "that is a URL" in text_of(page)
    assert b"s3cr3t" not in page.content


def test_a_paid_provider_with_open_deliveries_stays_where_it_is(operator, offer, start, api):
    paid, elsewhere = offer(RapidService()), start(RapidService())
    api.submit(pages(1))
    deliver_due()
    page = f"{LIST}{paid.provider.pk}/"

    moved = operator.post(f"{page}change/", BASICS | elsewhere.config)
    operator.post(f"{page}delete/", {"post": "yes"})

    assert "only this endpoint can answer for" in text_of(moved)
    assert Provider.objects.get().config == paid.config


def test_the_admin_shows_health_quota_balance_and_deliveries(operator, offer, api):
    paid = offer(RapidService(balance=5000), daily_quota=50)
    api.submit(pages(3))
    drain()

    page = text_of(operator.post(f"{LIST}{paid.provider.pk}/test/", follow=True))
    for shown in ("Health: Working", "3 of 50", "Upstream balance: 4,997", "3 done"):
        assert shown in page

    paid.api_key = "rotated"
    operator.post(LIST, {"action": "test", "_selected_action": paid.provider.pk})
    for path in (LIST, "/admin/"):
        assert "Credential refused" in text_of(operator.get(path))
    assert (
        signed_in(api.account)
        .post(f"{LIST}{paid.provider.pk}/test/")
        .url.startswith("/admin/login")
    )


def test_admins_are_alerted_when_a_provider_runs_low(offer, api):
    paid = offer(RapidService(balance=105), daily_quota=10)
    api.submit(pages(9))
    deliver_due()

    checks.CHECKING_PROVIDERS.run_due()
    assert {alert.subject.partition(": ")[2] for alert in open_alerts()} == {
        "the balance is low",
        "the daily quota is low",
    }

    paid.balance = 1000
    checks.test(paid.provider)
    assert len(open_alerts()) == 1


def test_the_command_tests_a_paid_key_and_refuses_a_mangled_one(start):
    paid, said = start(RapidService(balance=250)), StringIO()

    mangled = json.dumps(paid.config | {"api_key": f"“{paid.api_key}”"})
    with pytest.raises(CommandError, match="character that no key has"):
        call_command("add_provider", paid.kind, config=mangled)
    call_command("add_provider", paid.kind, config=json.dumps(paid.config), stdout=said)

    assert "pays for 250 URLs" in said.getvalue()
    assert Provider.objects.count() == 1


def change_page(provider):
    return f"{LIST}{provider.pk}/change/"


def test_a_provider_for_customers_gets_the_defaults_of_the_command(operator):
    fields = ("name", "position", "also_notify", "for_customers")
    call_command("add_provider", "bing", stdout=StringIO())
    by_command = Provider.objects.values(*fields).get()
    Provider.objects.all().delete()

    fill_in(operator, f"{LIST}add/?kind=bing")
    fill_in(operator, f"{LIST}add/?kind=yandex", position=3)

    assert Provider.objects.values(*fields).get(kind="bing") == by_command
    assert Provider.objects.get(kind="yandex").position == 3


def test_a_form_left_open_does_not_undo_a_change(operator, offer, account):
    page = change_page(offer(RapidService()).provider)
    old = form_of(operator.get(page))
    newer = old | {"daily_quota": 50, "accounts": account.pk}
    del newer["is_active"]
    operator.post(page, newer)

    refused = operator.post(page, old | {"name": "Renamed"})
    assert "Nothing was saved, because “Active”" in text_of(refused)
    operator.post(page, form_of(refused))

    saved = Provider.objects.values_list("name", "is_active", "daily_quota", "accounts").get()
    assert saved == ("Renamed", False, 50, account.pk)


def test_a_typed_key_is_tested_and_not_saved(operator, offer):
    paid = offer(RapidService())
    typed = form_of(operator.get(change_page(paid.provider))) | {"name": "Typed"}

    page = operator.post(f"{LIST}{paid.provider.pk}/test/", typed | {"api_key": "mistyped"})

    assert "refused the credential" in text_of(page)
    assert "This tested the settings that you typed" in text_of(page)
    assert (form_of(page)["name"], b"mistyped" in page.content) == ("Typed", False)
    assert html.fromstring(page.text).get_element_by_id("provider_form").action.endswith("change/")
    assert (Provider.objects.get().config, list(open_alerts())) == (paid.config, [])
    assert Provider.objects.get().name != "Typed"


def test_a_test_that_makes_no_call_says_so_and_mends_nothing(operator, indexnow, website, api):
    indexnow.status = 500
    api.submit(website.urls(1))
    deliver_due()

    page = operator.post(f"{LIST}{indexnow.provider.pk}/test/", follow=True)

    assert [message.level_tag for message in page.context["messages"]] == ["warning"]
    assert "No call was made, so nothing was tested" in text_of(page)
    assert "Health: Last call failed HTTP 500" in text_of(page)


def test_an_alert_says_what_happened_and_what_to_do(operator, offer, api, settings, mailoutbox):
    settings.MAIL_ENABLED = True
    AccountFactory(role="admin", email="operator@example.com")
    paid = offer(RapidService(), name="Supplier")
    paid.answer_next(Answer(401, {"code": "rest_forbidden", "message": "Invalid API key"}))
    api.submit(pages(1))
    deliver_due()

    mail_alerts()

    [mail], home = mailoutbox, operator.get("/admin/")
    for text in (mail.body, text_of(home)):
        assert "Give it a valid one on its page" in text
        assert "HTTP 401, “Invalid API key”" in text
        assert "{" not in text
    assert change_page(paid.provider) in mail.body


def test_a_provider_with_history_is_retired_and_one_without_is_deleted(operator, offer, api):
    used, unused = offer(RapidService()).provider, offer(BingWebmaster(f"{SHOP}/"), position=1)
    api.submit(pages(1))
    drain()

    kept = operator.get(f"{LIST}{used.pk}/delete/")
    assert "its deliveries are the history of customers' URLs. Retire it instead" in text_of(kept)
    assert "Health: Retired" in text_of(fill_in(operator, f"{LIST}{used.pk}/retire/"))
    operator.post(f"{LIST}{unused.provider.pk}/delete/", {"post": "yes"})
    assert Provider.objects.values_list("is_active", "retired").get() == (False, True)

    fill_in(operator, change_page(used), is_active="on")
    assert Provider.objects.values_list("is_active", "retired").get() == (True, False)


def test_a_site_is_deleted_and_an_account_is_not(operator, account):
    site = sites.add(account.pk, SHOP)

    operator.post(f"/admin/sites/site/{site.pk}/delete/", {"post": "yes"})
    kept = operator.get(f"/admin/accounts/account/{account.pk}/delete/")

    assert str(account.activity.latest("pk")) == "Removed the site shop.example.com"
    assert not account.sites.exists()
    assert "kept for ever, so it is suspended instead" in text_of(kept)
    assert f"/{account.pk}/do/suspend/" in kept.text


def test_the_operator_states_the_engines_of_a_kind_that_states_none(operator, start):
    config = json.dumps({"endpoint": start(StandIn()).url, "api_key": "key"})
    for kind, named, said in [("crawlme", "gogle", "no engine"), ("bing", "google", "itself")]:
        with pytest.raises(CommandError, match=said):
            call_command("add_provider", kind, config=config, engines=named)

    call_command(
        "add_provider", "crawlme", config=config, engines="Google, bing", stdout=StringIO()
    )
    page = change_page(Provider.objects.get())
    assert "Reaches: Google and Bing" in text_of(operator.get(page))

    assert "Reaches: Yandex" in text_of(fill_in(operator, page, engines="yandex", _continue="1"))
    assert "engines" not in operator.get(f"{LIST}add/?kind=bing").context["adminform"].form.fields
