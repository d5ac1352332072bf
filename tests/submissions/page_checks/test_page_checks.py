import threading
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from core.errors import Refusal
from core.jobs import leases
from core.options import set_option
from providers.adapter import Action
from sites.models import Page
from submissions import ending
from submissions.models import Batch, Parcel, Status, Submission
from submissions.ordering.orders import Order
from submissions.page_checks import holding, job
from tests.support.concurrency import race
from tests.support.sitemaps.site import in_turn
from tests.support.stand_in import Answer
from watches import rounds

HTML = {"Content-Type": "text/html"}
PDF = {"Content-Type": "application/pdf"}


def page(head="", **headers):
    return Answer(200, f"<html><head>{head}</head><body>Hello", {**HTML, **headers})


def submit(api, urls, **parameters):
    response = api.submit(urls, check_pages=True, **parameters)
    assert response.status_code == 201, response.content


def reasons():
    return list(Submission.objects.order_by("pk").values_list("reason", flat=True))


def in_queue():
    return sum(Parcel.objects.exclude(lane=None).values_list("size", flat=True))


def test_pages_not_worth_sending_are_refunded_with_their_reasons(api, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /ours\n\nUser-agent: Googlebot\nDisallow: /shut"
    cases = {
        "/good": (page(), ""),
        "/own": (page('<link rel="canonical" href="own#top">'), ""),
        "/doc.pdf": (Answer(200, b"%PDF", PDF), ""),
        "/other-bot": (page('<meta name="yandex" content="noindex">'), ""),
        "/missing": (Answer(404), "HTTP 404"),
        "/gone": (Answer(410), "HTTP 410"),
        "/moved": (
            Answer(301, headers={"Location": "/target"}),
            f"redirects to {site.at('/target')}",
        ),
        "/hidden": (page('<meta name="ROBOTS" content="NoIndex, follow">'), "noindex"),
        "/hidden.pdf": (Answer(200, b"%PDF", {**PDF, "X-Robots-Tag": "noindex"}), "noindex"),
        "/copy": (page('<link rel="canonical" href="/good">'), f"URL is {site.at('/good')}"),
        "/copy2": (page(Link='</good>; rel="canonical"'), f"URL is {site.at('/good')}"),
        "/shut": (page(), "robots.txt"),
        "/ours": (page(), ""),
        "/feed": (Answer(200, "<rss/>", {"Content-Type": "application/rss+xml"}), "no page"),
        "/soft": (page("<title>Page not found</title>"), "not found"),
    }
    for path, (answer, _) in cases.items():
        site[path] = answer
    submit(api, [site.at(path) for path in cases], engines=["google"])
    assert (api.balance, in_queue()) == (1000 - len(cases), 0)

    job.CHECKING.run_due()

    for (_, expected), reason in zip(cases.values(), reasons(), strict=True):
        assert expected in reason if expected else reason == ""
    assert (api.balance, in_queue(), holding.due().count()) == (995, 5, 0)
    assert not {"/ours", "/target"} & {call.path for call in site.calls}
    causes = Page.objects.filter(url__in=[site.at("/ours"), site.at("/hidden")]).order_by("url")
    assert [page.cause for page in causes] == ["noindex", "unchecked"]


@pytest.mark.parametrize(
    ("engine", "tag", "held_back"),
    [
        ("google", '<meta name="bingbot" content="noindex">', False),
        ("bing", '<meta name="bingbot" content="noindex">', True),
        ("yandex", '<meta name="yandex" content="noindex">', True),
        ("google", '<meta name="robots" content="unavailable_after: 2020-01-01">', True),
    ],
)
def test_a_page_is_judged_for_the_engines_promised(api, site, engine, tag, held_back):
    site["/a"] = page(tag)
    submit(api, [site.at("/a")], engines=[engine])
    job.CHECKING.run_due()
    assert (in_queue(), api.balance) == ((0, 1000) if held_back else (1, 999))


def test_a_site_that_lets_in_only_the_engines_is_sent_unchecked(api, site):
    site["/robots.txt"] = (
        "User-agent: *\nDisallow: /\n\nUser-agent: Googlebot\nUser-agent: Bingbot\nAllow: /"
    )
    submit(api, [site.at("/a")])
    job.CHECKING.run_due()
    assert (in_queue(), Page.objects.get().cause, site.requests_for("/a")) == (1, "unchecked", [])


def test_a_page_that_does_not_load_is_tried_again_and_then_refunded(api, site):
    set_option("retry_seconds", 0)
    site["/flaky"] = in_turn(Answer(502), page())
    site["/down"] = Answer(500)
    submit(api, [site.at("/flaky"), site.at("/down"), f"{site.url}/private"])
    job.CHECKING.run_due()
    flaky, down, private = reasons()
    assert (flaky, "HTTP 500" in down, "not a public address" in private) == ("", True, True)
    assert [len(site.requests_for(path)) for path in ("/down", "/private")] == [3, 0]
    assert api.balance == 999


def test_a_failing_robots_txt_is_asked_once_a_try_not_once_a_page(api, site):
    set_option("retry_seconds", 0)
    site["/robots.txt"] = Answer(500)
    submit(api, [site.at(f"/{number}") for number in range(50)])
    job.CHECKING.run_due()
    assert (len(site.calls), api.balance) == (3, 1000)


def test_a_site_that_asks_us_to_wait_holds_up_no_other_and_ends_refunded(api, site):
    site["/busy"] = Answer(429, headers={"Retry-After": "3000"})
    site["/good"] = page()
    submit(api, [site.at("/busy"), site.at("/good", "other.example.com")])
    job.CHECKING.run_due()
    assert (in_queue(), len(site.requests_for("/busy"))) == (1, 1)
    with time_machine.travel(timezone.now() + timedelta(days=1, minutes=1)):
        holding.expire()
    assert (reasons()[0], api.balance) == (holding.UNCHECKED, 999)


def test_rows_beyond_one_slice_all_get_checked_once(api, site, monkeypatch):
    monkeypatch.setattr(job, "ROWS_PER_SLICE", 4)
    monkeypatch.setattr(job, "SITES_AT_ONCE", 2)
    for batch in range(2):
        submit(api, [site.at(f"/{batch}/{n}", f"s{n % 3}.example.com") for n in range(9)])
    job.CHECKING.run_due()
    assert (api.balance, len(site.calls) - len(site.requests_for("/robots.txt"))) == (1000, 18)


def test_a_batch_cancelled_during_its_check_is_refunded_once(api, site):
    asked, cancelled = threading.Event(), threading.Event()
    site["/slow"] = lambda call: asked.set() or (cancelled.wait(60) and Answer(404))
    submit(api, [site.at("/slow")])

    def cancel():
        assert asked.wait(60)
        ending.cancel(Batch.objects.get())
        cancelled.set()

    race(job.CHECKING.run_due, cancel)
    assert (Submission.objects.get().status, api.balance) == (Status.CANCELLED, 1000)


def test_a_dead_workers_rows_are_taken_over(api, site):
    site["/a"] = page()
    submit(api, [site.at("/a")])
    dead = job.CHECKING.claim()
    job.CHECKING.run_due()
    assert site.calls == []
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        job.CHECKING.run_due()
    assert in_queue() == 1
    with pytest.raises(leases.LeaseLost):
        dead.renew()


def test_a_watch_can_ask_for_the_check(api, site):
    site.lists("/s.xml", "/good", "/missing")
    site["/good"] = page()
    settings = {"url": site.at("/s.xml"), "submit_existing": True, "check_pages": True}
    watch = api.post("watches", settings).json()["data"]
    rounds.WATCHING.run_due()
    job.CHECKING.run_due()
    assert (in_queue(), api.data(f"watches/{watch['id']}")["spent"]) == (1, 1)


def test_pages_to_be_removed_cannot_be_checked():
    with pytest.raises(Refusal):
        Order(["https://example.com/a"], action=Action.DELETE, check_pages=True)
