import pytest
from allauth.mfa.models import Authenticator
from django.core.management import CommandError, call_command
from django.test import Client
from lxml import html

from accounts.access import invitations
from accounts.people import members
from core.options import set_option
from crawlme.ops.secrets.rotation import encrypt_again
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of
from tests.support.second_factors import code_of, with_app

PASSWORD = "correct horse"


@pytest.fixture
def admin(store):
    return AccountFactory(name="Ada", role="admin", password=PASSWORD)


def sign_in(code=None, path="/sign-in"):
    """The client, if that has let it in."""
    client = Client()
    page = client.post(path, {"username": "Ada", "password": PASSWORD}, follow=True)
    if code:
        press(client, page, "Sign in", code=code)
    return client if client.get("/admin/").status_code == 200 else None


def test_an_admin_enrols_once_the_service_has_a_public_address(admin, settings):
    earlier, customer = sign_in(), signed_in(AccountFactory())
    settings.PUBLIC_URL = "https://index.example.com"

    for path in ("/admin/", "/admin/accounts/account/", "/overview", "/team", "/settings/email"):
        assert earlier.get(path).url == earlier.post(path).url == "/settings/second-factor"
    assert customer.get("/overview").status_code == 200

    page = earlier.get("/settings/second-factor/app")
    (secret,) = html.fromstring(page.content).xpath("//*[@id='secret']//code/text()")
    assert "That is wrong" in text_of(press(earlier, page, "Turn it on", code="abcdef"))
    assert "10 of 10 are left" in text_of(press(earlier, page, "Turn it on", code=code_of(secret)))
    assert earlier.get("/admin/").status_code == 200
    assert secret not in str(list(Authenticator.objects.values()))
    assert admin.activity.latest("pk").description == "Added an authenticator app"


@pytest.mark.parametrize("path", ["/sign-in", "/admin/login/"])
def test_a_code_or_a_recovery_code_is_needed_and_works_once(admin, path):
    secret, recovery = with_app(members.first_owner(admin))
    set_option("maintenance", True)

    assert not sign_in(None, path)
    for code in (code_of(secret), recovery[0]):
        assert sign_in(code, path)
        assert not sign_in(code, path)


def test_codes_cannot_be_guessed(admin):
    secret, _ = with_app(members.first_owner(admin))

    assert not any(sign_in(f"0000000{n}") for n in range(5))
    assert not sign_in(code_of(secret))


def test_a_password_link_does_not_get_past_the_second_factor(admin):
    with_app(members.first_owner(admin))
    client, chosen = (
        signed_in(AccountFactory()),
        dict.fromkeys(["password1", "password2"], PASSWORD),
    )

    assert client.post(f"/invitation/{invitations.invite(admin)}", chosen).url == "/sign-in/code"
    assert client.get("/overview").url.startswith("/sign-in")


def test_a_command_resets_it(admin, capsys):
    with_app(members.first_owner(admin))

    call_command("reset_second_factor", "ada")

    assert "Ada has no second factor now" in capsys.readouterr().out
    assert sign_in()
    for name, complaint in (("ada", "has no second factor"), ("bob", "Nobody signs in as")):
        with pytest.raises(CommandError, match=complaint):
            call_command("reset_second_factor", name)


def test_it_outlasts_a_change_of_the_secret(admin, settings):
    secret, recovery = with_app(members.first_owner(admin))

    encrypt_again(new_secret="another secret", old_secrets=[settings.SECRET_KEY])
    settings.SECRET_KEY = "another secret"

    assert sign_in(code_of(secret))
    assert sign_in(recovery[0])
