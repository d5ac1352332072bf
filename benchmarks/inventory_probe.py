"""Runs inside an installation, for `bench_inventory`: it writes pages and times the lists."""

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
from sites import history, index_status, inventory, lists, recording
from sites.index_status import Shown
from sites.looks import Look, Outcome
from sites.models import Page, PageEvent, Source
from sites.verdicts import HOLDING

TABLES = ("sites_page", "sites_pagegroup", "sites_pageevent", "providers_indexday")
LISTS: dict[str, dict[str, object]] = {
    "All": {},
    "Not indexed": {"status": "not_indexed"},
    "In a sitemap, not indexable": {"in_sitemap": True, "cause__in": HOLDING},
    "Indexable, in no sitemap": {"in_sitemap": False, "cause": ""},
    "Linked from nowhere": {"orphan": True},
}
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
        page.in_sitemap, page.inlinks = chance.random() < 0.9, chance.randrange(20)
        page.status = chance.choice(["indexed", "indexed", "not_indexed", "unknown"])

    for start in range(0, count, AT_ONCE):
        urls = [address(host, n) for n in range(start, min(start + AT_ONCE, count))]
        inventory.edit(account_id, urls, change, met=Source.SUBMISSION)


def list_milliseconds(account_id: int, hosts: list[str]) -> dict[str, list[float]]:
    """A list is its count and its newest 50. The sites take turns, so load affects both alike."""

    def read(filters: dict[str, object], host: str) -> None:
        groups = lists.groups_on(account_id, host).filter(**filters)
        lists.count(groups)
        lists.pages(groups)(None, None, 50)

    def timeline(host: str) -> None:
        [page] = inventory.read(account_id, [address(host, 5)]).values()
        list(history.timeline(page))

    works = {name: partial(read, filters) for name, filters in LISTS.items()}
    medians = {}
    for name, work in (works | {"A page and its timeline": timeline}).items():
        times: dict[str, list[float]] = {host: [] for host in hosts}
        for host in hosts * 41:
            began = time.perf_counter()
            work(host)
            times[host].append(time.perf_counter() - began)
        medians[name] = [round(statistics.median(its) * 1000, 2) for its in times.values()]
    return medians


def main(small: int, large: int) -> None:
    account_id = Account.objects.get(name="shop").pk
    figures = a_year(account_id, small)
    fill(account_id, "small.example", small)
    fill(account_id, "large.example", large)
    if sql.POSTGRES:
        sql.execute("VACUUM ANALYZE sites_page")
    times = list_milliseconds(account_id, ["small.example", "large.example"])
    print(json.dumps({"figures": figures, "lists": times}))
