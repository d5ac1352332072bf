from contextlib import ExitStack
from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from providers.connections.setup import add_provider
from providers.models import Provider
from tests.support.accounts import AccountFactory, Api
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import RapidService
from tests.support.stand_in import Answer, StandIn
from tests.support.stripe_stand_in import Stripe


@pytest.fixture
def clock():
    """Early in a month, so that days can pass within it."""
    with time_machine.travel((timezone.now() + timedelta(31)).replace(day=2)) as traveller:
        yield traveller


@pytest.fixture
def providers(audited):
    """A paid provider that tells Google of dear.example.com, and IndexNow for every other host."""
    with ExitStack() as stack:
        paid, free = stack.enter_context(RapidService()), stack.enter_context(IndexNowEngine())
        first = add_provider(paid.kind, paid.config)
        second = add_provider(free.kind, free.config)
        Provider.objects.filter(pk=first.pk).update(hosts="dear.example.com", position=0)
        Provider.objects.filter(pk=second.pk).update(position=1, also_notify=False)
        paid.provider = first
        yield paid, free


@pytest.fixture
def cheap():
    """Three URLs of a site that serves whichever IndexNow key is asked for."""
    with StandIn(lambda call: Answer(200, call.path[1:-4], {"Content-Type": "text/plain"})) as site:
        yield [f"{site.origin('cheap.example.com')}/{n}" for n in range(3)]


@pytest.fixture
def stripe(audited, settings):
    """Stripe is set up, and sells `starter`: 1,000 credits for 19.00, or 22.80 with tax."""
    with Stripe() as stand_in:
        stand_in.configure(settings)
        call_command("add_pack", "starter", "--credits=1000", "--price=19.00", "--currency=usd")
        yield stand_in
    assert stand_in.breaches == []


@pytest.fixture
def buyer(stripe):
    return Api(AccountFactory(credits=0, email="owner@example.com"))
