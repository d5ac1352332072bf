"""A paid provider's key is replaced, and a site gets a new IndexNow key."""

from datetime import timedelta

import pytest

from providers.connections import sites
from providers.models import Provider
from submissions.queue.dispatch.worker import deliver_due
from tests.providers.adapters.cases import PAID
from tests.providers.support import pages, reasons, statuses
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import signed_in, text_of


@pytest.fixture(params=PAID)
def paid(request, offer):
    return offer(PAID[request.param]())


@pytest.fixture
def other_account(paid, start):
    """At the same endpoint, with a key and jobs of its own."""
    other, usual = start(type(paid)()), paid.serve
    paid.serve = lambda call: (other.serve if other.api_key in str(call.headers) else usual)(call)
    return other


def replace_key(paid, key):
    operator = signed_in(AccountFactory(role="admin"))
    page = f"/admin/providers/provider/{paid.provider.pk}/change/"
    form = {"name": "Mine", "is_active": "on", "position": 0, "low_balance": 100}
    return text_of(operator.post(page, form | paid.config | {"api_key": key}, follow=True))


def test_another_accounts_key_waits_until_nothing_is_in_doubt(api, paid, other_account):
    paid.lose_next_reply()
    api.submit(pages(2))
    deliver_due()

    assert "could be paid for twice" in replace_key(paid, other_account.api_key)
    drain()
    assert (paid.taken, other_account.taken, statuses()) == (pages(2), [], {"SUCCESS": 2})

    replace_key(paid, other_account.api_key)
    assert Provider.objects.get().config["api_key"] == other_account.api_key


@pytest.mark.parametrize("arrived", [True, False])
def test_a_new_key_of_the_same_account_takes_over(api, paid, arrived):
    api.submit(pages(1))
    drain()
    paid.lose_next_reply() if arrived else paid.answer_next(None)
    api.submit(pages(1, first=1))
    deliver_due()
    paid.api_key = "rotated"

    replace_key(paid, "rotated")
    drain()

    assert (paid.taken, statuses()) == (pages(2), {"SUCCESS": 2})


@pytest.mark.parametrize("by", ["dashboard", "API"])
def test_a_new_key_gets_a_refused_site_going_again(clock, api, account, indexnow, website, by):
    site = sites.add(account.pk, website.origin())
    indexnow.refused_keys.add(account.indexnow_key)
    api.submit(website.urls(1))
    drain()
    assert "Make a new key" in reasons().pop()
    clock.shift(timedelta(minutes=5))

    if by == "API":
        assert Api(AccountFactory()).post(f"sites/{site.pk}/new-key").status_code == 404
        key = api.post(f"sites/{site.pk}/new-key").json()["data"]["indexnow_key"]
    else:
        browser = signed_in(account)
        page = browser.post(f"/sites/{site.pk}/new-key", follow=True)
        key = browser.get(f"/sites/{site.pk}/key-file").content.decode()
        assert f"{website.origin()}/{key}.txt" in text_of(page)
    website.publish(key)
    api.submit(website.urls(1, folder="/again/"))
    drain()

    assert (indexnow.calls[-1].json["key"], statuses()) == (key, {"FAILED": 1, "SUCCESS": 1})
