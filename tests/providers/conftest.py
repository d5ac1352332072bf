from contextlib import ExitStack

import pytest
import time_machine
from django.utils import timezone

from providers.connections import credentials
from providers.connections.setup import add_provider
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine


@pytest.fixture
def clock():
    """From noon UTC, which is far from every provider's midnight, and weeks before a month ends."""
    with time_machine.travel(timezone.now().replace(day=4, hour=12, minute=0)) as clock:
        yield clock


@pytest.fixture
def start(audited):
    """Keeps a stand-in running for the test, which must not breach its protocol."""
    started = []
    with ExitStack() as stack:

        def keep(stand_in):
            started.append(stack.enter_context(stand_in))
            return stand_in

        yield keep
    assert [breach for server in started for breach in getattr(server, "breaches", [])] == []


@pytest.fixture
def offer(start):
    """Adds a stand-in as one of the operator's providers."""

    def add(stand_in, **fields):
        start(stand_in).provider = add_provider(stand_in.kind, stand_in.config, **fields)
        return stand_in

    return add


@pytest.fixture
def point_at(start):
    """Makes a stand-in the endpoint for customers' credentials of its kind."""

    def add(stand_in, **fields):
        start(stand_in).provider = add_provider(stand_in.kind, {"endpoint": stand_in.url}, **fields)
        stand_in.secret = stand_in.config.get("service_account") or stand_in.api_key
        return stand_in

    return add


@pytest.fixture
def own(point_at, account):
    """Connects a stand-in with the account's own credential."""

    def connect(stand_in, **fields):
        point_at(stand_in, **fields)
        stand_in.credential = credentials.connect(account, stand_in.kind, stand_in.secret)
        return stand_in

    return connect


@pytest.fixture
def website(start, account):
    return start(CustomerSite(account.indexnow_key))


@pytest.fixture
def indexnow(offer):
    return offer(IndexNowEngine())
