import re
from datetime import timedelta

import pytest
import time_machine
from django.core import mail
from django.test import Client
from django.utils import timezone

from accounts.access import invitations
from accounts.lifecycle import set_active
from accounts.models import Account, Alert
from accounts.people import members, users
from core.options import set_option
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of
from tests.support.stores import free_port

OLD, NEW = "correct horse", "battery staple"
SMTP = "django.core.mail.backends.smtp.EmailBackend"
CHOSEN = {"password1": NEW, "password2": NEW}


@pytest.fixture
def ada(store):
    return AccountFactory(name="Ada", role="admin", password=OLD, email="ada@example.com")


def attempt(name, password, path="/sign-in", address="192.0.2.1"):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address).post(path, form).status_code


@pytest.mark.parametrize("path", ["/sign-in", "/admin/login/"])
def test_failed_sign_ins_lock_that_name_at_that_address_for_a_while(ada, path):
    spellings = ["ada", "ADA", "Ada", " aDa", "adA"]

    assert [attempt(name, "wrong", path) for name in spellings] == [200] * 5
    locked = Client(REMOTE_ADDR="192.0.2.1").post(path, {"username": "Ada", "password": OLD})
    assert "Too many failed attempts" in text_of(locked)
    assert attempt("Ada", OLD) == 200
    assert attempt("Ada", OLD, path, "192.0.2.2") == 302
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert attempt("ada", OLD, path) == 302


def test_one_address_cannot_try_many_names(store):
    answers = [attempt(f"name-{n}", "wrong") for n in range(30 + 1)]

    assert answers == [200] * 30 + [429]


def test_odd_input_is_a_failed_sign_in(ada):
    assert attempt("A\0da", OLD) == attempt("Ada", "\0") == attempt("x" * 5000, OLD) == 200
    extra = {"username": "Ada", "password": "wrong", "next": "\0"}
    assert Client().post("/sign-in", extra, HTTP_USER_AGENT="x" * 5000).status_code == 200


def test_a_name_in_any_spelling_of_unicode_can_sign_in(store):
    AccountFactory(name="Acme™ ½", password=OLD)

    assert attempt("Acme™ ½", OLD) == 302


def test_sign_in_leads_to_no_other_site(ada):
    form = {"username": "Ada", "password": OLD, "next": "https://evil.example/"}

    assert Client().post("/sign-in", form)["Location"] == "/overview"


def test_changing_the_password_needs_the_old_one_and_ends_other_sessions(ada):
    here, elsewhere = signed_in(ada), signed_in(ada)

    def change(current):
        page = here.get("/settings/password")
        return press(here, page, "Change the password", oldpassword=current, **CHOSEN)

    assert "That is not your password" in text_of(change("wrong"))
    assert "Your password is changed" in text_of(change(OLD))
    assert (here.get("/overview").status_code, elsewhere.get("/overview").status_code) == (200, 302)
    assert attempt("Ada", NEW) == 302


@pytest.fixture
def mailing(settings):
    settings.MAIL_ENABLED, settings.LISTENING_URL = True, "https://index.example.com"


def link_in(message):
    return re.search(r"https://index\.example\.com(/\S+)", message.body)[1]


def reset_by(link):
    client = Client()
    return press(client, client.get(link, follow=True), "Save and sign in", **CHOSEN)


def test_there_is_no_reset_without_mail(store):
    assert Client().get("/password-reset").status_code == 404


def test_a_reset_link_comes_by_mail_and_works_once(ada, mailing):
    for address in ("ADA@example.com", "nobody@example.com"):
        asked = Client().post("/password-reset", {"email": address}, follow=True)
        assert "a link is on its way" in text_of(asked)

    (message,) = mail.outbox
    assert "Welcome, Ada" in text_of(reset_by(link_in(message)))
    assert Client().get(link_in(message)).status_code == 404
    assert attempt("Ada", NEW) == 302
    assert '"Ada" reset their password' in mail.outbox[-1].body


def test_everyone_with_an_address_gets_a_link_also_with_no_password_yet(ada, mailing):
    members.first_owner(ada).emailaddress_set.create(email="ada@example.com", verified=True)
    AccountFactory(name="Invited", email="Ada@example.com")

    Client().post("/password-reset", {"email": "ada@example.com"})

    (invited,) = [message for message in mail.outbox if '"Invited"' in message.body]
    assert len(mail.outbox) == 2
    assert "Welcome, Invited" in text_of(reset_by(link_in(invited)))
    assert (attempt("Invited", NEW), attempt("Ada", NEW), attempt("Ada", OLD)) == (302, 200, 302)


def test_with_the_mail_server_down_a_page_says_so_and_the_admins_are_alerted(
    ada, mailing, settings
):
    working, settings.EMAIL_BACKEND = settings.EMAIL_BACKEND, SMTP
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    set_option("self_sign_up", True)
    stranger = {"username": "New", "email": "new@example.com", **CHOSEN}

    for path, form in (
        ("/password-reset", {"email": "ada@example.com"}),
        ("/password-reset", {"email": "nobody@example.com"}),
        ("/sign-up", stranger),
    ):
        shown = text_of(Client().post(path, form, follow=True))
        assert ("could not be sent" in shown, "on its way" in shown) == (True, False)
    assert Alert.objects.get(cleared_at=None).subject == "Mail cannot be sent"

    settings.EMAIL_BACKEND = working
    Client().post("/password-reset", {"email": "ada@example.com"})
    assert not Alert.objects.filter(cleared_at=None).exists()


def test_a_stranger_gets_in_once_an_address_is_confirmed_and_can_correct_it(store, mailing):
    set_option("self_sign_up", True)
    client, form = Client(), {"username": "New", **CHOSEN}
    assert "required" in text_of(client.post("/sign-up", form))

    page = client.post("/sign-up", form | {"email": "typo@example.com"}, follow=True)
    assert client.get("/overview").url == client.post("/submit").url == "/settings/email"
    press(client, page, "Save the address", email="New@example.com")

    mistyped, corrected = mail.outbox
    assert Client().post(link_in(mistyped)).status_code == 404
    assert "Welcome, New" in text_of(client.post(link_in(corrected), follow=True))
    account = Account.objects.get()
    assert members.addresses(account) == members.verified_addresses(account) == ["new@example.com"]


def test_a_new_address_needs_the_password_and_counts_once_it_is_confirmed(ada, mailing):
    client = signed_in(ada)

    with time_machine.travel(timezone.now() + timedelta(minutes=6)):
        asked = press(
            client, client.get("/settings/email"), "Save the address", email="a@b.example"
        )
        assert not mail.outbox
        press(client, asked, "Go on", password=OLD)
        assert members.addresses(Account.objects.get()) == ["ada@example.com"]
        client.post(link_in(mail.outbox[0]))

    assert members.addresses(Account.objects.get()) == ["a@b.example"]
    assert mail.outbox[-1].to == ["ada@example.com"]


def test_a_suspended_customer_is_told_whom_to_ask_and_is_not_locked_out(store):
    set_option("contact_email", "help@example.com")
    agency = AccountFactory(name="Northlight", role="reseller", email="hi@northlight.example")
    contacts = {
        AccountFactory(reseller=agency, password=OLD): "Northlight about it, at hi@northlight",
        AccountFactory(password=OLD): "service about it, at help@example.com",
    }
    for account, contact in contacts.items():
        set_active(account, False)
        for _ in range(6):
            form = {"username": account.name, "password": OLD}
            shown = text_of((client := Client()).post("/sign-in", form, follow=True))
            assert ("is suspended" in shown, contact in shown) == (True, True)
        assert client.get("/batches").url == "/sign-in/no-account"

        set_active(account, True)

        assert "Welcome" in text_of(Client().post("/sign-in", form, follow=True))


def test_an_invitation_works_once_and_needs_a_sound_password(ada):
    link = f"/invitation/{invitations.invite(ada)}"
    client = Client()

    assert "too common" in text_of(
        client.post(link, {"password1": "password", "password2": "password"})
    )
    assert "the same" in text_of(client.post(link, {"password1": NEW, "password2": OLD}))
    assert "Welcome, Ada" in text_of(client.post(link, CHOSEN, follow=True))
    assert Client().post(link, CHOSEN).status_code == 404


@pytest.mark.parametrize(
    "event",
    [
        invitations.invite,
        lambda a: users.set_password(members.first_owner(a), "changed"),
        lambda a: set_active(a, False),
    ],
)
def test_an_invitation_dies_when_it_is_overtaken_or_old(ada, event):
    link = f"/invitation/{invitations.invite(ada)}"
    with time_machine.travel(timezone.now() + invitations.LIFETIME):
        assert Client().get(link).status_code == 404
    assert Client().get(link).status_code == 200

    event(ada)

    assert Client().get(link).status_code == 404


def test_sign_up_is_off_until_the_operator_turns_it_on(store):
    form = {"username": "New", "role": "admin", **CHOSEN}
    assert Client().post("/sign-up", form).status_code == 404

    set_option("self_sign_up", True)

    assert "Ask the operator" in text_of(Client().post("/sign-up", form, follow=True))
    assert "This name is taken" in text_of(Client().post("/sign-up", form | {"username": "NEW"}))
    made = Account.objects.get()
    assert [(line.who, line.description) for line in made.activity.all()] == [("New", "Signed up")]
    assert (made.role, made.balance, made.api_access) == ("customer", 0, False)


def test_maintenance_shows_a_page_to_all_but_admins(ada):
    customer = signed_in(AccountFactory())
    set_option("maintenance", True)

    for answer in (Client().get("/"), customer.get("/overview"), customer.post("/api-access/key")):
        assert (answer.status_code, "Down for maintenance" in text_of(answer)) == (503, True)
    assert attempt("Ada", OLD) == attempt("Ada", OLD, "/admin/login/") == 302
    assert signed_in(ada).get("/overview").status_code == 200
    assert signed_in(ada).get("/admin/").status_code == 200
