import re
from datetime import timedelta

import pytest
import time_machine
from django.core import mail
from django.test import Client
from django.utils import timezone

from accounts.access import invitations
from accounts.lifecycle import set_active, set_password
from accounts.models import Account
from core.options import set_option
from dashboard.shared.middleware import COSTLY_FORMS_PER_MINUTE
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of

OLD, NEW = "correct horse", "battery staple"
CHOSEN = {"password": NEW, "again": NEW}


@pytest.fixture
def ada(store):
    return AccountFactory(name="Ada", role="admin", password=OLD, email="ada@example.com")


def attempt(name, password, path="/sign-in", address="192.0.2.1"):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address).post(path, form).status_code


@pytest.mark.parametrize("path", ["/sign-in", "/admin/login/"])
def test_failed_sign_ins_lock_that_name_at_that_address_for_a_while(ada, path):
    spellings = ["ada", "ADA", "Ada", " aDa", "adA"]

    assert [attempt(name, "wrong", path) for name in spellings] == [200, 200, 200, 200, 429]
    assert attempt("Ada", OLD, path) == attempt("Ada", OLD) == 429
    assert attempt("Ada", OLD, path, "192.0.2.2") == 302
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert attempt("ada", OLD, path) == 302


def test_one_address_cannot_try_many_names(store):
    answers = [attempt(f"name-{n}", "wrong") for n in range(COSTLY_FORMS_PER_MINUTE + 1)]

    assert answers == [200] * COSTLY_FORMS_PER_MINUTE + [429]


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
    typed = {"password-password": NEW, "password-again": NEW}

    def change(current):
        return press(
            here,
            here.get("/settings"),
            "Change the password",
            **typed,
            **{"password-current": current},
        )

    assert "That is not your password" in text_of(change("wrong"))
    assert "Your password is changed" in text_of(change(OLD))
    assert (here.get("/overview").status_code, elsewhere.get("/overview").status_code) == (200, 302)
    assert attempt("Ada", NEW) == 302


def test_a_reset_link_comes_by_mail_and_works_once(ada, settings):
    assert Client().get("/password-reset").status_code == 404
    settings.MAIL_ENABLED, settings.PUBLIC_URL = True, "https://index.example.com"

    for address in ("ADA@example.com", "ada@example.com", "nobody@example.com"):
        assert Client().post("/password-reset", {"email": address}).status_code == 302

    (message,) = mail.outbox
    link = re.search(r"https://index\.example\.com(/\S+)", message.body)[1]
    assert Client().post(link, CHOSEN)["Location"] == "/overview"
    assert Client().post(link, CHOSEN).status_code == 404
    assert attempt("Ada", NEW) == 302


def test_an_invitation_works_once_and_needs_a_sound_password(ada):
    link = f"/invitation/{invitations.invite(ada)}"
    client = Client()

    assert "too common" in text_of(client.post(link, {"password": "password", "again": "password"}))
    assert "differ" in text_of(client.post(link, {"password": NEW, "again": OLD}))
    assert "Welcome, Ada" in text_of(client.post(link, CHOSEN, follow=True))
    assert Client().post(link, CHOSEN).status_code == 404


@pytest.mark.parametrize(
    "event", [invitations.invite, lambda a: set_password(a, NEW), lambda a: set_active(a, False)]
)
def test_an_invitation_dies_when_it_is_overtaken_or_old(ada, event):
    link = f"/invitation/{invitations.invite(ada)}"
    with time_machine.travel(timezone.now() + invitations.LIFETIME):
        assert Client().get(link).status_code == 404
    assert Client().get(link).status_code == 200

    event(ada)

    assert Client().get(link).status_code == 404


def test_sign_up_is_off_until_the_operator_turns_it_on(store):
    form = {"name": "New", "role": "admin", **CHOSEN}
    assert Client().post("/sign-up", form).status_code == 404

    set_option("self_sign_up", True)

    assert "Ask the operator" in text_of(Client().post("/sign-up", form, follow=True))
    assert "This name is taken" in text_of(Client().post("/sign-up", form | {"name": "NEW"}))
    made = Account.objects.get()
    assert (made.role, made.balance, made.api_access) == ("customer", 0, False)


def test_maintenance_shows_a_page_to_all_but_admins(ada):
    customer = signed_in(AccountFactory())
    set_option("maintenance", True)

    for answer in (Client().get("/"), customer.get("/overview"), customer.post("/api-access/key")):
        assert (answer.status_code, "Down for maintenance" in text_of(answer)) == (503, True)
    assert attempt("Ada", OLD) == attempt("Ada", OLD, "/admin/login/") == 302
    assert signed_in(ada).get("/overview").status_code == 200
    assert signed_in(ada).get("/admin/").status_code == 200
