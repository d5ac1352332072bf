from contextlib import ExitStack

import pytest
import time_machine
from django.utils import timezone

from providers.connections.setup import add_provider
from providers.models import Provider
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import RapidService
from tests.support.stand_in import Answer, StandIn


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now().replace(day=2)) as traveller:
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
