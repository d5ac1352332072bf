"""Runs inside an installation, for `bench_inventory`: it writes pages and times what shows them."""

import json
import random
import statistics
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

import time_machine
from django.utils import timezone

from accounts.models import Account
from core.db import sql
from providers.adapter import Finding
from sites import index_status, inventory, recording
from sites.index_status import Shown
from sites.looks import Look, Outcome
from sites.models import Page, PageEvent, Site, Source
from tests.support.pages import signed_in
from tests.support.stores import wait_until
from watches import monitoring
from watches.telling import reports

TABLES = ("sites_page", "sites_pagegroup", "sites_pageevent", "providers_indexday")
PAGES = "/sites/{site}/pages"
ADDRESSES = {
    "Overview": "/overview",
    "Sites": "/sites",
    "Clients' sites": "/customers/sites",
    "The site's page": "/sites/{site}",
    "The same, for a year": "/sites/{site}?days=365",
    "All pages": PAGES,
    "All pages, from the middle": PAGES + "?before={page}",
    "Not indexed": PAGES + "?status=not_indexed",
    "By our cause": PAGES + "?cause=broken&indexed=false",
    "By Google's reason": PAGES + "?coverage=crawled&cause=none",
    "Indexed, but no longer indexable": PAGES + "?status=indexed&indexable=false",
    "In a sitemap, not indexable": PAGES + "?in_sitemap=true&indexable=false",
    "Indexable, in no sitemap": PAGES + "?in_sitemap=false&indexable=true",
    "Linked from nowhere": PAGES + "?orphan=true&indexable=true",
    "A list that is empty": PAGES + "?cause=blocked",
    "Pages gained": "/sites/{site}/changes?happened=gained",
    "Pages lost": "/sites/{site}/changes?happened=lost",
    "Finding a page": PAGES + "?url={url}",
    "A page's timeline": PAGES + "/{page}",
    "Reports and alerts": "/sites/{site}/reports",
    "A report": "/sites/{site}/reports/{report}",
    "Monitoring": "/sites/{site}/monitoring",
    "The autopilot": "/sites/{site}/autopilot",
    "What it holds back": "/sites/{site}/autopilot/held",
    "The site's settings": "/sites/{site}/edit",
    "Free allowance": "/usage/free-allowance",
    "API: all sites": "/api/v2/sites",
    "API: the site": "/api/v2/sites/{site}",
    "API: its pages": "/api/v2" + PAGES,
    "API: its pages, by cause": "/api/v2" + PAGES + "?cause=broken",
    "API: its history": "/api/v2/sites/{site}/index-history",
    "API: its alerts": "/api/v2/sites/{site}/alerts",
    "API: its reports": "/api/v2/sites/{site}/reports",
}
TURNS = 21
AT_ONCE = 10_000


def address(host: str, number: int) -> str:
    return f"https://{host}/products/wool-hat-with-brim-{number:07}"  # About 60 characters.


def look(url: str, version: int) -> Look:
    digest = hash((url, version)) % 2**63
    etag = f'"{digest % 2**32:08x}-5f3a"'
    return Look(url, Outcome.PAGE, 200, content=digest, fingerprint=digest - 1, validator=etag)


def cpu_microseconds(work: Callable[[], object], count: int) -> float:
    began = time.process_time()
    work()
    return round((time.process_time() - began) / count * 1e6, 1)


def a_year(account_id: int, count: int) -> dict[str, float]:
    """Each week 4% of the pages are edited and sent, and 1% drop out and come back."""
    urls, chance = [address("www.shop.example", n) for n in range(count)], random.Random(1)
    now, versions = timezone.now(), dict.fromkeys(urls, 0)
    looks = [look(url, 0) for url in urls]
    recording.listed(account_id, dict.fromkeys(urls, now))
    later = dict.fromkeys(urls, now + timedelta(days=7))
    timed = partial(cpu_microseconds, count=count)
    first = timed(lambda: recording.looked(account_id, looks, next_looks=later))
    sending = timed(lambda: recording.sent(account_id, urls, 1, "Google"))
    recording.inlinks(account_id, dict.fromkeys(urls, 3))
    index_status.store_search(account_id, dict.fromkeys(urls, Shown(now.date(), 10)))
    with time_machine.travel(now) as clock:
        clock.shift(timedelta(days=1))
        rows, unchanged = PageEvent.objects.count(), [Look(u, Outcome.UNCHANGED) for u in urls]
        again = timed(lambda: recording.looked(account_id, unchanged))
        rows = PageEvent.objects.count() - rows
        for _ in range(52):
            clock.shift(timedelta(days=7))
            edited, dropped = chance.sample(urls, count // 25), chance.sample(urls, count // 100)
            for start in range(0, len(edited), 20):
                versions.update((url, versions[url] + 1) for url in edited[start : start + 20])
                seen = [look(url, versions[url]) for url in edited[start : start + 20]]
                recording.looked(account_id, seen)
            recording.sent(account_id, edited, 1, "Google")
            for finding in (
                Finding(False, "Crawled - currently not indexed"),
                Finding(True, "Submitted and indexed"),
            ):
                for start in range(0, len(dropped), 20):
                    some = dict.fromkeys(dropped[start : start + 20], finding)
                    index_status.store_inspections(account_id, some)
    return {
        "Bytes a page, with indexes and history": round(stored_bytes() / count),
        "Entries of history a page": round(
            sum(PageEvent.objects.values_list("pages", flat=True)) / count, 1
        ),
        "History rows from a round of 304s": rows,
        "Python CPU to store a first look, µs a page": first,
        "The same for a 304": again,
        "The same for a delivery": sending,
    }


def stored_bytes() -> int:
    """Without dead rows, of which the vacuum keeps a share for reuse."""
    if sql.POSTGRES:
        # Even a full vacuum keeps the dead rows that another session, such as autovacuum's
        # analysis, may still see.
        others = "SELECT 1 FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        reading = f"{others} AND coalesce(backend_xmin, backend_xid) IS NOT NULL"
        wait_until(lambda: not sql.fetch_all(reading), 120, "other transactions to end")
        for table in TABLES:
            sql.execute(f"VACUUM FULL {table}")
        return sum(sql.fetch_one("SELECT pg_total_relation_size(%s)", [t])[0] for t in TABLES)
    among, names = sql.among(TABLES)
    owned = f"SELECT name FROM sqlite_schema WHERE tbl_name {among}"
    return int(sql.fetch_one(f"SELECT sum(pgsize) FROM dbstat WHERE name IN ({owned})", [names])[0])


def fill(account_id: int, host: str, count: int) -> None:
    chance, now = random.Random(2), timezone.now()
    outcomes = [Outcome.PAGE] * 17 + [Outcome.REDIRECT, Outcome.FAILED, Outcome.OTHER_FILE]

    def change(page: Page) -> None:
        page.fetched_at, page.outcome = now, chance.choice(outcomes).value
        page.look_at = now + timedelta(hours=chance.randrange(1, 24 * 7))
        page.in_sitemap, page.inlinks = chance.random() < 0.9, chance.randrange(20)
        page.status = chance.choice(["indexed", "indexed", "not_indexed", "unknown"])
        page.coverage = "crawled" if page.status == "not_indexed" else ""

    def turn_over(page: Page) -> None:
        was_indexed = page.status == "indexed"
        page.status, page.coverage = ("not_indexed", "crawled") if was_indexed else ("indexed", "")

    for start in range(0, count, AT_ONCE):
        urls = [address(host, n) for n in range(start, min(start + AT_ONCE, count))]
        inventory.edit(account_id, urls, change, met=Source.SUBMISSION)
        inventory.edit(account_id, urls[::20], turn_over, met=Source.SUBMISSION)


def visitor(name: str, key: str, count: int) -> Callable[[str], None]:
    """Gives the account a monitored site of so many pages. The result opens an address as it."""
    account, host = Account.objects.get(name=name), f"{name}.example.com"
    site = Site.objects.create(account=account, host=host, origin=f"https://{host}", monitor=True)
    watch = monitoring.of(site)  # With its autopilot on. No worker runs to fetch or send.
    watch.paused, watch.spending_cap = False, 100_00
    watch.save()
    fill(account.pk, host, count)
    reports.order([site.pk], reports.months()[0])
    reports.REPORTING.run_due()
    [page] = inventory.read(account.pk, [address(host, count // 2)]).values()
    names = {"site": site.pk, "page": page.pk, "url": page.url, "report": site.reports.get().pk}
    client = signed_in(account, headers={"Host": "127.0.0.1", "Authorization": f"Bearer {key}"})

    def visit(path: str) -> None:
        response = client.get(path.format_map(names), follow=True)
        assert response.status_code == 200, (path, response.status_code)
        assert bool(response.redirect_chain) == ("{url}" in path), path

    return visit


def milliseconds(path: str, visitors: list[Callable[[str], None]]) -> list[float]:
    """The sites take turns, so load affects both alike."""
    times: dict[object, list[float]] = {visit: [] for visit in visitors}
    for visit in visitors * TURNS:
        began = time.perf_counter()
        visit(path)
        times[visit].append(time.perf_counter() - began)
    return [round(statistics.median(its) * 1000, 2) for its in times.values()]


def main(sizes: dict[str, int], keys: dict[str, str]) -> None:
    """Both are by account name."""
    figures = a_year(Account.objects.get(name="shop").pk, min(sizes.values()))
    visitors = [visitor(name, keys[name], count) for name, count in sizes.items()]
    if sql.POSTGRES:
        sql.execute("VACUUM ANALYZE")
    times = {name: milliseconds(path, visitors) for name, path in ADDRESSES.items()}
    print(json.dumps({"figures": figures, "lists": times}))
