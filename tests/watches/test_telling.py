"""Alerts and reports say what happened, once, and to whom it concerns."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.mail.backends.base import BaseEmailBackend
from django.test import Client

from accounts.models import Account
from sites import recording
from tests.sites.shop import CRAWLED, NOINDEX, Shop
from tests.support.accounts import AccountFactory, Api
from tests.support.events import documented_events as events
from tests.support.pages import press, signed_in, text_of
from tests.support.stand_in import Answer
from tests.support.webhooks import Receiver
from watches.models import Trouble
from watches.telling import bulletins, reports
from webhooks.models import Endpoint


def tell():
    bulletins.upkeep()
    bulletins.TELLING.run_due()
    reports.REPORTING.run_due()


def test_a_month_is_told_as_it_happened(audited, settings, mailoutbox):
    settings.MAIL_ENABLED = True
    with time_machine.travel(datetime(2027, 3, 3, 12, tzinfo=UTC)) as clock:
        agency = AccountFactory(role="reseller", name="Northlight", email="agency@example.com")
        client = AccountFactory(reseller=agency, email="client@example.com")
        bulletins.set_mail(client, agency, daily_mail=False, monthly_mail=True)
        Endpoint.objects.create(account=client, url="https://hooks.example.com/")
        shop = Shop(client)
        hats = shop.urls("hat", 40)
        shop.look(hats[:38])
        shop.look(hats[38:], **NOINDEX)
        shop.google_has(hats[:30])
        shop.google_says(hats[30:], CRAWLED)
        shop.google_says(hats[:13], CRAWLED)
        shop.google_has(hats[:1])
        for _ in range(4):
            tell()
            clock.shift(timedelta(hours=15))
        assert [event["pages"] for event in events("site.pages_lost")] == [12]
        (alert,) = mailoutbox
        assert alert.to == [agency.email]
        assert "12 pages dropped out of Google's index. Crawled, not indexed: 12." in alert.body

        shop.look(hats[38:])
        recording.sent(client.pk, hats[25:35], 1, "Google")
        clock.shift(timedelta(days=3))
        shop.google_says(hats[25:26], CRAWLED)
        shop.google_has(hats[25:26] + hats[30:34] + hats[39:])
        clock.move_to(datetime(2027, 4, 1, 7, tzinfo=UTC))
        for _ in range(3):
            tell()
            clock.shift(timedelta(hours=2))

        (ready,), (_, mail) = events("site.report_ready"), mailoutbox
        names = ("gained", "lost", "fixed", "sent", "indexed_afterwards", "median_days")
        assert [ready[name] for name in names] == [7, 14, 2, 10, 4, 3]
        api, site = Api(client), f"sites/{shop.site.pk}"
        (report,) = api.data(f"{site}/reports")["reports"]
        assert (report["month"], report["complete"]) == ("2027-03-01", True)
        assert all(report[name] == ready[name] for name in (*names, "percent_indexed", "spent"))
        assert api.data(f"{site}/alerts")["alerts"][-1]["message"] in alert.body
        assert mail.to == [client.email]
        assert "CrawlMe" not in mail.message().as_string()
        assert mail.from_email.startswith("Northlight <")
        assert "57.5%, or 23 of the 40" in mail.body

        browser = signed_in(client)
        listed = press(browser, browser.get(f"{shop.path}/reports"), "Make a link")
        link = f"/reports/{shop.site.reports.get().token}"
        shown = text_of(Client().get(link))
        assert "Of the 10 pages sent, we knew 5 to be in Google already. Of the other 5," in shown
        assert "we found 4 indexed afterwards, at least half of them within 3 days" in shown
        assert "Made by Northlight" in shown
        assert "CrawlMe" not in shown
        press(browser, listed, "Revoke")
        assert Client().get(link).status_code == 404


@pytest.fixture
def mailed(settings, mailoutbox):
    settings.MAIL_ENABLED = True

    def to(account):
        Account.objects.filter(pk=account.pk).update(email="owner@example.com")
        return mailoutbox

    return to


@pytest.mark.once
def test_a_sites_troubles_are_told_once_each_and_in_one_mail_a_day(
    owner, shop, monitor, start, mailed, clock
):
    for number in range(30):
        shop.add(f"/{number}")
    start(Receiver()).subscribe(owner)
    site, outbox = monitor(), mailed(owner.account)
    bulletins.upkeep()
    troubles = {
        "noindex": ("head", '<meta name="robots" content="noindex">'),
        "blocked": ("robots", f"User-agent: Googlebot\nDisallow: /\n{shop.robots}"),
        "sitemap": ("files", shop.files | {"/pages.xml": Answer(404)}),
        "down": ("is_down", True),
    }
    browser = signed_in(owner.account)
    for kind, (name, broken) in troubles.items():
        well = getattr(shop, name)
        for value in (broken, broken, well):
            setattr(shop, name, value)
            clock.shift(timedelta(days=1))
            site.check()
            assert (Trouble(kind).label in text_of(browser.get("/sites"))) == (value is broken)

    for event in ("site.trouble", "site.recovered"):
        assert [data["kind"] for data in events(event)] == list(troubles)
    assert len(outbox) == len({mail.body for mail in outbox}) == 2 * len(troubles)
    assert "31 of the 31 pages that we have seen are marked noindex" in outbox[0].body
    assert "The site answers again." in text_of(browser.get(f"/{site.path}/reports"))


def test_a_watchs_jump_and_failure_share_a_mail_that_outlasts_the_mail_servers_fault(
    clock, api, account, site, watch, mailed, settings
):
    Endpoint.objects.create(account=account, url="https://hooks.example.com/")
    site.lists("/s.xml", "/a")
    watched, outbox = watch(name="Catalogue"), mailed(account)
    watched.check()
    site.lists("/s.xml", *(f"/{number}" for number in range(150)))
    watched.check()
    site["/s.xml"] = Answer(404)
    watched.check()
    working, settings.EMAIL_BACKEND = settings.EMAIL_BACKEND, f"{__name__}.RefusingServer"
    tell()
    settings.EMAIL_BACKEND = working
    for _ in range(2):
        clock.shift(timedelta(hours=2))
        tell()

    assert [(e["pages"], e["site_id"]) for e in events("jump.held")] == [(150, None)]
    assert len(events("watch.failed")) == 1
    (mail,) = outbox
    assert mail.subject == "News of Catalogue"
    assert "150 pages were new" in mail.body
    assert "404" in mail.body


class RefusingServer(BaseEmailBackend):
    def send_messages(self, messages):
        raise ConnectionRefusedError


def test_a_broken_credential_is_told_once_for_each_break_and_mail_can_be_stopped(
    clock, owner, google, mailed
):
    Endpoint.objects.create(account=owner.account, url="https://hooks.example.com/")
    outbox, browser = mailed(owner.account), signed_in(owner.account)
    (credential,) = owner.data("credentials")["credentials"]

    def a_day(disabled):
        google.disabled = disabled
        clock.shift(timedelta(days=1))
        owner.post(f"credentials/{credential['id']}/test")
        tell()

    both = {"indexing", "searchconsole"}
    for disabled in (set(), both, both, set()):
        a_day(disabled)
    assert len(outbox) == len(events("credential.failed")) == 1
    assert "/sites/mail" in outbox[0].body

    browser.post("/sites/mail")
    a_day(both)
    assert (len(outbox), len(events("credential.failed"))) == (1, 2)
