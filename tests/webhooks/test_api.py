import pytest

from accounts import ledger
from tests.support.accounts import AccountFactory, Api
from tests.support.webhooks import send_webhooks
from webhooks import endpoints
from webhooks.models import Endpoint


def test_an_endpoint_is_added_changed_and_deleted(api, receiver):
    hook = receiver.subscribe(api, events=["Batch.Ended"], description="Slack bridge")
    assert api.data(hook)["events"] == ["batch.ended"]
    assert receiver.secret not in Endpoint.objects.get().encrypted_secret

    api.patch(hook, {"events": [], "enabled": False}, "application/json")
    [listed] = api.data("webhooks")["webhooks"]
    assert (listed["events"], listed["enabled"]) == ([], False)
    assert (listed["description"], "secret" in listed) == ("Slack bridge", False)

    api.delete(hook)
    assert api.get(hook).status_code == 404
    assert api.data("webhooks")["webhooks"] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "hooks.example.com/in"},
        {"url": "http://me:secret@hooks.example.com/"},
        {"url": "http://hooks.example.com/\ud800"},
        {"description": "\x00"},
        {"events": ["batch.started"]},
        {"events": "batch.ended"},
        {"events": [{}]},
        {"include_customers": True},
    ],
)
def test_a_bad_endpoint_is_refused_with_the_field(api, receiver, fields):
    response = api.post("webhooks", {"url": receiver.address, **fields})

    assert response.status_code == 422
    assert [response.json()["error"]["details"]["field"]] == list(fields)


def test_endpoints_and_waiting_tests_have_limits(api, receiver):
    hook, *_ = [receiver.subscribe(api) for _ in range(endpoints.MAX_ENDPOINTS)]
    tests = [api.post(f"{hook}/test").status_code for _ in range(endpoints.MAX_WAITING_TESTS + 1)]

    assert api.post("webhooks", {"url": receiver.address}).status_code == 422
    assert tests[-2:] == [202, 422]


def test_nobody_else_reaches_an_endpoint(audited, receiver):
    agency = Api(AccountFactory(role="reseller"))
    customer = Api(AccountFactory(reseller=agency.account))
    hook, own = receiver.subscribe(agency), receiver.subscribe(customer)
    message_id = agency.post(f"{hook}/test").json()["data"]["id"]

    answers = [
        customer.get(hook),
        customer.patch(hook, {"enabled": False}, "application/json"),
        customer.delete(hook),
        customer.get(f"{hook}/messages"),
        customer.post(f"{hook}/test"),
        customer.post(f"{hook}/rotate-secret"),
        customer.post(f"{hook}/messages/{message_id}/resend"),
        customer.post(f"{own}/messages/{message_id}/resend"),
    ]

    assert {answer.status_code for answer in answers} == {404}


def test_the_low_balance_threshold_is_the_accounts_to_set(api, receiver):
    hook = receiver.subscribe(api)
    api.put("webhooks/settings", {"low_balance_threshold": 999.5}, "application/json")

    ledger.adjust(api.account, -1_00)
    send_webhooks()

    assert api.data("webhooks/settings") == {"low_balance_threshold": 999.5}
    assert receiver.events("balance.low")[0]["data"]["balance"] == 999
    assert len(api.data(f"{hook}/messages", status="delivered")["messages"]) == 1
    assert api.data(f"{hook}/messages", event="batch.ended")["messages"] == []


def test_resending_has_a_limit(api, receiver, monkeypatch):
    monkeypatch.setattr(endpoints, "MAX_ATTEMPTS", 2)
    hook = receiver.subscribe(api)
    resend = f"{hook}/messages/{api.post(f'{hook}/test').json()['data']['id']}/resend"

    for status in (202, 422):
        send_webhooks()
        assert api.post(resend).status_code == status
