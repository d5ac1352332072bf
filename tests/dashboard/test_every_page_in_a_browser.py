import pytest
from django.test import Client

from tests.dashboard.walk import PUBLIC, areas, declared_routes
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in
from tests.support.stores import free_port

pytestmark = pytest.mark.browser

# These only lead to another page.
DOORWAYS = {
    "account_reset_password_from_key",
    "front",
    "google-sign-in",
    "google-signed-in",
    "mfa_activate_totp",
    "mfa_authenticate",
    "mfa_login_webauthn",
    "no-account",
}
EXITS = {"purchase-invoice"}  # These lead to another site.


@pytest.mark.parametrize("area", areas(), ids=lambda area: area.__name__.rpartition(".")[2])
def test_an_areas_pages_are_sound(area, serve, browse, settings):
    settings.MAIL_ENABLED = True
    reseller = AccountFactory(role="reseller", name="Northlight SEO")
    people = {"reseller": reseller, "customer": AccountFactory(reseller=reseller, name="Oak & Ash")}
    parameters = area.furnish(people["customer"])
    service = serve("--only", "web", CRAWLME_EMAIL_URL=f"smtp://127.0.0.1:{free_port()}")
    tabs = {who: browse(service, account) for who, account in people.items()}
    tabs["visitor"] = browse(service)
    clients = {"visitor": Client()} | {who: signed_in(one) for who, one in people.items()}

    for route in declared_routes():
        if route.area is area and route.post is None and route.name not in EXITS:
            who, path = route.audience.members[-1], route.path(parameters)
            who = "visitor" if route.audience is PUBLIC else who
            answer = clients[who].get(path, follow=route.name in DOORWAYS)
            assert answer.status_code == 200, route
            if answer["Content-Type"].startswith("text/html"):
                assert tabs[who].page.goto(path).status == 200, route
                tabs[who].inspect(str(route))
