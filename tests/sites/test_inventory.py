"""Pages as life treats them: looked at over real HTTP, sent, edited, broken and mended."""

from datetime import timedelta

import pytest
from django.utils import timezone

from core import audit
from core.db.paging import chunks
from fetching import loop
from fetching.fetcher import Fetcher
from fetching.pages import PageLoader
from providers.adapter import Finding
from sites import history, index_status, inventory, lists, looking, recording
from sites.index_status import Shown
from sites.looks import Look, Outcome
from sites.models import Happening, IndexDay, IndexedHost, Page, PageEvent, Source
from sites.purge import purge
from sites.verdicts import HOLDING, judge
from tests.support.concurrency import race
from tests.support.stand_in import Answer

DAY = timedelta(days=1, seconds=1)
SHOP = "https://shop.example"


def html(text="Hats for all weathers.", head="", **headers):
    body = f"<!doctype html><title>Shop</title>{head}<main><p>{text}</p></main>"
    return Answer(200, body, {"Content-Type": "text/html", **headers})


def file(media_type, **headers):
    return Answer(200, b"data", {"Content-Type": media_type, **headers})


def meta(name, content="noindex"):
    return html(head=f'<meta name="{name}" content="{content}">')


@pytest.fixture
def look(account, site):
    """Looks at paths, and returns the first one's page as it is then stored."""

    async def fetch(urls, known):
        async with Fetcher() as fetcher, PageLoader(fetcher, account.pk) as loader:
            validators = [known[url].validator if url in known else "" for url in urls]
            pairs = zip(urls, validators, strict=True)
            return [(await looking.look_at(loader, *pair)).look for pair in pairs]

    def run(*paths):
        urls = list(map(site.at, paths))
        looks = loop.run(fetch(urls, inventory.read(account.pk, urls)))
        recording.looked(account.pk, looks, Source.LINK)
        return inventory.read(account.pk, urls)[urls[0]]

    return run


def story(page):
    return [entry.kind for entry in history.timeline(Page.objects.get(pk=page.pk))][::-1]


def test_each_kind_of_page_gets_its_cause(site, look):
    site["/robots.txt"] = "User-agent: *\nDisallow: /ours\n\nUser-agent: Googlebot\nDisallow: /shut"
    cases = {
        "/good": (html(), ""),
        "/own": (html("Own", '<link rel="canonical" href="own?utm_source=a#top">'), ""),
        "/manual.pdf": (file("application/pdf"), ""),
        "/for-bing": (meta("bingbot"), ""),
        "/missing": (Answer(404), "broken"),
        "/soft": (html("</p><h1>Page not found</h1><p>"), "broken"),
        "/moved": (Answer(301, headers={"Location": "/good"}), "redirected"),
        "/refresh": (html(head='<meta http-equiv="refresh" content="0;url=/good">'), "redirected"),
        "/copy": (html(head='<link rel="canonical" href="/good">'), "canonical_elsewhere"),
        "/copy.pdf": (file("application/pdf", Link='</a>; rel="canonical"'), "canonical_elsewhere"),
        "/hidden": (meta("robots"), "noindex"),
        "/over": (meta("robots", "unavailable_after: 2020-01-01"), "noindex"),
        "/shut": (html(), "blocked"),
        "/feed/": (file("application/rss+xml"), "not_a_page"),
        "/app.js": (file("text/javascript"), "not_a_page"),
        "/logo": (file("image/png"), "not_a_page"),
        "/blank": (html(""), "empty"),
        "/ours": (html(), "unchecked"),
        "/guarded": (Answer(403, "", {"cf-mitigated": "challenge"}), "unchecked"),
    }
    for path, (answer, _) in cases.items():
        site[path] = answer

    look(*cases)

    causes = dict(Page.objects.values_list("url", "cause"))
    assert {path: causes[site.at(path)] for path in cases} == {p: c for p, (_, c) in cases.items()}
    assert site.requests_for("/ours") == []


def test_a_page_is_held_back_only_if_none_of_its_engines_could_index_it(site, look):
    site["/a"] = meta("yandex")
    seen = look("/a").look

    causes = [judge(seen, names).cause for names in (["yandex"], ["google"], ["yandex", "bing"])]

    assert causes == ["noindex", "", ""]


def test_a_round_in_which_nothing_changed_downloads_nothing_and_adds_no_history(clock, site, look):
    site["/a"] = lambda call: (
        Answer(304) if call.headers.get("If-None-Match") == '"1"' else html(ETag='"1"')
    )
    site["/b"] = lambda _: html(f"Caps. Built {timezone.now():%Y-%m-%d}.")
    first = look("/a", "/b")
    events = PageEvent.objects.count()

    clock.shift(DAY)
    again = look("/a", "/b")

    assert site.requests_for("/a")[1].headers["If-None-Match"] == '"1"'
    assert (again.cause, again.fingerprint) == ("", first.fingerprint)
    assert (again.fetched_at > first.fetched_at, PageEvent.objects.count()) == (True, events)


def test_an_edit_is_a_change_until_it_is_undone_or_sent(clock, account, site, look):
    def after(text):
        clock.shift(DAY)
        site["/a"] = html(text)
        return look("/a")

    assert [bool(after(t).changed_at) for t in ("Hats", "Caps", "Hats", "Caps")] == [0, 1, 0, 1]
    recording.sent(account.pk, [site.at("/a")], 1, "Google")

    page = after("Caps")
    assert (page.changed_at, page.sends, page.sent_to) == (None, 1, 1)
    assert story(page) == ["indexable", "edited", "edited", "edited", "sent"]


def test_an_edit_that_its_owner_sent_before_we_saw_it_is_no_change(clock, account, site, look):
    site["/a"] = html("Hats")
    look("/a")
    clock.shift(DAY)
    site["/a"] = html("Caps")
    recording.sent(account.pk, [site.at("/a")], 1, "Google")

    assert look("/a").changed_at is None


def test_lifting_a_noindex_is_a_change_and_the_end_of_an_outage_is_not(clock, site, look):
    site["/a"] = site["/b"] = html()
    look("/a", "/b")
    for a, b in [(html(), meta("robots")), (Answer(500), Answer(500)), (html(), html())]:
        clock.shift(DAY)
        site["/a"], site["/b"] = a, b
        look("/a", "/b")

    a, b = Page.objects.order_by("pk")
    assert (a.changed_at, b.changed_at) == (None, b.fetched_at)
    assert story(a) == ["indexable", "spoiled", "fixed"]
    assert story(b) == ["indexable", "spoiled", "unindexable", "fixed"]


def test_a_page_is_gone_after_a_day_of_404_while_the_site_answers(clock, site, look):
    site["/"] = html()
    assert [look("/a", "/").gone, look("/a", "/").gone] == [False, False]
    clock.shift(DAY)
    site["/"] = Answer(404)
    assert not look("/a", "/").gone
    site["/"] = html()
    assert look("/a", "/").gone

    site["/a"] = html("Back")
    page = look("/a")
    assert (page.gone, bool(page.changed_at)) == (False, True)


def test_pages_with_the_same_content_are_duplicates_until_one_changes(site, look):
    site["/a"], site["/b"], site["/c"] = html(), html(), html("Other")
    look("/a", "/b", "/c")

    def causes():
        recording.duplicates(IndexedHost.objects.get())
        return list(Page.objects.order_by("pk").values_list("cause", flat=True))

    assert causes() == ["", "duplicate", ""]
    site["/a"] = html("New")
    look("/a")
    assert causes() == ["", "", ""]


def test_the_later_evidence_wins_and_gains_and_losses_are_counted(clock, account):
    url, today = f"{SHOP}/a", timezone.now().date()

    def shown(day):
        index_status.store_search(account.pk, {url: Shown(day, 7)})
        return Page.objects.values_list("status", "evidence").get()

    assert shown(today - timedelta(days=15)) == ("unknown", "")
    assert shown(today - timedelta(days=3)) == ("indexed", "search")
    index_status.store_inspections(account.pk, {url: Finding(False, "Crawled")})
    assert shown(today - timedelta(days=1)) == ("not_indexed", "inspection")
    clock.shift(3 * DAY)
    assert shown(today + timedelta(days=1)) == ("indexed", "search")

    assert story(Page.objects.get()) == ["indexed", "lost", "gained"]
    assert list(IndexDay.objects.order_by("day").values_list("gained", "lost")) == [(0, 1), (1, 0)]
    period = (timezone.now() - 9 * DAY, timezone.now() + DAY)
    [lost] = history.between(IndexedHost.objects.get().pk, [Happening.LOST], *period)
    assert (lost.page_id, lost.detail) == (Page.objects.get().pk, "Crawled")


def test_lists_and_counts_follow_writers_that_race(account, monkeypatch):
    monkeypatch.setattr(inventory, "AT_ONCE", 7)
    monkeypatch.setattr(lists, "GROUPS_AT_ONCE", 2)
    urls = [f"{SHOP}/{n}" for n in range(30)]
    broken = [Look(url, Outcome.FAILED, 404) for url in urls[::3]]

    race(
        lambda: recording.listed(account.pk, dict.fromkeys(urls[:20])),
        lambda: recording.looked(account.pk, broken, Source.LINK),
        lambda: index_status.store_report(account.pk, dict.fromkeys(urls[::2], Finding(True))),
        lambda: recording.sent(account.pk, urls, 1, "Google"),
    )
    recording.inlinks(account.pk, {urls[1]: 0, urls[2]: 4})
    recording.unlisted(account.pk, urls[:1])

    groups = lists.groups_on(account.pk, "shop.example")

    def listed(**filters):
        fetch = lists.pages(groups.filter(**filters))
        return sorted(page.url for chunk in chunks(fetch, 4) for page in chunk)

    assert listed() == sorted(urls)
    assert listed(in_sitemap=True, cause__in=HOLDING) == sorted(urls[3:20:3])
    assert listed(orphan=True) == urls[1:2]
    assert lists.count_by(groups, "cause") == {"broken": 10, "unchecked": 20}
    host = IndexedHost.objects.get()
    assert (host.total, host.indexable, host.indexable_indexed) == (30, 20, 10)
    assert list(audit.breaches()) == []


def test_history_and_silent_pages_go_after_13_months(clock, account):
    recording.sent(account.pk, [f"{SHOP}/silent", f"{SHOP}/listed"], 1, "Google")
    clock.shift(timedelta(days=390))
    recording.listed(account.pk, {f"{SHOP}/listed": None})
    assert purge() == 0

    clock.shift(timedelta(days=10))
    purge()

    assert (story(Page.objects.get()), IndexedHost.objects.get().total) == (["listed"], 1)
