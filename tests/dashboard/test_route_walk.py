"""Every page, as everyone who might ask for it."""

import pytest
from django.test import Client
from lxml import html

from accounts.lifecycle import set_active
from tests.dashboard.walk import PAYER, PRIVATE, PUBLIC, cast, declared_routes, page_patterns
from tests.support.pages import signed_in

INLINE_CODE = "//style | //script[not(@src)] | //@style | //@*[starts-with(name(), 'on')]"
FOREIGN_ASSETS = "(//@src | //link/@href)[not(starts-with(., '/')) or starts-with(., '//')]"


@pytest.fixture
def people(store, settings):
    settings.MAIL_ENABLED = True
    return cast()


@pytest.mark.once
def test_every_route_is_declared():
    assert {route.name for route in declared_routes()} == set(page_patterns())


@pytest.mark.once
def test_every_route_declares_what_it_needs():
    """One that is declared `public` has None."""
    needs = {name: vars(one.callback).get("need", "") for name, one in page_patterns().items()}
    assert [name for name, need in needs.items() if need == ""] == []
    open_to_all = {route.name for route in declared_routes() if route.audience is PUBLIC}
    assert {name for name, need in needs.items() if need is None} == open_to_all


@pytest.mark.parametrize("route", list(declared_routes()), ids=str)
def test_a_route_lets_in_only_its_audience(route, people):
    path = route.path(route.area.furnish(people["customer"]))
    clients = {"anonymous": Client()} | {who: signed_in(one) for who, one in people.items()}
    set_active(people["suspended"], False)
    audience = route.audience.members
    if route.post is not None:
        forged = signed_in(people[audience[-1]], enforce_csrf_checks=True)
        assert forged.post(path, route.post).status_code == 403

    # Outsiders come first, while there is still something to steal or break.
    visitors = [who for who in clients if who not in audience]
    # A form may use its object up, so only one of the object's family sends it.
    used_up = route.post is not None and "customer" in audience
    visitors += [who for who in audience if not (used_up and who == "reseller")]
    for who in visitors:
        client = clients[who]
        response = client.get(path) if route.post is None else client.post(path, route.post)
        sent_to_sign_in = response.get("Location", "").startswith("/sign-in")
        body = response.getvalue().decode(errors="replace")
        if who in audience:
            assert response.status_code in (200, 302), who
            assert route.audience is PUBLIC or not sent_to_sign_in, who
        elif who in ("anonymous", "suspended"):
            assert sent_to_sign_in, who
        else:
            assert response.status_code == (
                403 if (route.audience, who) == (PAYER, "reseller") else 404
            ), who
        assert who in ("customer", "reseller") or PRIVATE not in body, who
        assert "default-src 'none'" in response["Content-Security-Policy"]
        if body and response["Content-Type"].startswith("text/html"):
            assert "<script>" not in body
            assert html.fromstring(body).xpath(f"{INLINE_CODE} | {FOREIGN_ASSETS}") == []
