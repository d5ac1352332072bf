import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from accounts import alerts
from accounts.models import Account, Alert, User
from accounts.people import members
from tests.support.accounts import AccountFactory
from tests.support.concurrency import race
from tests.support.pages import signed_in, text_of
from tests.support.stores import free_port


@pytest.fixture
def operator(store, settings):
    settings.MAIL_ENABLED = True
    AccountFactory(email="customer@example.com")
    return AccountFactory(role="admin", email="operator@example.com")


def test_a_cause_is_mailed_to_the_admins_once(operator, mailoutbox):
    race(*[lambda: alerts.alert("disk", "The disk\nis full", "Free some space.")] * 3)
    race(alerts.mail_alerts, alerts.mail_alerts)

    [mail] = mailoutbox
    assert (mail.subject, mail.to) == ("[CrawlMe] The disk is full", ["operator@example.com"])
    assert Alert.objects.count() == 1


def test_a_cause_that_flaps_is_mailed_again_only_after_a_quiet_hour(operator, mailoutbox):
    for _ in range(3):
        alerts.alert("disk", "The disk is full")
        assert alerts.open_alerts().count() == 1
        alerts.mail_alerts()
        alerts.clear("disk")
    assert len(mailoutbox) == 1

    with time_machine.travel(timezone.now() + 2 * alerts.QUIET):
        alerts.alert("disk", "The disk is full")
        alerts.mail_alerts()
    assert len(mailoutbox) == 2


def test_an_alert_waits_while_the_mail_server_is_down(operator, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    alerts.alert("disk", "The disk is full")

    alerts.mail_alerts()

    assert Alert.objects.get().mailed_at is None


def test_an_alert_keeps_up_with_its_cause(operator):
    alerts.alert("disk", "The disk is full", "9 MB are left.")
    with time_machine.travel(later := timezone.now() + alerts.QUIET / 4, tick=False):
        alerts.alert("disk", "The disk is full", "1 MB is left.")
    alert = Alert.objects.get()
    assert (alert.message, alert.seen_at) == ("1 MB is left.", later)
    assert alert.raised_at < later

    alerts.clear("disk")
    with time_machine.travel(back := later + alerts.QUIET / 4, tick=False):
        alerts.alert("disk", "The disk is full")
    assert Alert.objects.get().raised_at == back


def test_the_home_page_says_when_nobody_would_be_told(operator, settings):
    browser = signed_in(operator)
    assert "Nobody is told" not in text_of(browser.get("/admin/"))

    Account.objects.filter(pk=operator.pk).update(email="")
    User.objects.update(email="")
    assert "only here. No admin has an email address" in text_of(browser.get("/admin/"))

    settings.MAIL_ENABLED = False
    assert "No mail server is set up" in text_of(browser.get("/admin/"))


def test_the_admin_shows_and_dismisses_an_alert(operator):
    alerts.alert("disk", "The disk is full")
    browser = Client()
    browser.force_login(members.first_owner(operator))

    assert b"The disk is full" in browser.get("/admin/accounts/alert/").content
    choice = {"action": "dismiss", "_selected_action": Alert.objects.get().pk}
    browser.post("/admin/accounts/alert/", choice)

    assert not alerts.open_alerts().exists()
