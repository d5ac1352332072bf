"""Whatever happens to a call, a paid provider bills once and the customer pays once."""

import threading

import pytest

from core.options import set_option
from providers.connections.setup import add_provider
from tests.providers.adapters.cases import PAID
from tests.support.dispatch import drain
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

URLS = [f"https://{host}.example/{page}" for host in "ab" for page in range(3)]


@pytest.fixture(params=PAID)
def provider(request, started, audited):
    stand_in = started(PAID[request.param]())
    add_provider(stand_in.kind, stand_in.config)
    return stand_in


def statuses(api):
    return [row["status"] for row in api.data("submissions", per_page=100)["submissions"]]


@pytest.mark.parametrize("reply", [None, Answer(502, "<html>Bad gateway</html>")])
def test_the_call_lands_and_the_reply_is_lost(api, provider, started, reply):
    spare = started(PAID["speedyindex"]())
    add_provider(spare.kind, spare.config, position=9)
    provider.after_next(lambda answer: reply)
    api.submit(URLS)
    drain()
    assert (provider.billed, spare.taken) == (dict.fromkeys(URLS, 1), [])
    assert (statuses(api), api.balance) == (["SUCCESS"] * 6, 994)


def test_the_call_never_lands(api, provider):
    provider.answer_next(None)
    api.submit(URLS)
    drain()
    assert provider.billed == dict.fromkeys(URLS, 1)
    assert (statuses(api), api.balance) == (["SUCCESS"] * 6, 994)


def test_a_url_that_the_provider_drops_is_refunded(api, provider):
    provider.dropped.add(URLS[0])
    provider.lose_next_reply()
    api.submit(URLS)
    drain()
    assert provider.billed == dict.fromkeys(URLS[1:], 1)
    assert (sorted(statuses(api)), api.balance) == (["FAILED"] + ["SUCCESS"] * 5, 995)


def test_urls_held_back_by_a_small_batch_limit_lose_no_attempts(api, started):
    upstream = started(PAID["crawlme"]())
    upstream.max_urls = 1
    add_provider(upstream.kind, upstream.config)
    set_option("maximum_attempts", 2)
    api.submit(URLS)
    drain()
    assert (upstream.taken, statuses(api)) == (URLS, ["SUCCESS"] * 6)


def test_the_worker_dies_in_the_middle_of_each_providers_call(api, started, serve):
    """One real worker holds a call open at every paid provider when it is killed."""
    dead = threading.Event()
    providers = [started(stand_in()) for stand_in in PAID.values()]
    urls = {kind: [f"https://{kind}.example/{page}" for page in range(3)] for kind in PAID}
    for provider in providers:
        provider.after_next(lambda answer: dead.wait(120) and None)
        add_provider(provider.kind, provider.config, hosts=f"{provider.kind}.example")
        api.submit(urls[provider.kind])
    service = serve("--only", "worker")
    wait_until(lambda: all(provider.taken for provider in providers), 120, "the calls")
    service.crash()
    dead.set()
    drain()
    assert {provider.kind: provider.taken for provider in providers} == urls
    assert (statuses(api), api.balance) == (["SUCCESS"] * 9, 991)
