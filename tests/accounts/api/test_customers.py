import csv
import json
from functools import partial

import pytest
from django.test import Client

from accounts import lifecycle, resellers
from accounts.access.keys import identify
from accounts.access.principals import Principal
from accounts.models import Account
from core import exports
from core.errors import Forbidden
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race


@pytest.fixture
def agency(audited):
    return Api(AccountFactory(role="reseller"))


@pytest.fixture
def customer(agency):
    return AccountFactory(reseller=agency.account, credits=10)


def grant(agency, customer, amount, key="k", **fields):
    path = f"customers/{customer.pk}/allowance"
    return agency.post(path, {"amount": amount, **fields}, headers={"Idempotency-Key": key})


def change(agency, customer, **fields):
    return agency.patch(f"customers/{customer.pk}", fields, "application/json")


def balance_of(account):
    return Account.objects.get(pk=account.pk).balance / 100


def test_a_new_customer_works_with_its_own_key_and_allowance(agency):
    made = agency.post("customers", {"name": "Bäckerei", "allowance": 12.5})
    customer_id = made.json()["data"]["id"]
    key = agency.generic("POST", f"customers/{customer_id}/key").json()["data"]["api_key"]

    seen = Client().get("/api/v2/balance", headers={"Authorization": f"Bearer {key}"})

    assert made.status_code == 201
    assert seen.json()["data"] == {"account_id": customer_id, "balance": 12.5}
    assert agency.data(f"customers/{customer_id}")["key_hint"] == key[-4:]
    assert agency.data("pool") == {
        "balance": 1000,
        "allowances": 12.5,
        "customers": 1,
        "suspended_customers": 0,
    }


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "TAKEN"}, "taken"),
        ({"name": " "}, "name"),
        ({"name": "a\x00"}, "name"),
        ({"name": "a\ud800"}, "name"),
        ({"name": "a\nb"}, "control"),
        ({"email": "nobody"}, "email"),
        ({"password": "short"}, "too short"),
        ({"allowance": -1}, "negative"),
        ({"allowance": 0.001}, "two decimals"),
        ({"allowance": 10**40}, "at most"),
        ({"allowance": True}, "allowance"),
        ({"allowance": "\ud800"}, "allowance"),
        ({"allowance": [1]}, "number"),
    ],
)
def test_a_bad_customer_is_refused_with_the_cause(agency, fields, cause):
    AccountFactory(name="taken")

    response = agency.post("customers", {"name": "new", **fields})

    assert response.status_code == 422
    assert cause in response.json()["error"]["message"]
    assert agency.data("customers")["customers"] == []


def test_customers_are_listed_by_cursor_and_filtered(agency):
    shops = [AccountFactory(name=f"Shop {n}", reseller=agency.account) for n in range(3)]
    AccountFactory(name="Shop of another", reseller=AccountFactory(role="reseller"))
    change(agency, shops[1], suspended=True)

    def names(**query):
        return [found["name"] for found in agency.data("customers", **query)["customers"]]

    cursor = agency.data("customers", limit=2)["next_cursor"]
    AccountFactory(name="Late", reseller=agency.account)

    assert names(cursor=cursor) == ["Shop 0"]
    assert agency.data("customers", limit=4)["next_cursor"] is None
    assert names(name="shop", suspended="false") == ["Shop 2", "Shop 0"]
    assert names(suspended="true") == ["Shop 1"]
    assert agency.get("customers?cursor=x").status_code == 422


def test_a_grant_is_made_once_for_its_key(agency, customer):
    first = grant(agency, customer, 5.25)
    taken_back = grant(agency, customer, -3, key="other")
    again = grant(agency, customer, "5.25")

    assert (first.status_code, taken_back.status_code, again.status_code) == (201, 201, 200)
    assert again.json()["data"] == {**first.json()["data"], "replayed": True, "balance": 12.25}
    assert (balance_of(customer), agency.balance) == (12.25, 1000)


def test_a_key_cannot_be_used_for_another_grant(agency, customer):
    sibling = AccountFactory(reseller=agency.account, credits=0)
    grant(agency, customer, 5)

    clashes = [grant(agency, customer, 6), grant(agency, sibling, 5)]
    clashes.append(grant(agency, customer, 5, note="again"))

    assert {clash.json()["error"]["code"] for clash in clashes} == {"IDEMPOTENCY_CONFLICT"}
    assert (balance_of(customer), balance_of(sibling)) == (15, 0)


def test_a_refused_grant_leaves_its_key_free(agency, customer):
    assert agency.post(f"customers/{customer.pk}/allowance", {"amount": 1}).status_code == 400
    assert grant(agency, customer, -10.01).status_code == 422
    assert grant(agency, customer, 0).status_code == 422
    assert grant(agency, customer, -10).status_code == 201
    assert balance_of(customer) == 0


def test_racing_grants_with_one_key_move_allowance_once(agency, customer):
    sibling = AccountFactory(reseller=agency.account, credits=10)

    answers = race(*(partial(grant, agency, who, 5) for who in [customer, sibling] * 3))

    assert sorted(answer.status_code for answer in answers) == [200, 200, 201, 409, 409, 409]
    assert balance_of(customer) + balance_of(sibling) == 25


def test_a_key_is_never_replaced_unasked(agency, customer):
    path = f"customers/{customer.pk}/key"

    answers = sorted(race(*[partial(agency.post, path, {})] * 4), key=lambda a: a.status_code)
    first = answers[0].json()["data"]["api_key"]
    assert [answer.status_code for answer in answers] == [201, 409, 409, 409]
    assert identify(first).principal.account_id == customer.pk

    second = agency.post(path, {"replace": True}).json()["data"]["api_key"]
    assert (identify(first), identify(second).principal.account_id) == (None, customer.pk)

    assert agency.delete(path).json()["data"]["key_hint"] is None
    assert identify(second) is None


def test_suspending_a_customer_stops_its_key_until_it_is_restored(agency, customer):
    own = Api(customer)

    assert change(agency, customer, suspended=True).json()["data"]["suspended"] is True
    assert own.get("balance").status_code == 401
    change(agency, customer, suspended=False, api_access=False)
    assert own.get("balance").status_code == 403
    change(agency, customer, api_access=True)
    assert own.get("balance").status_code == 200
    assert change(agency, customer, balance=99).status_code == 422


def test_a_reseller_cannot_lift_the_operators_suspension(agency, customer):
    lifecycle.set_active(customer, False)

    change(agency, customer, suspended=True)

    assert change(agency, customer, suspended=False).status_code == 403
    assert agency.data(f"customers/{customer.pk}")["suspended"] is True


def test_a_reseller_cannot_give_api_access_that_it_lacks(audited):
    reseller = AccountFactory(role="reseller", api_access=False)
    customer = resellers.create_customer(Principal.of(reseller), "plain")

    with pytest.raises(Forbidden):
        resellers.create_customer(Principal.of(reseller), "keyed", api_access=True)
    with pytest.raises(Forbidden):
        resellers.change_customer(reseller, customer, api_access=True)

    assert not Account.objects.filter(api_access=True).exists()


def test_only_its_own_reseller_reaches_a_customer(agency, customer):
    for api, status in ((Api(AccountFactory(role="reseller")), 404), (Api(customer), 403)):
        answers = [
            api.get(f"customers/{customer.pk}"),
            change(api, customer, suspended=True),
            grant(api, customer, 1),
            api.post(f"customers/{customer.pk}/key", {"replace": True}),
            api.delete(f"customers/{customer.pk}/key"),
        ]
        assert [answer.status_code for answer in answers] == [status] * 5
    assert grant(agency, agency.account, 1).status_code == 404


def test_the_customer_list_exports_with_names_as_text(agency, monkeypatch):
    monkeypatch.setattr(exports, "CHUNK_ROWS", 2)
    names = ["=1+1", 'Oak, "Ash"', "Bäckerei"]
    for name in names:
        AccountFactory(name=name, reseller=agency.account)

    sheet = csv.DictReader(
        agency.get("customers?format=CSV").getvalue().decode("utf-8-sig").splitlines()
    )
    lines = agency.get("customers?format=ndjson").getvalue().splitlines()

    assert [row["name"] for row in sheet] == ["Bäckerei", 'Oak, "Ash"', "'=1+1"]
    assert list(map(json.loads, lines)) == agency.data("customers")["customers"]
    assert agency.get("customers?format=xml").status_code == 422
