"""Each call runs on a thread and a database connection of its own."""

from collections import Counter
from functools import partial

import pytest
import requests

from accounts.access import keys
from core.db import sql
from core.errors import InsufficientCredits, Refusal
from submissions import intake
from submissions.ending import cancel
from submissions.models import Batch, Status, Submission
from submissions.ordering.orders import NoValidUrls, Order
from submissions.queue.dispatch.worker import deliver_due
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.dispatch import deliver_as_own_worker, drain

pytestmark = pytest.mark.usefixtures("engine")
URL = "https://example.com/a"


def attempt(account, urls, key=None):
    try:
        return "replayed" if intake.submit(account.pk, Order(urls, key)).replayed else "charged"
    except Refusal as refusal:
        return type(refusal)


def test_one_idempotency_key_is_charged_once(api):
    results = race(*[partial(attempt, api.account, [URL], "order")] * 6)

    assert (Counter(results), api.balance) == ({"charged": 1, "replayed": 5}, 999)


def test_one_url_is_charged_once(api):
    results = race(*[partial(attempt, api.account, [URL])] * 6)

    assert (Counter(results), api.balance) == ({"charged": 1, NoValidUrls: 5}, 999)


@pytest.mark.production_stores
def test_without_the_lock_one_url_is_charged_more_than_once(api, monkeypatch):
    """The control: it shows that the test above can fail."""
    monkeypatch.setattr(sql, "LOCK", "")

    assert any(
        race(*[partial(attempt, api.account, [f"{URL}/{n}"])] * 6).count("charged") > 1
        for n in range(50)
    )


def test_the_last_credits_are_spent_once(audited):
    api = Api(AccountFactory(credits=2))
    results = race(*(partial(attempt, api.account, [f"{URL}/{n}"]) for n in range(6)))

    assert (Counter(results), api.balance) == ({"charged": 2, InsufficientCredits: 4}, 0)


def test_two_customers_cannot_overdraw_one_pool(audited):
    agency = Api(AccountFactory(role="reseller", credits=3))
    clients = AccountFactory.create_batch(2, reseller=agency.account)
    results = race(*(partial(attempt, clients[n % 2], [f"{URL}/{n}"]) for n in range(6)))

    assert (Counter(results), agency.balance) == ({"charged": 3, InsufficientCredits: 3}, 0)


def test_refunds_race_new_charges_across_a_pool(site):
    """No site has these accounts' key files, so every URL is refunded."""
    agency = Api(AccountFactory(role="reseller"))
    accounts = [agency.account, *AccountFactory.create_batch(2, reseller=agency.account)]

    def submit(account):
        for n in range(8):
            hosts = site.urls(2, "a.example.com", f"/{n}/") + site.urls(
                1, "b.example.com", f"/{n}/"
            )
            assert attempt(account, hosts) == "charged"
            deliver_due()

    def cancel_all():
        for _ in range(5):
            for batch in Batch.objects.filter(completed_at=None):
                cancel(batch)

    race(*(partial(submit, account) for account in accounts), deliver_due, cancel_all)
    drain()

    assert (Submission.objects.count(), agency.balance) == (72, 1000)


def test_workers_and_a_cancel_never_share_a_row(api, engine, site):
    api.submit([url for n in range(20) for url in site.urls(3, f"s{n}.example.com")])
    race(*[deliver_as_own_worker] * 4, partial(cancel, Batch.objects.get()))
    drain()

    delivered = Submission.objects.filter(status=Status.SUCCESS).values_list("url", flat=True)
    assert sorted(engine.taken) == sorted(delivered)
    assert api.balance == 1000 - len(delivered)


def test_two_workers_send_one_row_once(api, engine, site):
    for n in range(5):
        api.submit(site.urls(1, folder=f"/{n}/"))
        race(*[deliver_as_own_worker] * 4)
    drain()

    assert list(engine.billed.values()) == [1] * 5


@pytest.mark.production_stores
def test_two_web_processes_share_the_window_and_see_a_revocation(api, serve):
    services = [serve("--only", "web") for _ in range(2)]

    def call(number):
        url = f"{services[number % 2].url}/api/v2/balance"
        return requests.get(url, headers={"Authorization": f"Bearer {api.key}"}).status_code

    assert {call(number) for number in range(54)} == {200}
    results = Counter(race(*(partial(call, number) for number in range(12))))
    assert results == {200: 6, 429: 6}
    keys.revoke_key(api.account)
    assert [call(0), call(1)] == [401, 401]
