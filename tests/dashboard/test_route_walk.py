"""Every page, as everyone who might ask for it."""

from fnmatch import fnmatch
from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.urls import is_valid_path
from lxml import html

from accounts.lifecycle import set_active
from accounts.people import members
from dashboard.shared import work_log
from tests.dashboard.walk import (
    PAYER,
    PERSON,
    PRIVATE,
    PUBLIC,
    areas,
    cast,
    declared_routes,
    page_patterns,
)
from tests.support.pages import signed_in

INLINE_CODE = "//style | //script[not(@src)] | //@style | //@*[starts-with(name(), 'on')]"
FOREIGN_ASSETS = "(//@src | //link/@href)[not(starts-with(., '/')) or starts-with(., '//')]"

# What the roles may do, stated apart from the scopes that the routes declare.
OWNERS_PAGES = [
    *("named-key*", "key-issue", "key-revoke", "api-access-request", "webhook*"),
    *("credential*", "google-*", "lend", "lending-*"),
    *("purchase-*", "top-ups-*", "card-*", "low-balance-*"),
    *("account-export", "account-close"),
    *("member-*", "invit*", "branding", "customer-edit", "host-*"),
]
OWNERS_FORMS = ["team", "buy-credits"]
VIEWERS_FORMS = ["switch", "switch-back", "client-site-open", "account-open", "account-leave"]


def role_may(role, route):
    """None where either would do: a viewer is kept from a page that is only a form."""
    posts = route.post is not None
    if any(fnmatch(route.name, name) for name in OWNERS_PAGES + OWNERS_FORMS * posts):
        return False
    if role == "member":
        return True
    return route.name in VIEWERS_FORMS if posts else None


def refused(response):
    return response.status_code == 403 and "and you are a" in response.text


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


@pytest.mark.once
@pytest.mark.parametrize("area", areas(), ids=lambda area: area.__name__.rpartition(".")[2])
def test_a_role_does_what_it_may_and_is_offered_nothing_else(area, people):
    parameters = area.furnish(people["customer"])
    clients = {
        (who, role): signed_in(people[who], role)
        for who in ("customer", "reseller")
        for role in ("viewer", "member")
    }
    routes = [one for one in declared_routes() if one.area is area and one.audience is not PUBLIC]
    offered = set()
    # Forms come last, since they may use their objects up. A used one still shows a refusal.
    for route in sorted(routes, key=lambda route: route.post is not None):
        for role in ("viewer", "member"):
            client, path = clients[route.audience.members[-1], role], route.path(parameters)
            response = client.get(path) if route.post is None else client.post(path, route.post)
            if route.audience is PERSON:
                assert response.status_code == 404, (route, role)
            elif (may := role_may(role, route)) is not None:
                assert refused(response) is not may, (str(route), role)
            assert response.status_code < 500, (route, role)
            if response.status_code == 200 and "html" in response["Content-Type"]:
                offered |= {(role, str(route), dead) for dead in dead_ends(response, path, role)}

    assert not offered


def dead_ends(response, path, role):
    """The page's links and forms that would refuse this role."""
    document = html.fromstring(response.content.decode())
    links = [(href, "GET") for href in document.xpath("//a/@href[starts-with(., '/')]")]
    forms = document.xpath("//form[@method='post'][.//button[not(@type='button')]]")
    links += [(form.action or path, "POST") for form in forms]
    for link, method in links:
        match = is_valid_path(urlsplit(link).path)
        need = match and getattr(match.func, "needs", {}).get(method)
        if need and members.SCOPES[role].isdisjoint(need.scopes):
            yield match.view_name


@pytest.mark.once
def test_the_log_has_words_for_every_form():
    """Give a new form its line in `work_log.DEEDS`, unless its view writes one itself."""
    views = {name: one.callback for name, one in page_patterns().items()}
    logged = {name for name, view in views.items() if vars(view).get("logged")}
    assert logged == work_log.DEEDS.keys() | work_log.UNLOGGED
