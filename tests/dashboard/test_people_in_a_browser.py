import pytest

from core.options import set_option
from providers.connections.setup import add_provider
from submissions.models import Batch
from tests.billing.conftest import stripe  # noqa: F401 - a fixture
from tests.support.accounts import AccountFactory
from tests.support.providers.paid import RapidService
from tests.support.second_factors import code_of
from tests.support.service import crawlme
from tests.support.smtp import MailServer

pytestmark = pytest.mark.browser

PASSWORD = "battery staple"
SECURITY_KEY = {
    "protocol": "ctap2",
    "transport": "internal",
    "hasResidentKey": True,
    "hasUserVerification": True,
    "isUserVerified": True,
}


def choose_password(tab, button, password=PASSWORD):
    tab.fill("New password", password)
    tab.fill("Repeat it", password)
    tab.press(button)


def sign_in(tab, name):
    tab.fill("Name", name)
    tab.fill("Password", PASSWORD)
    tab.press("Sign in")


def test_a_stranger_signs_up_pays_submits_and_invites_a_viewer(stripe, serve, browse, tmp_path):  # noqa: F811
    AccountFactory(role="admin")
    set_option("self_sign_up", True)
    set_option("poll_seconds", 1)
    with MailServer(tmp_path) as post, RapidService() as paid:
        add_provider(paid.kind, paid.config)
        service = serve(**stripe.environment, **post.environment)
        ada, bob = browse(service), browse(service)

        ada.page.goto("/sign-in")
        ada.follow("Create an account")
        ada.fill("Name", "Ada")
        ada.fill("Email", "ada@example.com")
        choose_password(ada, "Create the account")
        ada.sees("A link is on its way to ada@example.com.")
        ada.inspect("confirm-address")
        ada.page.goto(post.link_to("ada@example.com"))
        ada.press("Confirm")
        ada.follow("Buy credits")
        ada.press("Buy starter")
        ada.page.wait_for_url(f"{stripe.url}/pay/*")
        ada.press("Pay")
        ada.sees("its 1,000 credits have been added")
        ada.follow("Submit URLs")
        ada.page.locator("textarea").fill("https://shop.example.com/a")
        ada.press("Check and see the cost")
        ada.press("Submit 1 URL")
        ada.sees("Completed")

        ada.follow("Team")
        ada.fill("Email (optional)", "bob@example.com")
        ada.page.get_by_label("Role", exact=True).select_option("viewer")
        ada.press("Invite")
        ada.page.reload()
        ada.sees("The link was mailed to bob@example.com.")
        bob.page.goto(post.link_to("bob@example.com"))
        bob.inspect("join")
        bob.fill("Name", "Bob")
        choose_password(bob, "Join")
        bob.sees("You are a viewer.")
        bob.sees("999 credits")
        bob.inspect("viewer")
        assert not bob.page.get_by_role("link", name="Submit URLs").count()
        assert bob.page.goto("/submit").status == 403
        bob.sees("Only an owner or a member can do this, and you are a viewer in Ada.")
        bob.errors.clear()  # The browser logs that 403.
        token = next(c["value"] for c in bob.context.cookies() if c["name"] == "csrftoken")
        order = {"urls": "https://shop.example.com/b", "confirm": "1", "csrfmiddlewaretoken": token}
        assert "you are a viewer" in bob.page.request.post("/submit", form=order).text()
        assert Batch.objects.count() == 1

        ada.follow("Team")
        ada.inspect("team-of-two")
        ada.press("Remove")
        ada.sees("Bob is removed")
        bob.page.goto("/batches")
        bob.sees("You belong to no account")
        bob.inspect("removed")

        ada.press("Sign out")
        ada.follow("Forgot your password?")
        ada.fill("Email", "ada@example.com")
        ada.press("Send the link")
        ada.sees("a link is on its way")
        ada.page.goto(post.link_to("ada@example.com"))
        choose_password(ada, "Save and sign in", "another long phrase")
        ada.sees("999 credits")


def test_an_admin_enrols_a_second_factor_loses_it_and_gets_back_in(serve, browse):
    AccountFactory(name="Ada", role="admin", password=PASSWORD)
    service = serve("--only", "web", CRAWLME_PUBLIC_URL="http://index.example.com")
    service.url = service.url.replace("127.0.0.1", "localhost")  # A passkey needs a host name.
    tab = browse(service)
    devtools = tab.context.new_cdp_session(tab.page)
    devtools.send("WebAuthn.enable")
    devtools.send("WebAuthn.addVirtualAuthenticator", {"options": SECURITY_KEY})

    def sign_in_again():
        tab.press("Sign out")
        sign_in(tab, "Ada")

    tab.page.goto("/admin/")
    sign_in(tab, "Ada")
    tab.sees("an admin needs a second factor")
    tab.follow("Set up an app")
    tab.inspect("enrol-app")
    secret = tab.page.locator("#secret code").inner_text()
    tab.fill("Authenticator code", code_of(secret))
    tab.press("Turn it on")
    recovery = tab.page.locator("#codes code").inner_text().split()

    for code in (code_of(secret, 30), recovery[0]):
        sign_in_again()
        tab.fill("Code", code)
        tab.press("Sign in")
        tab.sees("Welcome, Ada")

    tab.page.goto("/settings/second-factor")
    tab.sees("9 left.")
    tab.follow("Add a passkey")
    tab.press("Add the passkey")
    tab.sees("The passkey is added.")
    sign_in_again()
    tab.inspect("second-factor")
    tab.press("Use a passkey")
    tab.sees("Welcome, Ada")
    tab.press("Sign out")
    tab.press("Sign in with a passkey")
    tab.sees("Welcome, Ada")

    crawlme("reset_second_factor", "Ada")
    sign_in_again()
    tab.sees("an admin needs a second factor")
