"""Through the whole product: each provider fails in each way, and is mended.

IndexNow is always set up beside it. What was told is judged by what the stand-ins received.
"""

from datetime import timedelta

import pytest

from providers import engines
from providers.models import Provider
from providers.signals import announce_change
from tests.providers.adapters.cases import KEYED, KINDS, OWNED, PAID
from tests.support.dispatch import drain, work
from tests.support.providers.indexnow import SHARED, IndexNowEngine
from tests.support.stand_in import Answer

REACHED = {"indexnow": SHARED, "bing": {"bing"}, "yandex": {"yandex"}}
GOOGLE = engines.parse(["google"])


def answering(answer):
    def fail(stand_in):
        stand_in.answer = lambda call: answer
        return lambda: delattr(stand_in, "answer")

    return fail


def emptying(name):
    def fail(stand_in):
        setattr(stand_in, name, 0)
        return lambda: setattr(stand_in, name, 100)

    return fail


def refuse_key(stand_in):
    if stand_in.kind == "indexnow":
        return answering(Answer(403, {"errorCode": "SiteVerificationNotCompleted"}))(stand_in)
    if stand_in.kind == "google":
        return answering(Answer(401, {"error": "invalid_client"}))(stand_in)
    key, stand_in.api_key = stand_in.api_key, "rotated"
    return lambda: setattr(stand_in, "api_key", key)


def switch_off(stand_in):
    def switch(on):
        Provider.objects.filter(pk=stand_in.provider.pk).update(is_active=on)
        announce_change()

    switch(False)
    return lambda: switch(True)


# Each breaks a stand-in and returns what mends it. Only some kinds have a balance or a quota.
WAYS = {
    "key": (refuse_key, KINDS),
    "balance": (emptying("balance"), PAID),
    "quota": (emptying("quota"), OWNED),
    "throttle": (answering(Answer(429)), KINDS),
    "fault": (answering(Answer(500)), KINDS),
    "silence": (answering(None), KINDS),
    "switched off": (switch_off, KINDS),
}


@pytest.mark.parametrize(
    ("kind", "way"), [(kind, way) for way, (_, kinds) in WAYS.items() for kind in kinds]
)
def test_no_success_until_every_promised_engine_is_told(clock, api, offer, website, kind, way):
    site, urls = f"{website.origin()}/", website.urls(2)
    shared = provider = offer(IndexNowEngine())
    if kind in KEYED:
        stand_in = OWNED[kind](site) if kind in OWNED else PAID[kind]()
        provider = offer(stand_in, marked_pages=site, engines=GOOGLE if kind == "crawlme" else 0)
    promised = REACHED.get(kind, {"google"})

    def succeeded():
        rows = api.data("submissions", include="details")["submissions"]
        for row in rows:
            told = SHARED if row["url"] in shared.taken else set()
            told = told | promised if row["url"] in provider.taken else told
            assert set(row["engines_promised"]) == promised
            assert set(row["engines_told"]) <= told
            assert row["status"] in ("PENDING", "PROCESSING", "SUCCESS"), row
            assert row["status"] != "SUCCESS" or promised <= told
        return sum(row["status"] == "SUCCESS" for row in rows)

    if (kind, way) == ("indexnow", "switched off"):  # With no provider on, orders are refused.
        offer(PAID["rapidurlindexer"](), also_notify=True, position=9)
    mend = WAYS[way][0](provider)
    assert api.submit(urls).status_code == 201
    for _ in range(6):
        work()
        clock.shift(timedelta(minutes=2))
        succeeded()
    # IndexNow reaches Bing and Yandex too, so it may stand in for them, and for nobody else.
    assert (succeeded() == 0 or kind in ("bing", "yandex"), provider.taken) == (True, [])

    mend()
    drain()
    assert (succeeded(), api.balance) == (2, 998)
    assert kind not in PAID or provider.billed == dict.fromkeys(urls, 1)
