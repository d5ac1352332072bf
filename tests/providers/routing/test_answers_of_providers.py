"""What becomes of URLs and credits when a provider hesitates, refuses a part, or slows us down."""

from datetime import timedelta
from itertools import pairwise

import pytest
from django.utils import timezone

from accounts.alerts import open_alerts
from core.options import set_option
from providers.adapters import indexnow as protocol
from providers.adapters.indexnow import IndexNow
from providers.adapters.sifting import MOST_CALLS, SAMPLES
from providers.connections import checks, credentials
from providers.connections.lending import coverage
from providers.connections.setup import add_provider
from providers.models import Notice
from submissions.models import Status, Submission
from submissions.queue.dispatch.worker import deliver_due
from tests.providers.adapters.cases import PAID
from tests.providers.support import SHOP, pages, reasons, statuses, submissions_to
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain, work
from tests.support.providers import bing
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import RapidService, SpeedyIndexService
from tests.support.providers.yandex import YandexWebmaster
from tests.support.stand_in import Answer


def failed():
    return set(Submission.objects.filter(status=Status.FAILED).values_list("url", flat=True))


class TestAKeyThatIsBeingChecked:
    @pytest.fixture(autouse=True)
    def waiting(self, clock, api, indexnow, website):
        indexnow.status = 202
        api.submit(website.urls(2))
        work()
        assert statuses() == {"PROCESSING": 2}

    def test_a_refusal_refunds(self, api, indexnow, account):
        indexnow.refused_keys.add(account.indexnow_key)
        drain()
        assert (statuses(), api.balance) == ({"FAILED": 2}, 1000)

    def test_after_a_200_the_key_is_not_doubted_again(self, clock, api, indexnow, website):
        indexnow.answer_next(Answer(500), Answer(429), Answer(200))
        drain()
        clock.shift(timedelta(hours=2))
        api.submit(website.urls(1, folder="/later/"))
        work()
        assert (statuses(), len(indexnow.calls)) == ({"SUCCESS": 3}, 5)

    def test_an_engine_that_says_nothing_else_counts_in_the_end(self, indexnow):
        drain()
        assert (statuses(), len(indexnow.calls)) == ({"SUCCESS": 2}, protocol.POLLS + 1)

    def test_a_key_file_that_has_gone_is_named_as_the_cause(self, indexnow, website, account):
        website.pages.clear()
        indexnow.refused_keys.add(account.indexnow_key)
        drain()
        assert (len(indexnow.calls), "Publish a text file" in reasons().pop()) == (2, True)


def test_a_notice_that_gets_202_is_sent_once(api, offer, website):
    engine, _ = offer(IndexNowEngine(202)), offer(RapidService())
    api.submit(website.urls(2))
    drain()
    assert (engine.taken, Notice.objects.exists()) == (website.urls(2), False)


class TestAKeyThatIsRefusedThoughItsFileIsRight:
    @pytest.fixture
    def others(self, monkeypatch, start, indexnow, account):
        """The stand-ins take the place of the real endpoints."""
        others = [start(IndexNowEngine()) for _ in range(2)]
        monkeypatch.setattr(IndexNow, "default_endpoint", indexnow.url)
        monkeypatch.setattr(IndexNow, "other_endpoints", [other.url for other in others])
        indexnow.refused_keys.add(account.indexnow_key)
        return others

    def test_it_is_tried_again(self, api, indexnow, website):
        indexnow.answer_next(*[Answer(403, {"errorCode": "UserForbiddedToAccessSite"})] * 2)
        api.submit(website.urls(2))
        drain()
        assert (indexnow.taken, statuses()) == (website.urls(2), {"SUCCESS": 2})

    @pytest.mark.parametrize("status", [200, 202])
    def test_another_endpoint_takes_it_and_is_remembered(
        self, api, indexnow, others, website, status
    ):
        others[0].status, others[1].status = 503, status
        for url in website.urls(2):
            api.submit([url])
            drain()
        assert (statuses(), set(others[1].taken)) == ({"SUCCESS": 2}, set(website.urls(2)))
        assert (len(indexnow.calls), len(others[0].calls)) == (1, 1)

    def test_when_all_refuse_it_a_new_key_is_advised(self, api, indexnow, others, website):
        for other in others:
            other.refused_keys = indexnow.refused_keys
        api.submit(website.urls(2))
        drain()
        assert {len(engine.calls) for engine in (indexnow, *others)} == {protocol.ROUNDS}
        assert (statuses(), api.balance) == ({"FAILED": 2}, 1000)
        assert "Make a new key" in reasons().pop()

    def test_an_operators_own_endpoint_has_no_others(self, api, others, website, monkeypatch):
        monkeypatch.setattr(IndexNow, "default_endpoint", others[0].url)
        api.submit(website.urls(1))
        drain()
        assert (statuses(), [other.calls for other in others]) == ({"FAILED": 1}, [[], []])


@pytest.fixture(params=[IndexNowEngine, BingWebmaster, SpeedyIndexService, RapidService])
def refuser(request, offer, website):
    """A provider that refuses a whole call for one URL."""
    sites = [f"{website.origin()}/"] if request.param is BingWebmaster else []
    return offer(request.param(*sites), calls_per_minute=10_000)


@pytest.mark.parametrize("places", [[77], [0, 1, 2, 199]])
def test_only_the_urls_that_are_refused_fail(api, refuser, website, places):
    urls = website.urls(200)
    refuser.refused = {urls[place] for place in places}
    api.submit(urls)
    drain()
    assert (failed(), api.balance) == (refuser.refused, 800 + len(places))
    assert refuser.billed == {url: 1 for url in urls if url not in refuser.refused}
    assert submissions_to(refuser) <= 30 * len(places)


def test_a_refusal_of_everything_is_not_followed_url_by_url(api, refuser, website):
    refuser.refused = set(urls := website.urls(400))
    api.submit(urls)
    drain()
    assert (statuses(), api.balance) == ({"FAILED": 400}, 1000)
    assert submissions_to(refuser) <= SAMPLES + 9


def test_many_refused_urls_are_sifted_over_several_handovers(api, indexnow, website):
    set_option("maximum_attempts", 1)
    urls = website.urls(90)
    indexnow.refused = set(urls[::3])
    api.submit(urls)
    drain()
    assert (failed(), len(indexnow.taken)) == (indexnow.refused, 60)
    assert len(indexnow.calls) > MOST_CALLS


@pytest.mark.parametrize("service", [SpeedyIndexService, RapidService])
def test_a_job_from_the_middle_of_the_list_is_found_after_a_lost_reply(api, offer, service):
    paid = offer(service())
    paid.refused = {pages(1)[0]}
    for _ in range(3):  # For four URLs, for two, and for the first.
        paid.after_next(lambda answer: answer)
    paid.lose_next_reply()
    api.submit(pages(4))
    drain()
    assert (failed(), paid.billed) == (paid.refused, dict.fromkeys(pages(3, first=1), 1))


@pytest.mark.parametrize("kind", ["indexnow", "bing", "yandex"])
def test_brackets_and_bars_are_escaped_for_an_engine_that_wants_that(api, offer, website, kind):
    site = f"{website.origin()}/"
    makers = {"indexnow": IndexNowEngine, "bing": BingWebmaster, "yandex": YandexWebmaster}
    engine = offer(makers[kind](*[site] * (kind != "indexnow")))
    if kind == "yandex":
        engine.answer_next(Answer(400, {"error_code": "INVALID_URL"}))
    api.submit([f"{site}a[1]?b[]=c|d%20e"])
    drain()
    assert (engine.taken, statuses()) == ([f"{site}a%5B1%5D?b%5B%5D=c%7Cd%20e"], {"SUCCESS": 1})


def test_throttling_uses_no_attempts_and_its_waits_grow(api, indexnow, website):
    set_option("maximum_attempts", 2)
    moments = []
    indexnow.faults.extend([lambda call: moments.append(timezone.now()) or Answer(429)] * 8)
    api.submit([*website.urls(1), *website.urls(1, "blog.example.com")])
    drain()
    waits = [round((later - moment).total_seconds(), -1) for moment, later in pairwise(moments)]
    assert (waits, statuses()) == ([10, 20, 40, 80, 160, 320, 640], {"SUCCESS": 2})
    assert not open_alerts()


def test_throttling_of_our_address_slows_every_credential(clock, api, own, offer, account):
    engine = own(BingWebmaster(f"{SHOP}/"))
    neighbour, stranger = Api(AccountFactory()), Api(AccountFactory())
    credentials.connect(neighbour.account, "bing", engine.api_key)
    add_provider("bing", engine.config).accounts.add(stranger.account)
    engine.answer_next(bing.error(17, "ERROR!!! ThrottleIP"))
    for number, caller in enumerate((api, neighbour, stranger)):
        caller.submit(pages(1, first=number))
        deliver_due()
    assert submissions_to(engine) == 1
    drain()
    assert statuses() == {"SUCCESS": 3}


def test_throttling_holds_back_polls_too(clock, api, offer):
    paid = offer(RapidService())
    api.submit(pages(1))
    deliver_due()
    paid.answer_next(Answer(429, headers={"Retry-After": "120"}))
    api.submit(pages(1, first=1))
    deliver_due()
    clock.shift(timedelta(seconds=100))
    deliver_due()
    assert len(paid.calls) == 2
    drain()
    assert statuses() == {"SUCCESS": 2}


class TestBingsTwins:
    URL = "https://www.example.com/a"

    def test_bing_is_asked(self, api, own):
        engine = own(BingWebmaster("http://example.com/"))
        api.submit([self.URL, "https://blog.example.com/a"])
        drain()
        assert (engine.taken, failed()) == ([self.URL], {"https://blog.example.com/a"})
        assert [site.site for site in coverage.shown(engine.credential)] == ["http://example.com/"]
        assert coverage.of_hosts(engine.credential, ["www.example.com"])

    def test_its_refusal_says_to_verify_the_site_and_spares_the_listed_one(self, api, own):
        engine = own(BingWebmaster("http://example.com/"))
        engine.joins_twins = False
        api.submit([self.URL, "http://example.com/b"])
        drain()
        assert (engine.taken, failed()) == (["http://example.com/b"], {self.URL})
        assert "Verify it" in reasons().pop()

    def test_a_site_that_is_listed_itself_comes_first(self, api, own):
        engine = own(BingWebmaster("https://www.example.com/", "http://example.com/"))
        engine.joins_twins = False
        api.submit([self.URL, "http://example.com/b"])
        drain()
        assert statuses() == {"SUCCESS": 2}


@pytest.mark.parametrize("kind", PAID)
@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_a_short_balance_pays_for_what_it_can(clock, api, offer, kind, reply_is_lost):
    paid = offer(PAID[kind](balance=150))
    if reply_is_lost:
        paid.after_next(lambda answer: answer)
        paid.lose_next_reply()
    api.submit(pages(200))
    for _ in range(4):
        deliver_due()
        clock.shift(timedelta(minutes=1))
    assert statuses() == {"SUCCESS": 150, "PENDING": 50}
    need = {"speedyindex": "5,000 tokens", "rapidurlindexer": "50 credits"}.get(kind, "")
    [alert] = open_alerts()
    assert f"At least 50 URLs wait for a top-up of {need}" in alert.message

    paid.balance = 1000
    checks.test(paid.provider)
    drain()
    assert (paid.billed, statuses()) == (dict.fromkeys(pages(200), 1), {"SUCCESS": 200})
    assert not open_alerts()


def test_rapid_may_echo_a_url_in_another_spelling(clock, api, offer):
    paid = offer(RapidService())
    echoed = {
        f"{SHOP}/caf%C3%A9": "HTTPS://Shop.Example.com:443/café ",
        f"{SHOP}/a?b[]=c|d&copy=1": f"{SHOP}/a?b%5b%5d=c%7Cd&#038;copy=1",
        f"{SHOP}/~e": f"{SHOP}/%7Ee",
        f"{SHOP}/f": f"{SHOP}/f/",
        f"{SHOP}/g/": f"{SHOP}/g/",
    }
    paid.dropped = {f"{SHOP}/g"}
    api.submit([*paid.dropped, *echoed])
    deliver_due()
    paid.jobs[0]["urls"] = list(echoed.values())
    drain()
    assert (failed(), statuses()["SUCCESS"]) == (paid.dropped, 5)
