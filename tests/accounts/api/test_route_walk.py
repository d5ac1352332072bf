"""Every operation of both APIs, as everyone who might call it."""

import importlib
import json

import pytest
from django.test import Client

from accounts.access.keys import revoke_key
from accounts.access.named_keys import SCOPES
from accounts.access.principals import Need
from accounts.api.balance import BalanceView
from accounts.lifecycle import set_active
from core.options import set_option
from tests.accounts.api.walk import CALLS, PUBLIC_ROUTES, api_views, handlers
from tests.dashboard.walk import FAMILY, OWNER, PAYER, PRIVATE, cast
from tests.support.accounts import AccountFactory, Api, error_of

TURNED_AWAY = {"anonymous": 401, "revoked": 401, "suspended": 401, "unapproved": 403}


@pytest.mark.once
def test_every_route_declares_what_it_needs():
    assert [
        op for op, one in handlers().items() if not isinstance(vars(one).get("need"), Need)
    ] == []
    unkeyed = {route: view.need for route, view in api_views() if not hasattr(view, "cls")}
    assert unkeyed == dict.fromkeys(PUBLIC_ROUTES)


@pytest.mark.once
def test_every_operation_is_walked():
    assert {call.operation for calls in CALLS.values() for call in calls} == set(handlers())


def test_a_handler_that_declares_nothing_answers_nobody(api, monkeypatch):
    monkeypatch.delattr(BalanceView.get, "need")
    assert error_of(api.get("balance")) == (500, "SERVER_ERROR")


def furnish(area, people):
    set_option("rate_limit_per_minute", 10_000)
    routes = importlib.import_module(f"tests.dashboard.routes.{area}")
    customer = people["customer"]
    return {"customer_id": customer.pk, "month": "2026-01"} | routes.furnish(customer)


def send(client, call, parameters):
    body = "" if call.method == "GET" else json.dumps(call.body)
    response = client.generic(call.method, call.path.format(**parameters), body, "application/json")
    return response.status_code, response.getvalue().decode(errors="replace")


def is_let_in(status):
    """The walk's bodies are mostly empty, so a refusal of the body itself counts."""
    return status in (200, 201, 202, 400, 409, 422)


def refusal_for(who, call):
    if who in TURNED_AWAY:
        return TURNED_AWAY[who]
    if call.for_admins:
        return 403
    is_reseller = who in ("reseller", "other_reseller")
    if (call.for_resellers and not is_reseller) or (call.audience is PAYER and who == "reseller"):
        return 403
    return 404


@pytest.mark.parametrize("area", CALLS)
def test_an_operation_lets_in_only_its_audience(area, store):
    people = cast() | {"revoked": AccountFactory(), "unapproved": AccountFactory(api_access=False)}
    parameters = furnish(area, people)
    clients = {"anonymous": Client()} | {who: Api(one) for who, one in people.items()}
    set_active(people["suspended"], False)
    revoke_key(people["revoked"])

    for call in CALLS[area]:
        audience = [] if call.for_admins else call.audience.members
        # Outsiders come first, while there is still something to steal or break.
        for who in sorted(clients, key=lambda who: who in audience):
            status, body = send(clients[who], call, parameters)
            if who not in audience:
                assert status == refusal_for(who, call), (call.line, who, body)
            else:
                assert status == 200 if call.method == "GET" else is_let_in(status), (
                    call.line,
                    who,
                )
            assert who in ("customer", "reseller") or PRIVATE not in body, (call.line, who)


@pytest.mark.parametrize("area", CALLS)
def test_an_operation_keeps_a_named_key_to_its_scopes_and_hosts(area, store):
    people = cast()
    parameters = furnish(area, people)
    scoped, elsewhere = {}, {}
    for who in ("customer", "reseller"):
        main = Api(people[who])
        scopes = [scope for scope in SCOPES if scope != "customers"]
        elsewhere[who] = main.named(scopes=scopes, hosts=["elsewhere.example"])
        scopes += ["customers"] * (who == "reseller")
        scoped[who] = {scope: main.named(scopes=[scope]) for scope in scopes}

    for call in CALLS[area]:
        who, needed = "reseller" if call.for_resellers else "customer", call.scopes.split()
        status, body = send(elsewhere[who], call, parameters)
        assert PRIVATE not in body, call.line
        if call.whole_account or needed[0] in ("manage", "customers"):
            assert status == 403, call.line
        elif call.audience in (FAMILY, OWNER, PAYER) and "account_id" not in call.path:
            assert status == 404, call.line
        for scope in sorted(scoped[who], key=lambda scope: scope in needed):
            status, _ = send(scoped[who][scope], call, parameters)
            assert is_let_in(status) if scope in needed else status == 403, (call.line, scope)
