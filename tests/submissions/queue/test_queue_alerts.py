from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from accounts.alerts import open_alerts
from core.jobs import heartbeat
from providers.connections.setup import add_provider
from providers.models import Provider
from providers.signals import routes_changed
from submissions.queue import queue_alerts
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver
from tests.crawlme.ops.test_health import scrape
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import work
from tests.support.providers.paid import RapidService

URLS = ["https://a.example.com/", "https://b.example.com/"]


@pytest.fixture
def clock(settings):
    settings.METRICS_TOKEN = "scrape-token"
    with time_machine.travel(timezone.now()) as clock:
        yield clock


@pytest.fixture
def paid(audited):
    with RapidService() as stand_in:
        add_provider(stand_in.kind, stand_in.config, name="Rapid")
        yield stand_in


def look(client):
    """With every process alive: the parts that are down, and the alerts."""
    for name in heartbeat.NAMES:
        heartbeat.record(name)
    queue_alerts.review()
    ready = client.get("/readyz")
    down = [part for part, state in ready.json().items() if state != "ok"]
    assert ready.status_code == (503 if down else 200)
    assert scrape(client)["crawlme_part_up", "queue"] == ("queue" not in down)
    return down, [alert.subject for alert in open_alerts()]


def test_due_work_that_does_not_move_is_noticed_until_it_does(api, paid, client, clock):
    api.submit(URLS)
    assert look(client) == ([], [])
    clock.shift(timedelta(minutes=5))
    assert look(client) == (["queue"], ["URLs are due, but none is being sent"])
    work()
    assert look(client) == ([], [])


def test_a_date_or_a_backlog_that_moves_is_not_stuck(api, paid, client, clock):
    paid.working = True
    api.submit(URLS, start_at=(timezone.now() + timedelta(days=1)).isoformat())
    clock.shift(timedelta(hours=1))
    assert look(client) == ([], [])
    for _ in range(3):
        Api(AccountFactory()).submit(URLS)
    for _ in range(8):  # New deliveries at first, and then only polls.
        clock.shift(timedelta(minutes=100))
        lease = claim()
        assert look(client) == ([], [])
        deliver(lease)


def test_urls_that_wait_for_a_switched_off_provider_raise_an_alert(api, paid, client, clock):
    def switch(on):
        Provider.objects.update(is_active=on)
        routes_changed.send(Provider, account_id=None)
        work()

    api.submit(URLS)
    api.submit([f"{URLS[0]}later"], start_at=(timezone.now() + timedelta(days=1)).isoformat())
    switch(on=False)
    clock.shift(timedelta(minutes=3))
    work()
    assert look(client) == ([], ["2 URLs wait with nowhere to go"])
    assert "Switched off: Rapid (2 waiting)" in open_alerts().get().message
    assert scrape(client)["crawlme_queue_stranded_urls",] == 2
    switch(on=True)
    assert look(client) == ([], [])
    assert paid.taken
