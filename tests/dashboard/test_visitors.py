import pytest
from django.test import Client

from dashboard.shared.middleware import COSTLY_FORMS_PER_MINUTE

pytestmark = pytest.mark.once


def attempt(name, address):
    form = {"username": name, "password": "wrong"}
    return Client(REMOTE_ADDR=address).post("/sign-in", form).status_code


def test_the_addresses_of_one_ipv6_network_share_its_limits(store):
    assert [attempt("ada", f"2001:db8::{n}") for n in range(5)][-2:] == [200, 429]
    for n in range(COSTLY_FORMS_PER_MINUTE):
        last = attempt(f"name-{n}", f"2001:db8::1:{n}")

    assert (last, attempt("ada", "2001:db8:0:1::1")) == (429, 200)
