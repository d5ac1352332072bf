"""What every endpoint checks before it does anything."""

import time
from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from accounts import lifecycle
from accounts.access import keys
from accounts.models import Account, ApiKey
from core.options import set_option
from tests.support.accounts import AccountFactory, Api, error_of


def remaining(response):
    return int(response.headers["X-RateLimit-Remaining"])


@pytest.mark.parametrize(
    "header", [None, "", "Bearer", "Basic abc", "Bearer uidx_0", "Bearer é\x00"]
)
def test_no_valid_key_is_401(store, header):
    headers = {} if header is None else {"Authorization": header}
    response = Client().get("/api/v2/balance", headers=headers)

    assert error_of(response) == (401, "UNAUTHENTICATED")
    assert response.headers["WWW-Authenticate"] == "Bearer"
    assert "X-RateLimit-Limit" not in response.headers


def test_a_key_works_only_as_a_bearer_token_in_any_case(api):
    assert api.get("balance", headers={"Authorization": f"bEARER  {api.key}"}).status_code == 200
    assert Client().get("/api/v2/balance", {"apikey": api.key}).status_code == 401
    assert Client().get("/api/v2/balance", headers={"X-API-Key": api.key}).status_code == 401


def test_a_key_is_stored_only_as_a_hash(api):
    assert api.key.startswith("uidx_")
    assert api.key[5:-4] not in str(ApiKey.objects.values().get())


@pytest.mark.parametrize(
    "end", [keys.issue_key, keys.revoke_key, lambda account: lifecycle.set_active(account, False)]
)
def test_a_key_stops_at_once(api, end):
    assert api.get("balance").status_code == 200
    end(api.account)
    assert error_of(api.get("balance")) == (401, "UNAUTHENTICATED")


def test_no_api_access_is_403_and_does_not_count(audited):
    api = Api(AccountFactory(api_access=False))
    refused = api.get("nowhere")
    lifecycle.set_api_access(api.account, True)

    assert error_of(refused) == (403, "FORBIDDEN")
    assert (remaining(refused), remaining(api.get("balance"))) == (60, 59)


def test_maintenance_comes_first_and_does_not_count(api):
    set_option("maintenance", True)
    assert error_of(Client().get("/api/v2/nowhere")) == (503, "MAINTENANCE")
    assert error_of(refused := api.submit(["https://a.example/"])) == (503, "MAINTENANCE")
    set_option("maintenance", False)

    assert (remaining(refused), remaining(api.get("balance"))) == (60, 59)


@pytest.mark.parametrize(
    "path", ["balance.php", "", "/api", "/api/v1/balance", "batches/x", f"batches/{'9' * 5000}"]
)
def test_an_unknown_path_is_404_after_the_key_check(api, path):
    response = api.get(path)

    assert error_of(response) == (404, "NOT_FOUND")
    assert remaining(response) == 59
    assert Client().get(response.request["PATH_INFO"]).status_code == 401


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("POST", "balance", "GET"),
        ("DELETE", "submissions", "GET, POST"),
        ("OPTIONS", "submissions/1", "GET"),
        ("BREW", "batches/1/submissions", "GET"),
        ("POST", "openapi.json", "GET"),
    ],
)
def test_a_wrong_method_is_405(api, method, path, allowed):
    response = api.generic(method, path)

    assert error_of(response) == (405, "METHOD_NOT_ALLOWED")
    assert response.headers["Allow"] == allowed


def test_a_trailing_slash_and_any_accept_header_work(api):
    response = api.get("balance/?format=xml", headers={"Accept": "text/html"})

    assert (response.status_code, response.headers["Content-Type"]) == (200, "application/json")


def test_the_window_slides_and_refusals_do_not_count(api):
    set_option("rate_limit_per_minute", 3)
    start = timezone.now().replace(microsecond=0)
    with time_machine.travel(start, tick=False) as clock:
        reset = str(int(time.time()) + 60)
        first = api.get("balance")
        clock.shift(40)
        assert [remaining(api.get("balance")) for _ in range(2)] == [1, 0]
        api = Api(api.account)  # A new key brings no new allowance.
        refused = [api.get("balance") for _ in range(3)][-1]
        clock.move_to(start + timedelta(seconds=61))
        statuses = [api.get("balance").status_code for _ in range(2)]

    assert (first.headers["X-RateLimit-Limit"], first.headers["X-RateLimit-Reset"]) == ("3", reset)
    assert error_of(refused) == (429, "RATE_LIMITED")
    assert (refused.headers["Retry-After"], refused.headers["X-RateLimit-Reset"]) == ("20", reset)
    assert statuses == [200, 429]


def test_an_account_can_have_a_limit_of_its_own(api):
    Account.objects.filter(pk=api.account.pk).update(rate_limit_per_minute=1)

    assert [api.get("balance").status_code for _ in range(2)] == [200, 429]
    assert Api(AccountFactory()).get("balance").headers["X-RateLimit-Limit"] == "60"
