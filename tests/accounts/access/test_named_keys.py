"""Making, changing and ending named keys."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.access import keys
from accounts.lifecycle import set_api_access
from accounts.models import NamedKey
from core.options import set_option
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.pages import press, signed_in, text_of


def test_the_secret_is_shown_once_and_the_main_key_stays(api):
    hosts = ["https://WWW.Example.com/", "*.bücher.example", "example.com"]
    response = api.post("keys", {"name": "CMS", "hosts": hosts, "scopes": ["submit", "READ"]})

    made = response.json()["data"]
    assert response.status_code == 201
    assert re.fullmatch("uidx_[0-9a-f]{48}", secret := made.pop("api_key"))
    assert made["scopes"] == ["read", "submit"]
    assert made["hosts"] == ["example.com", "xn--bcher-kva.example"]
    assert (made["spending_cap"], made["expires_at"], made["last_used_at"]) == (None, None, None)
    assert api.data("keys")["keys"] == [made]
    assert secret not in str(NamedKey.objects.values().get())
    assert keys.digest_of(secret) in keys.all_digests()
    assert api.account.activity.latest("pk").description == "Created the key “CMS”"


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({"name": " "}, "name"),
        ({"name": "taken"}, "name"),
        ({"name": "two\nlines"}, "name"),
        ({"scopes": []}, "scopes"),
        ({"scopes": ["manage"]}, "scopes"),
        ({"scopes": ["customers"]}, "scopes"),
        ({"hosts": ["exa mple.com"]}, "hosts"),
        ({"hosts": ["a.*.example.com"]}, "hosts"),
        ({"hosts": ["example.com/blog"]}, "hosts"),
        ({"hosts": "example.com"}, "hosts"),
        ({"hosts": [f"{n}.example" for n in range(201)]}, "hosts"),
        ({"spending_cap": -1}, "spending_cap"),
        ({"spendingcap": 5}, "spendingcap"),
        ({"cap_period": "year"}, "cap_period"),
        ({"expires_at": "2020-01-01T00:00:00Z"}, "expires_at"),
    ],
    ids=str,
)
def test_bad_terms_are_refused_by_name(api, terms, field):
    api.named(name="taken")
    response = api.post("keys", {"name": "CMS", **terms})
    assert (response.status_code, details_of(response)["field"]) == (422, field)
    assert NamedKey.objects.count() == 1


def test_a_key_that_hands_out_the_pool_cannot_pretend_to_limits(audited):
    agency = Api(AccountFactory(role="reseller"))
    key = agency.named(scopes=["customers"])
    assert key.change(spending_cap=5).status_code == 422
    assert key.change(hosts=["example.com"]).status_code == 422


def test_a_change_and_a_revocation_hold_for_the_next_request(api):
    key, other = api.named(), api.named()
    assert key.get("balance").status_code == 200

    key.change(scopes=["submit"])
    assert error_of(key.get("balance")) == (403, "FORBIDDEN")
    assert api.delete(key.path).json()["data"]["status"] == "REVOKED"

    assert error_of(key.submit(["https://example.com/"])) == (401, "UNAUTHENTICATED")
    assert key.get("/v1/crawls").status_code == 401
    assert (api.delete(key.path).status_code, key.change(name="Back").status_code) == (404, 404)
    assert [f"keys/{one['id']}" for one in api.data("keys")["keys"]] == [other.path]
    Api(api.account)  # Replaces the main key.
    assert other.get("balance").status_code == 200
    set_api_access(api.account, False)
    assert other.get("balance").status_code == 403


def test_a_key_expires_and_can_be_extended(api):
    key = api.named(expires_at=timezone.now() + timedelta(hours=1))
    assert key.get("balance").status_code == 200
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        assert (key.get("balance").status_code, key["status"]) == (401, "EXPIRED")
        key.change(expires_at=None)
        assert key.get("balance").status_code == 200


def test_reading_takes_one_query_and_notes_its_use_once_a_minute(api):
    key = api.named(hosts=["example.com"], spending_cap=5)
    key.get("balance")
    first_use = key["last_used_at"]
    with CaptureQueriesContext(connection) as queries:
        keys.identify(key.key)
    assert len(queries) == 1
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        key.get("balance")
        assert key["last_used_at"] > first_use


def test_all_of_an_accounts_keys_share_its_rate_limit(api):
    set_option("rate_limit_per_minute", 4)
    one, other = api.named(), api.named()
    statuses = [client.get("balance").status_code for client in (one, other, one, other, api)]
    assert statuses == [200, 200, 429, 429, 429]


def test_an_owner_makes_changes_and_revokes_a_key_on_its_pages(api):
    owner = signed_in(api.account)
    typed = {"name": "CMS", "hosts": "example.com\r\nexample.org", "spending_cap": "0"}
    form = owner.get("/api-access/keys/new")
    secret = re.search("uidx_[0-9a-f]{48}", text_of(press(owner, form, "Create the key", **typed)))
    assert "Another key has this name" in text_of(press(owner, form, "Create the key", **typed))
    (made,) = api.data("keys")["keys"]
    assert (made["spending_cap"], made["hosts"]) == (0, ["example.com", "example.org"])
    assert keys.identify(secret[0]).principal.key_id == made["id"]

    path, expiry = f"/api-access/keys/{made['id']}", "2100-01-01T12:30:00Z"
    stale = owner.get(path)
    api.patch(f"keys/{made['id']}", {"expires_at": expiry}, content_type="application/json")
    assert "Nothing was saved" in text_of(press(owner, stale, "Save"))
    assert secret[0] not in text_of(press(owner, owner.get(path), "Save", spending_cap=""))
    assert api.data(f"keys/{made['id']}") == made | {
        "spending_cap": None,
        "expires_at": expiry,
        "last_used_at": api.data(f"keys/{made['id']}")["last_used_at"],
    }
    assert "No named keys yet" in text_of(press(owner, owner.get(path), "Revoke"))
    assert keys.identify(secret[0]) is None
