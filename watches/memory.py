"""What a watch has seen. It only ever learns more, so a failed fetch cannot make it forget.

Call the functions that write in a transaction of the watch's lease.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.db.models import F
from django.utils import timezone
from xxhash import xxh3_64_intdigest

from accounts.free_allowance import storage
from core.db import sql
from core.errors import Refusal
from core.urls import InvalidUrl, normalize
from fetching.sitemaps.download import Version
from fetching.sitemaps.parser import Entry
from fetching.sitemaps.reader import Document, SitemapValidator
from watches import dates, footprint
from watches.models import Round, Waiting, Watch, WatchedSitemap

MAX_KNOWN = 2_000_000
# Covers every time zone. A date beyond it is a slip, and would hide each real change until then.
FUTURE_SECONDS = 86400


# A URL, and the first and last second that its date can mean.
Sighting = tuple[str, tuple[int, int]]


@dataclass
class Flaws:
    """Entries of one sitemap that could not be used as they are."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, consequence: str, example: str) -> None:
        self.counts[consequence] += 1
        self.examples.setdefault(consequence, example[:200])

    def warnings(self, url: str) -> list[str]:
        return [
            f"In {url}, {count:,} like {self.examples[consequence]!r} {consequence}"
            for consequence, count in self.counts.items()
        ]


def sightings(entries: Iterable[Entry], flaws: Flaws) -> dict[int, Sighting]:
    """By the URL's hash. An entry without a date is taken to be current until now."""
    now = int(time.time())
    undated, horizon = (0, now), now + FUTURE_SECONDS
    found: dict[int, Sighting] = {}
    for address, lastmod, _ in entries:
        try:
            url = normalize(address)
        except InvalidUrl as error:
            flaws.add(f"cannot be submitted. {error}", address)
            continue
        span = dates.span(lastmod) if lastmod else undated
        if span is None or span[0] > horizon:
            flaws.add("cannot show a change. Write a past date, as 2026-03-01.", lastmod)
            span = undated
        url_hash = xxh3_64_intdigest(url.encode()) >> 1
        if url_hash not in found or found[url_hash][1] < span:
            found[url_hash] = url, span
    return found


def news_in(watch: Watch, found: dict[int, Sighting]) -> tuple[list[int], dict[int, bool]]:
    """The hashes that are new; and those that changed, with whether each is waiting already."""
    probes, values = sql.table(url_hash=("bigint", list(found)))
    # One probe a URL, whatever the planner believes of a table that has just grown. Such a probe
    # gives one number, so its lowest bit says whether the URL is waiting.
    stored = sql.fetch_all(
        "SELECT url_hash, (SELECT current_until * 2 + CASE WHEN waiting IS NULL THEN 0 ELSE 1 END"
        "  FROM imports_watchedurl WHERE watch_id = %s AND url_hash = t.url_hash)"
        f" FROM {probes} AS t ORDER BY position",
        [watch.pk, *values],
    )
    new = [url_hash for url_hash, state in stored if state is None]
    changed = {
        url_hash: bool(state & 1)
        for (url_hash, state), (_, (earliest, _)) in zip(stored, found.values(), strict=True)
        if state is not None and earliest > max(0, state >> 1)
    }
    return new, changed


def remember(
    round: Round,
    found: dict[int, Sighting],
    new: list[int],
    changed: dict[int, bool],
    *,
    baseline: bool,
    room: storage.Room,
) -> None:
    watch = round.watch
    if watch.known + len(new) > MAX_KNOWN:
        raise Refusal(f"A watch remembers at most {MAX_KNOWN:,} URLs. Watch a smaller sitemap.")
    # What a baseline finds is the site as it was, so none of it is news.
    fresh = [] if baseline else new
    stale = [] if baseline or not watch.submit_changed else list(changed)
    newly_stale = [url_hash for url_hash in stale if not changed[url_hash]]
    held_bytes = sum(len(found[url_hash][0]) for url_hash in (*fresh, *newly_stale))
    room.take(len(new) * footprint.URL_BYTES + held_bytes)
    _store(watch, found, new, None if baseline else Waiting.NEW)
    _store(watch, found, list(changed), Waiting.CHANGED if stale else None)
    watch.known += len(new)
    Watch.objects.filter(pk=watch.pk).update(
        known=F("known") + len(new),
        held=F("held") + len(fresh) + len(newly_stale),
        held_bytes=F("held_bytes") + held_bytes,
    )
    Round.objects.filter(pk=round.pk).update(
        baseline=F("baseline") + len(new) - len(fresh),
        new=F("new") + len(fresh),
        changed=F("changed") + len(stale),
    )


def _store(
    watch: Watch, found: dict[int, Sighting], hashes: list[int], waiting: Waiting | None
) -> None:
    """A URL that is waiting already keeps its place."""
    if not hashes:
        return
    seen = [found[url_hash] for url_hash in hashes]
    rows, values = sql.table(
        url_hash=("bigint", hashes),
        current_until=("bigint", [latest for _, (_, latest) in seen]),
        url=("text", [url if waiting else "" for url, _ in seen]),
    )
    sql.execute(
        "INSERT INTO imports_watchedurl AS old"
        " (watch_id, waiting, waiting_since, url_hash, current_until, url)"
        f" SELECT %s, %s, %s, url_hash, current_until, url FROM {rows} AS t WHERE true"
        " ON CONFLICT (watch_id, url_hash) DO UPDATE SET current_until = excluded.current_until,"
        " waiting = coalesce(old.waiting, excluded.waiting),"
        " waiting_since = coalesce(old.waiting_since, excluded.waiting_since),"
        " url = CASE WHEN old.waiting IS NULL THEN excluded.url ELSE old.url END",
        [watch.pk, waiting and waiting.value, waiting and timezone.now(), *values],
    )


def recall(watch_id: int, url: str) -> SitemapValidator:
    stored = sitemap_at(watch_id, url)
    return SitemapValidator(Version(*stored.version), stored.children)


def sitemap_at(watch_id: int, url: str) -> WatchedSitemap:
    """Unsaved, if the watch has not met it before."""
    stored = WatchedSitemap.objects.filter(watch_id=watch_id, url=url)
    return next(iter(stored), None) or WatchedSitemap(watch_id=watch_id, url=url)


def forget_sitemaps(watch: Watch, listed: Collection[str]) -> None:
    """After a round that read everything: drop files that are gone. Their URLs stay known."""
    gone = [pk for pk, url in watch.sitemaps.values_list("pk", "url") if url not in listed]
    if gone:
        statement = f"DELETE FROM imports_watchedsitemap WHERE id {sql.IN_INTEGERS}"
        sql.execute(f"{statement} AND NOT owes_baseline", [sql.integers(gone)])


def differs(stored: WatchedSitemap, document: Document) -> bool:
    same = Version(*stored.version) == document.download.version
    return not (same and stored.children == document.children)


def keep(stored: WatchedSitemap, document: Document, *, baseline: bool, room: storage.Room) -> None:
    """Note a sitemap whose URLs are stored. Its part of a baseline passes to its children."""
    room.take(footprint.of_sitemaps(set(document.children).difference(stored.children)))
    sitemaps = WatchedSitemap.objects.filter(watch_id=stored.watch_id)
    # Some sites rename a sitemap as it grows, so one that appears may be one that failed before.
    dropped = set(stored.children).difference(document.children)
    owing = sitemaps.filter(owes_baseline=True).values_list("url", flat=True)
    if baseline or (dropped and not dropped.isdisjoint(owing)):
        WatchedSitemap.objects.bulk_create(
            [
                WatchedSitemap(watch_id=stored.watch_id, url=url, owes_baseline=True)
                for url in set(document.children).difference(stored.children, [stored.url])
            ],
            ignore_conflicts=True,
            batch_size=1000,
        )
    if not document.problem:
        stored.version, stored.children = list(document.download.version), document.children
        stored.pages = stored.pages if document.unchanged else document.pages
        stored.owes_baseline = False
        stored.save()
    elif baseline:
        stored.owes_baseline = True
        stored.save()
