import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from accounts import ledger
from accounts.alerts import open_alerts
from core.options import set_option
from providers import engines
from providers.adapter import Outcome, Report, Verdict
from providers.adapters.bing import Bing
from providers.adapters.google import Google
from providers.connections import checks, credentials, sites
from providers.connections.setup import add_provider
from providers.models import Cooldown, Notice, Provider
from submissions import intake
from submissions.ordering.orders import Order
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver, deliver_due
from tests.providers.support import SHOP, pages, reasons, statuses, submissions_to
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.concurrency import race
from tests.support.dispatch import deliver_as_own_worker, drain, work
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import RapidService, SpeedyIndexService
from tests.support.providers.yandex import YandexWebmaster
from tests.support.stand_in import Answer
from tests.support.stores import wait_until


@pytest.fixture
def google(clock, own, account):
    sites.add(account.pk, SHOP, marked_paths=["/"])
    return own(GoogleApis(f"{SHOP}/"))


def test_a_url_goes_to_the_first_provider_that_can_serve_it(api, offer):
    paid = offer(RapidService(), position=2)
    bing = offer(BingWebmaster(f"{SHOP}/"), position=1)

    api.submit([*pages(2), "https://blog.example/backlink"])
    drain()

    assert (bing.taken, paid.taken) == (pages(2), ["https://blog.example/backlink"])
    assert statuses() == {"SUCCESS": 3}


def test_a_provider_can_be_limited_to_hosts_and_accounts(api, offer):
    reseller = AccountFactory(role="reseller")
    managed = Api(AccountFactory(reseller=reseller, credits=10))
    reserved = offer(SpeedyIndexService())
    reserved.provider.accounts.add(reseller)
    assert error_of(api.submit(pages(1))) == (503, "PROVIDER_UNAVAILABLE")
    by_host = offer(RapidService(), hosts="example.com")

    managed.submit(pages(1))
    api.submit([*pages(1, first=1), "https://notexample.com/a"])
    drain()

    assert (reserved.taken, by_host.taken) == (pages(1), pages(1, first=1))
    assert api.balance == 999
    assert "covers notexample.com" in reasons().pop()


def test_a_customers_credential_serves_only_that_account(api, own, offer):
    bing = own(BingWebmaster(f"{SHOP}/"))
    stranger = Api(AccountFactory())
    assert error_of(stranger.submit(pages(1))) == (503, "PROVIDER_UNAVAILABLE")
    bing.sites = ["https://elsewhere.example/"]
    credentials.connect(stranger.account, "bing", bing.api_key)

    stranger.submit(pages(1))
    deliver_due()

    assert (submissions_to(bing), statuses(), stranger.balance) == (0, {"FAILED": 1}, 1000)


def test_google_gets_only_the_pages_that_their_owner_marked(api, own, account):
    google = own(GoogleApis("sc-domain:example.com"))
    sites.add(account.pk, SHOP, marked_paths=["/jobs/"])
    jobs = pages(2, f"{SHOP}/jobs/")

    api.submit([jobs[0], f"{SHOP}/jobseekers", jobs[1], "https://www.example.com/jobs/a"])
    deliver_due()

    assert (google.taken, statuses()) == (jobs, {"SUCCESS": 2, "FAILED": 2})
    [reason] = reasons()
    assert "only job and livestream pages" in reason


def test_a_strangers_mark_does_not_open_the_operators_google(api, offer, website, account):
    origin = website.origin()
    google = offer(GoogleApis(f"{origin}/"), marked_pages=f"{origin}/live/")
    stranger = Api(AccountFactory())
    for owner in (account, stranger.account):
        sites.check(sites.add(owner.pk, origin, marked_paths=["/jobs/"]))

    stranger.submit([f"{origin}/jobs/theirs", f"{origin}/live/match"])
    api.submit([f"{origin}/jobs/mine"])
    deliver_due()

    assert sorted(google.taken) == [f"{origin}/jobs/mine", f"{origin}/live/match"]


def test_a_sites_own_indexnow_key_serves_its_folder(api, indexnow, website, account):
    website.publish("existing-key", "/shop/key.txt")
    sites.add(
        account.pk, website.origin(), indexnow_key="existing-key", key_location="/shop/key.txt"
    )

    api.submit(website.urls(1, folder="/shop/") + website.urls(1))
    deliver_due()

    keys = {call.json["urlList"][0]: call.json["key"] for call in indexnow.calls}
    assert keys == {
        website.urls(1, folder="/shop/")[0]: "existing-key",
        website.urls(1)[0]: account.indexnow_key,
    }
    assert statuses() == {"SUCCESS": 2}


def test_a_broken_credential_cools_down_and_is_probed_later(clock, api, offer):
    first, second = offer(RapidService()), offer(SpeedyIndexService())
    key, first.api_key = first.api_key, "rotated"

    for number in range(3):
        api.submit(pages(1, first=number))
        deliver_due()
    assert (submissions_to(first), second.taken) == (1, pages(3))
    assert [alert.subject for alert in open_alerts()] == ["Rapid URL Indexer: credential refused"]

    first.api_key = key
    clock.shift(timedelta(minutes=2))
    api.submit(pages(1, first=3))
    drain()
    assert (first.taken, statuses()) == (pages(1, first=3), {"SUCCESS": 4})
    assert not Cooldown.objects.exists()
    assert not open_alerts()


def test_only_one_call_probes_a_provider_that_was_down(clock, api, offer):
    hosts = [f"https://site-{number}.example/" for number in range(4)]
    bing = offer(BingWebmaster(*hosts))
    key, bing.api_key = bing.api_key, "rotated"
    checks.test(bing.provider)
    api.submit(hosts)
    bing.api_key = key
    clock.shift(timedelta(minutes=2))

    [probe] = filter(None, race(claim, claim, claim))
    deliver(probe)
    drain()

    assert sorted(bing.taken) == hosts


def test_repeated_faults_move_urls_to_the_next_provider(api, offer, indexnow, website):
    bing = offer(BingWebmaster(f"{website.origin()}/"))
    bing.answer_next(*[Answer(500)] * 10)

    api.submit(urls := website.urls(2))
    drain()

    assert (submissions_to(bing), indexnow.taken, statuses()) == (3, urls, {"SUCCESS": 2})


def test_a_request_to_slow_down_keeps_the_urls_at_that_provider(api, offer):
    first, second = offer(RapidService()), offer(SpeedyIndexService())
    first.answer_next(Answer(429, headers={"Retry-After": "30"}))

    api.submit(pages(2))
    drain()

    assert (first.taken, second.taken) == (pages(2), [])


def test_only_the_site_that_failed_cools_down(clock, api, offer, indexnow, website):
    shop, blog = website.urls(5), website.urls(2, "blog.example.com")
    bing = offer(
        BingWebmaster(*(url.removesuffix("page-0") for url in (shop[0], blog[0])), quota=3)
    )

    api.submit(shop)
    deliver_due()
    api.submit(blog)
    deliver_due()

    assert (bing.taken, indexnow.taken) == (shop[:3] + blog, shop[3:])


def test_a_site_that_one_provider_refuses_goes_to_the_next(api, offer, indexnow, website):
    offer(BingWebmaster(f"{website.origin()}/")).sites.clear()

    api.submit(website.urls(2))
    drain()

    assert (indexnow.taken, statuses()) == (website.urls(2), {"SUCCESS": 2})
    assert not open_alerts()


def test_an_empty_balance_waits_for_a_top_up(clock, api, offer):
    paid = offer(RapidService(balance=0))
    api.submit(pages(2))
    deliver_due()
    assert statuses() == {"PENDING": 2}
    assert [alert.subject for alert in open_alerts()] == ["Rapid URL Indexer: out of balance"]

    paid.balance = 1000
    checks.test(paid.provider)
    deliver_due()

    assert paid.taken == pages(2)
    assert not open_alerts()


def test_a_url_that_stalls_behind_a_broken_credential_says_so(api, own):
    bing = own(BingWebmaster(f"{SHOP}/"))
    bing.api_key = "rotated"
    set_option("queue_limit_seconds", 100)

    api.submit(pages(1))
    drain()

    assert (statuses(), api.balance) == ({"FAILED": 1}, 1000)
    assert "credential" in reasons().pop()
    assert not open_alerts()


@pytest.mark.parametrize("service", [RapidService, SpeedyIndexService])
def test_a_url_that_a_paid_provider_may_have_goes_nowhere_else(api, offer, service):
    first, second = offer(service()), offer(RapidService())
    first.lose_next_reply()
    api.submit(pages(2))
    deliver_due()
    Provider.objects.filter(pk=first.provider.pk).update(is_active=False)

    drain()

    assert (first.taken, second.taken, statuses()) == (pages(2), [], {"SUCCESS": 2})


def test_a_backlog_goes_out_at_its_quota_in_order_and_none_expires(google, clock, account, api):
    ledger.adjust(account, 12_000_00, "For the backlog", None)
    urls = pages(12_000)
    batches = [api.submit(urls[n : n + 1000]).json()["data"] for n in range(0, 12_000, 1000)]
    # The stand-in's checks of each part would take most of a minute; other tests keep them.
    sent = []

    def send(self, handover):
        sent.extend(handover.urls)
        return Report(Outcome(Verdict.DONE))

    with patch.object(Google, "send", send):
        for day in range(1, 61):
            deliver_due()
            assert sent == urls[: 200 * day]
            reset = Google.quota_reset(timezone.now())
            if day == 1:
                shown = api.data(f"batches/{batches[-1]['batch_id']}", include="details")
                assert shown["not_before"] == reset.strftime("%Y-%m-%dT%H:%M:%SZ")
            clock.move_to(reset)
    assert statuses() == {"SUCCESS": 12_000}


def test_a_fault_after_days_of_waiting_for_quota_expires_nothing(google, clock, api):
    credentials.change(google.credential, daily_quota=1)
    api.submit(pages(4))
    for _ in range(3):
        deliver_due()
        clock.move_to(Google.quota_reset(timezone.now()))
    google.answer_next(Answer(500))

    drain()

    assert (google.taken, statuses()) == (pages(4), {"SUCCESS": 4})


@pytest.mark.parametrize(("quota", "ending"), [(0, "FAILED"), (1, "SUCCESS")])
def test_only_a_quota_that_lets_urls_through_keeps_them_waiting(clock, api, own, quota, ending):
    bing = own(BingWebmaster(f"{SHOP}/", quota=quota))
    api.submit(pages(12))

    for day in range(12):
        deliver_due()
        assert day > 7 or "FAILED" not in statuses()
        clock.move_to(Bing.quota_reset(timezone.now()))
        bing.used.clear()

    assert (statuses(), api.balance) == ({ending: 12}, 1000 - 12 * quota)


def test_a_quota_holds_across_workers(google, api):
    credentials.change(google.credential, daily_quota=130)
    api.submit(pages(400))

    race(*[deliver_as_own_worker] * 4)

    assert sorted(google.taken) == sorted(pages(130))
    assert statuses() == {"SUCCESS": 130, "PENDING": 270}


def test_a_second_credential_does_not_get_around_a_quota(clock, api, own, offer, account):
    mine = own(BingWebmaster(f"{SHOP}/", quota=2), also_notify=False)
    operators = offer(BingWebmaster(f"{SHOP}/"))

    api.submit(pages(5))
    deliver_due()

    assert (mine.taken, operators.taken) == (pages(2), [])


def test_accounts_that_share_a_google_project_share_its_quota(google, api):
    other = Api(AccountFactory())
    sites.add(other.account.pk, SHOP, marked_paths=["/"])
    credentials.change(google.credential, daily_quota=3)
    credentials.connect(other.account, "google", google.secret, daily_quota=3)

    api.submit(pages(2))
    other.submit(pages(2, first=2))
    deliver_due()

    assert len(google.taken) == 3


def test_waiting_urls_go_as_soon_as_there_is_a_new_way(google, api, offer):
    credentials.change(google.credential, daily_quota=1)
    api.submit(pages(3))
    deliver_due()

    paid = offer(RapidService())
    deliver_due()

    assert (google.taken, paid.taken) == (pages(1), pages(2, first=1))


def test_a_provider_can_keep_its_urls_until_its_quota_resets(clock, api, offer):
    first = offer(RapidService(), daily_quota=2, waits_for_quota=True)
    second = offer(SpeedyIndexService())

    api.submit(pages(5))
    drain()

    assert (first.taken, second.taken) == (pages(5), [])


def test_a_rate_holds_across_workers_and_counts_polls(clock, api, offer):
    yandex = offer(YandexWebmaster(f"{SHOP}/"), calls_per_minute=4)
    api.submit(pages(6))
    yandex.calls.clear()

    race(*[deliver_as_own_worker] * 3)
    clock.shift(timedelta(seconds=45))
    deliver_due()
    assert len(yandex.calls) == 4

    clock.shift(timedelta(seconds=20))
    deliver_due()
    assert len(yandex.calls) == 8
    assert statuses() == {"SUCCESS": 4, "PENDING": 2}


def test_one_submission_reaches_every_engine(clock, api, own, indexnow, website, account):
    origin = website.origin()
    sites.add(account.pk, origin, marked_paths=["/jobs/"])
    google = own(GoogleApis(f"{origin}/"))
    bing, yandex = own(BingWebmaster(f"{origin}/")), own(YandexWebmaster(f"{origin}/"))
    jobs, others = website.urls(2, folder="/jobs/"), website.urls(2)

    api.submit(jobs + others)
    drain()

    assert google.taken == jobs
    for engine in (bing, yandex, indexnow):
        assert sorted(engine.taken) == sorted(jobs + others)
    assert (statuses(), api.balance) == ({"SUCCESS": 4}, 996)


@pytest.mark.parametrize("status", [400, 403, 500])
def test_only_the_primary_decides_the_status(api, offer, website, status):
    engine, paid = offer(IndexNowEngine(status)), offer(RapidService())

    api.submit(website.urls(2))
    drain()

    assert (paid.taken, statuses()) == (website.urls(2), {"SUCCESS": 2})
    assert 1 <= submissions_to(engine) <= 5
    assert not Notice.objects.exists()


def test_a_url_that_is_refunded_is_announced_to_nobody(api, offer, indexnow, website):
    offer(RapidService()).answer_next(Answer(400, {"message": "No"}))

    api.submit(website.urls(1))
    drain()

    assert (statuses(), indexnow.calls) == ({"FAILED": 1}, [])


def test_a_missing_key_file_leaves_urls_waiting_for_the_quota(clock, api, own, indexnow, website):
    website.pages.clear()
    bing = own(BingWebmaster(f"{website.origin()}/", quota=2))

    api.submit(website.urls(5))
    work()

    assert (len(bing.taken), statuses()) == (2, {"SUCCESS": 2, "PENDING": 3})


def test_removing_a_credential_reroutes_what_it_was_still_working_on(api, own, offer, website):
    yandex = own(YandexWebmaster(f"{website.origin()}/"))
    api.submit(website.urls(1))
    deliver_due()
    indexnow = offer(IndexNowEngine())

    credentials.disconnect(yandex.credential)
    drain()

    assert (indexnow.taken, statuses()) == (website.urls(1), {"SUCCESS": 1})


def test_a_removal_goes_only_to_providers_that_take_one(google, api, offer):
    paid = offer(RapidService(), position=-20)

    api.submit([*pages(1), "https://blog.example/gone"], action="delete")
    drain()

    assert (google.notices, paid.calls) == ([(pages(1)[0], "URL_DELETED")], [])
    assert (statuses(), api.balance) == ({"SUCCESS": 1, "FAILED": 1}, 999)
    assert "removal" in reasons().pop()


def test_a_provider_whose_package_is_gone_is_passed_over(api, offer):
    Provider.objects.create(kind="uninstalled", name="Gone", position=-1)
    paid = offer(RapidService())

    api.submit(pages(1))
    deliver_due()

    assert paid.taken == pages(1)


def test_a_fault_does_not_send_urls_to_the_end_of_a_backlog(google, api):
    credentials.change(google.credential, daily_quota=2)
    google.answer_next(Answer(500))
    api.submit(pages(6))

    drain()

    assert google.taken == pages(6)


@pytest.mark.parametrize("position", [-20, 20])
def test_urls_outlast_a_failing_provider_to_go_at_anothers_reset(
    clock, api, own, offer, website, position
):
    set_option("maximum_attempts", 4)
    offer(IndexNowEngine(500), position=position)
    bing = own(BingWebmaster(f"{website.origin()}/"))
    credentials.change(bing.credential, daily_quota=2)
    clock.move_to(Bing.quota_reset(timezone.now()) - timedelta(minutes=20))
    intake.submit(api.account.pk, Order(website.urls(4), engines=engines.parse(["bing"])))

    drain()

    assert (sorted(bing.taken), statuses()) == (website.urls(4), {"SUCCESS": 4})


def test_a_backlog_leaves_some_of_the_rate_to_other_accounts(clock, api, offer):
    paid = offer(RapidService(), calls_per_minute=10)
    for number in range(11):
        api.submit(pages(1, first=number))
        deliver_due()

    Api(AccountFactory()).submit(["https://blog.example/one"])
    deliver_due()

    assert paid.taken == [*pages(9), "https://blog.example/one"]


def test_one_accounts_polls_do_not_keep_anothers_url_waiting(clock, api, offer):
    yandex = offer(YandexWebmaster(f"{SHOP}/"))
    api.submit(pages(5))
    deliver_due()
    clock.shift(timedelta(minutes=1))
    Api(AccountFactory()).submit([f"{SHOP}/another"])

    for _ in range(2):
        deliver(claim())

    assert yandex.taken[-1] == f"{SHOP}/another"


def test_a_mark_ends_where_its_path_ends(api, own, account):
    google = own(GoogleApis(f"{SHOP}/"))
    site = sites.add(account.pk, SHOP, marked_paths=["/jobs", "/live*", "/post-", "/?type=job"])
    marked = ["jobs", "jobs/baker", "jobs?id=1", "livestream", "post-1", "?type=job&id=1"]
    others = ["jobseekers", "jobs-blog/a", "poster", "?type=jobless"]

    api.submit([f"{SHOP}/{path}" for path in marked + others])
    deliver_due()

    assert set(google.taken) == {f"{SHOP}/{path}" for path in marked}
    shown = api.data(f"sites/{site.pk}")["engines"][0]["paths"]
    assert shown == ["/?type=job", "/jobs", "/live*", "/post-"]


def test_a_provider_that_has_not_listed_its_sites_holds_only_what_it_could_take(api, start):
    google = start(GoogleApis(f"{SHOP}/"))
    config = google.config | {"service_account": "{}"}
    add_provider("google", config, marked_pages=f"{SHOP}/jobs/")

    api.submit([f"{SHOP}/jobs/baker", f"{SHOP}/about"])
    deliver_due()

    assert statuses() == {"PENDING": 1, "FAILED": 1}


@pytest.mark.parametrize("fault", ["not an owner", "API off"])
@pytest.mark.parametrize("is_own", [True, False])
def test_only_a_credentials_owner_is_told_what_is_wrong_with_it(
    api, own, offer, account, fault, is_own
):
    set_option("queue_limit_seconds", 30)
    sites.add(account.pk, SHOP, marked_paths=["/"])
    google = (own if is_own else offer)(GoogleApis(f"{SHOP}/"), marked_pages=f"{SHOP}/")
    if fault == "API off":
        google.disabled.add("indexing")
    else:
        google.sites.clear()

    api.submit(pages(1))
    drain()

    [reason] = reasons()
    assert ("API" in reason or "owner" in reason) == is_own


@pytest.mark.parametrize("looks", [0, 1, 2])
def test_a_freed_call_goes_to_the_account_that_has_waited_for_it(api, offer, looks):
    bing = offer(BingWebmaster(f"{SHOP}/"), max_in_flight=1)
    api.submit(pages(1))
    first = claim()
    Api(AccountFactory()).submit([f"{SHOP}/another"])
    assert claim() is None
    api.submit(pages(1, first=1))
    for _ in range(looks):
        assert claim() is None

    deliver(first)
    deliver_due()

    assert bing.taken == [pages(1)[0], f"{SHOP}/another", pages(2)[1]]


def test_a_flood_of_wake_ups_makes_only_two_looks():
    release = threading.Event()
    with (
        patch(
            "submissions.queue.dispatch.worker.claim", side_effect=lambda: release.wait(60) and None
        ) as look,
        ThreadPoolExecutor(10) as pool,
    ):
        runs = [pool.submit(deliver_due)]
        wait_until(lambda: look.called)
        runs += [pool.submit(deliver_due) for _ in range(9)]
        wait_until(lambda: sum(run.done() for run in runs) == 8, 10)
        release.set()

    assert look.call_count == 2
