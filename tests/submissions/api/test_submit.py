import json
import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts import ledger
from accounts.models import Account
from core.options import set_option
from providers.models import Provider
from submissions import counters
from submissions.ending import cancel
from submissions.models import Batch, Submission
from submissions.ordering import screening
from submissions.purge import purge
from tests.support.accounts import AccountFactory, Api, details_of, error_of

pytestmark = pytest.mark.usefixtures("engine")
A, B, C = (f"https://example.com/{name}" for name in "abc")


def nothing_happened(api):
    return api.balance == 1000 and not Batch.objects.exists() and not Submission.objects.exists()


def test_the_answer_has_exactly_the_documented_fields(api):
    response = api.submit([f" {A} ", "not-a-url ", "", B, f"{A}#top", A.upper()[:19] + "/a"])

    data = response.json()["data"]
    first = data["submission_ids"][0]
    assert response.status_code == 201
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", data["batch"]["created_at"])
    assert b'"credit_cost":2.0,"remaining_balance":998.0' in response.content
    assert data == {
        "batch_id": data["batch"]["id"],
        "replayed": False,
        "accepted_count": 2,
        "invalid_count": 1,
        "duplicate_count": 2,
        "credit_cost": 2.0,
        "remaining_balance": 998.0,
        "invalid": ["not-a-url "],
        "duplicates": [A, A],
        "submission_ids": [first, first + 1],
        "batch": {
            "id": data["batch_id"],
            "account_id": api.account.pk,
            "status": "PENDING",
            "total": 2,
            "successful": 0,
            "failed": 0,
            "pending": 2,
            "queued": 2,
            "processing": 0,
            "credit_cost": 2.0,
            "created_at": data["batch"]["created_at"],
            "completed_at": None,
        },
    }
    assert api.data(f"batches/{data['batch_id']}") == data["batch"]
    assert [api.data(f"submissions/{n}")["url"] for n in data["submission_ids"]] == [A, B]


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b'"a"', b"null", b"\xff\xfe\x00", b'{"urls": [NaN]}', b"[" * 100_000]
)
def test_a_body_that_is_no_json_object_is_400(api, body):
    assert error_of(api.generic("POST", "submissions", body)) == (400, "INVALID_JSON")
    assert nothing_happened(api)


@pytest.mark.parametrize(
    "urls", [None, A, {"0": A}, [], ["", " \xa0"], [A, 1], [A, None], [[A]], [True]]
)
def test_a_wrong_shape_is_422(api, urls):
    response = api.submit(urls)

    assert error_of(response) == (422, "VALIDATION_ERROR")
    assert details_of(response) == {"field": "urls"}
    assert nothing_happened(api)


def test_the_limit_counts_blank_entries(api):
    response = api.submit([A] + [""] * 1000)

    assert error_of(response) == (422, "BATCH_LIMIT_EXCEEDED")
    assert details_of(response) == {"maximum_batch_size": 1000}
    assert api.submit([A] + [""] * 999).status_code == 201


def test_four_megabytes_is_the_largest_body(api):
    body = json.dumps({"urls": [A]}).encode().ljust(4_194_304)

    assert error_of(api.post("submissions", body + b" ")) == (413, "PAYLOAD_TOO_LARGE")
    assert api.post("submissions", body, "text/plain").status_code == 201


def test_strings_that_trip_databases_come_back_verbatim(api):
    odd = [f"{A}\x00b", f"{A}\ud800", f"{A}\n{B}", "'; DROP TABLE --"]

    assert details_of(api.submit(odd)) == {"invalid": odd, "duplicates": []}
    assert api.submit([*odd, A], key="odd").json()["data"]["invalid"] == odd


def test_too_few_urls_is_422(api):
    set_option("minimum_batch_size", 2)
    few, none = api.submit([A, A, "x"]), api.submit(["x"])

    assert (error_of(few), details_of(few)["minimum_batch_size"]) == ((422, "VALIDATION_ERROR"), 2)
    assert error_of(none) == (422, "NO_VALID_URLS")
    assert nothing_happened(api)


def test_the_duplicate_window_is_per_account_and_counts_ended_rows(api):
    api.submit([A])
    cancel(Batch.objects.get())

    assert details_of(api.submit([A])) == {"invalid": [], "duplicates": [A]}
    assert Api(AccountFactory()).submit([A]).status_code == 201
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        assert api.submit([A]).status_code == 201


def test_a_hash_collision_is_no_duplicate(api, monkeypatch):
    monkeypatch.setattr(screening, "xxh3_64_intdigest", lambda data: 7)
    api.submit([A])

    assert api.submit([A, B]).json()["data"]["duplicates"] == [A]


def test_there_is_no_partial_charge(audited):
    api = Api(AccountFactory(credits=1.5))
    response = api.submit([A, B], key="order")

    assert (error_of(response), details_of(response)) == (
        (402, "INSUFFICIENT_CREDITS"),
        {"balance": 1.5},
    )
    ledger.adjust(api.account, 50)
    assert api.submit([A, B], key="order").json()["data"]["remaining_balance"] == 0


def test_a_customer_and_its_resellers_pool_pay_and_are_refunded_together(audited):
    agency = Api(AccountFactory(role="reseller", credits=2))
    client = Api(AccountFactory(reseller=agency.account, credits=10))

    short = client.submit([A, B, C])
    assert (error_of(short), details_of(short)) == ((402, "INSUFFICIENT_CREDITS"), None)
    client.submit([A, B])
    assert (client.balance, agency.balance) == (8, 0)
    cancel(Batch.objects.get())
    assert (client.balance, agency.balance) == (10, 2)


def test_a_refund_is_at_the_price_that_was_paid(api):
    set_option("url_price", "0.07")
    assert api.submit([A, B, C]).json()["data"]["credit_cost"] == 0.21
    set_option("url_price", 5)
    cancel(Batch.objects.get())

    assert api.balance == 1000


def test_no_provider_is_503_before_the_urls_are_judged(api):
    Provider.objects.update(is_active=False)

    assert error_of(api.submit(["x"])) == (503, "PROVIDER_UNAVAILABLE")
    assert error_of(api.submit([])) == (422, "VALIDATION_ERROR")
    assert nothing_happened(api)


def test_a_fault_halfway_charges_nothing(api, monkeypatch):
    monkeypatch.setattr(counters, "add_usage", lambda *_: 1 / 0)
    monkeypatch.setattr(counters, "status_counts", lambda *_: 1 / 0)

    assert error_of(api.submit([A])) == (500, "INTERNAL_ERROR")
    assert error_of(api.get("submissions")) == (500, "SERVER_ERROR")
    assert nothing_happened(api)


@pytest.mark.parametrize("key", ["", "a b", "é", "a" * 129, "a\n"])
def test_a_malformed_idempotency_key_is_400_before_the_body_is_read(api, key):
    response = api.post("submissions", b"{", headers={"Idempotency-Key": key})

    assert error_of(response) == (400, "VALIDATION_ERROR")


def test_a_replay_needs_no_provider_credits_or_rows(api):
    key = "Az09_-.:" * 16
    first = api.submit([A, "x", A, B], key=key).json()["data"]
    cancel(Batch.objects.get())
    set_option("retention_days", 0)
    assert purge() == 2
    ledger.adjust(api.account, -1000_00)
    Provider.objects.update(is_active=False)

    again = api.submit([f"{A} ", "x", A, B], key=key)

    assert again.status_code == 200
    assert again.json()["data"] == first | {
        "replayed": True,
        "invalid": [],
        "invalid_count": 0,
        "duplicates": [],
        "duplicate_count": 0,
        "remaining_balance": 0.0,
        "batch": api.data(f"batches/{first['batch_id']}"),
    }


@pytest.mark.parametrize("other", [[B, A], [A, B, B], [A, B, ""], [f"{A}\n{B}"], [f"{A}#x", B]])
def test_a_key_is_bound_to_its_exact_list(api, other):
    batch = api.submit([A, B], key="order").json()["data"]["batch"]
    response = api.submit(other, key="order")

    assert error_of(response) == (409, "IDEMPOTENCY_CONFLICT")
    assert details_of(response) == {
        "batch_id": batch["id"],
        "original_request_at": batch["created_at"],
    }
    assert Api(AccountFactory()).submit([C], key="order").status_code == 201


def test_a_key_is_bound_to_its_cost_limit(api):
    def submit(limit):
        body = json.dumps({"urls": [A], "max_cost": limit})
        return api.generic("POST", "submissions", body, headers={"Idempotency-Key": "order"})

    assert [submit(limit).status_code for limit in (5, 5, 6)] == [201, 200, 409]


def test_a_body_of_countless_arrays_is_refused_before_it_is_parsed(api):
    response = api.generic("POST", "submissions", json.dumps({"urls": [[]] * 300_000}))

    assert error_of(response) == (400, "INVALID_JSON")
    assert "brackets" in response.json()["error"]["message"]


def test_a_suspended_resellers_pool_cannot_be_spent(audited):
    reseller = AccountFactory(role="reseller", credits=10)
    customer = Api(AccountFactory(reseller=reseller, credits=5))
    customer.submit([A])
    Account.objects.filter(pk=reseller.pk).update(is_active=False)

    assert error_of(customer.submit([B])) == (402, "INSUFFICIENT_CREDITS")
    assert cancel(Batch.objects.get()).rows == 1
    assert Account.objects.get(pk=reseller.pk).balance == 10_00


def test_ids_are_not_reused_after_a_purge(api):
    (first,) = api.submit([A]).json()["data"]["submission_ids"]
    cancel(Batch.objects.get())
    set_option("retention_days", 0)
    purge()

    assert api.submit([B]).json()["data"]["submission_ids"][0] > first


def test_whatever_bytes_arrive_the_answer_is_an_envelope(api):
    set_option("rate_limit_per_minute", 10_000)
    values = st.recursive(
        st.none() | st.integers() | st.text(st.characters()),
        lambda inner: st.lists(inner) | st.dictionaries(st.just("urls"), inner),
        max_leaves=5,
    )

    @settings(max_examples=80)
    @given(st.binary() | values.map(lambda value: json.dumps({"urls": value}).encode()))
    def post(body):
        assert error_of(api.generic("POST", "submissions", body))[0] in (400, 422)

    post()
    assert nothing_happened(api)
