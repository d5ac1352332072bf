import pytest
from django.test import Client

pytestmark = pytest.mark.once


def attempt(name, address):
    form = {"username": name, "password": "wrong"}
    return Client(REMOTE_ADDR=address).post("/sign-in", form)


def test_the_addresses_of_one_ipv6_network_share_its_limits(store):
    locked = ["Too many failed" in attempt("ada", f"2001:db8::{n}").text for n in range(6)]
    assert locked[-2:] == [False, True]
    for n in range(30):
        last = attempt(f"name-{n}", f"2001:db8::1:{n}")

    assert last.status_code == 429
    assert "do not match" in attempt("ada", "2001:db8:0:1::1").text
