"""What a watch has seen in its sitemaps. It only learns more, so no failure makes it forget."""

import time
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from accounts.free_allowance import storage
from core.db import sql
from core.db.fields import from_seconds, to_seconds
from core.errors import Refusal
from core.jobs.leases import Lease
from core.urls import InvalidUrl, host_of, normalize
from fetching.sitemaps.parser import Entry
from sites import inventory, recording
from sites.models import Page, Site, Source
from watches import footprint
from watches.finding import dates, schedule
from watches.models import Round, Stage, Waiting, Watch, WatchedUrl
from watches.queue import entries, news

MAX_KNOWN = 2_000_000
# Each dated URL gets a look, to have something to compare with when its date moves. So many get
# it at once, and the rest when fetches are to spare.
FIRST_LOOKS = 10_000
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


def sightings(listed: Iterable[Entry], flaws: Flaws) -> dict[int, Sighting]:
    """By the URL's hash. An entry without a date is taken to be current until now."""
    now = int(time.time())
    undated, horizon = (0, now), now + FUTURE_SECONDS
    found: dict[int, Sighting] = {}
    for address, lastmod, _ in listed:
        try:
            url = normalize(address)
        except InvalidUrl as error:
            flaws.add(f"cannot be submitted. {error}", address)
            continue
        span = dates.span(lastmod) if lastmod else undated
        if span is None or span[0] > horizon:
            flaws.add("cannot show a change. Write a past date, as 2026-03-01.", lastmod)
            span = undated
        url_hash = entries.url_hash(url)
        if url_hash not in found or found[url_hash][1] < span:
            found[url_hash] = url, span
    return found


def lastmod(span: tuple[int, int]) -> datetime | None:
    return from_seconds(max(span[0], 0) or None)


class Memory:
    def __init__(self, lease: Lease[Watch], round: Round, room: storage.Room) -> None:
        self.lease, self.watch, self.round, self.room = lease, lease.job, round, room
        self.rules = news.Rules(self.watch)
        self.plans_spare_looks = False

    def take(
        self, found: dict[int, Sighting], stayed: Container[str], *, baseline: bool, in_feed: bool
    ) -> bool:
        """`stayed` are those that this file listed before. Say whether all were taken."""
        new, moved, arrived = self._sort(found, stayed)
        if not (new or moved or arrived):
            return True
        if self.watch.known + len(new) > MAX_KNOWN:
            raise Refusal(f"A watch remembers at most {MAX_KNOWN:,} URLs. Watch a smaller sitemap.")
        # Most of a large baseline needs no thought, only a row.
        later = new[max(0, FIRST_LOOKS - self.watch.known) :] if baseline else []
        plain = {url_hash: found[url_hash] for url_hash in later if found[url_hash][1][0]}
        self.plans_spare_looks = bool(
            (plain or (arrived and self.watch.known >= FIRST_LOOKS))
            and self.watch.fetch_budget
            and storage.has_plenty(self.watch.account_id)
        )
        spans = dict(found[url_hash] for url_hash in (*new, *moved, *arrived))
        urls = [
            found[url_hash][0] for url_hash in (*new, *moved, *arrived) if url_hash not in plain
        ]
        kept = [*urls, *(url for url, _ in plain.values() if self.plans_spare_looks)]
        self.room.take(len(new) * footprint.URL_BYTES + sum(map(len, kept)))
        pages = inventory.read(self.watch.account_id, urls)
        with self.lease.transaction():
            with entries.editing(self.watch, urls) as rows:
                for url in urls:
                    is_new = url not in rows
                    self._note(rows.of(url), spans[url], pages.get(url), is_new, baseline)
            self._store_plain(plain)
            self.rules.counts["baseline" if baseline else "new"] += len(new)
            self.rules.report_to(self.round)
            self._tell_inventory(spans, in_feed)
        return True

    def _sort(
        self, found: dict[int, Sighting], stayed: Container[str]
    ) -> tuple[list[int], list[int], list[int]]:
        """The hashes that are new, those whose date has moved, and others that need a thought."""
        probes, values = sql.table(url_hash=("bigint", list(found)))
        # One probe a URL, whatever the planner believes of a table that has just grown. Such a
        # probe gives one number, so its lowest bit says whether the URL is dated.
        stored = sql.fetch_all(
            "SELECT (SELECT current_until * 2 + CASE WHEN dated THEN 1 ELSE 0 END"
            "  FROM imports_watchedurl WHERE watch_id = %s AND url_hash = t.url_hash)"
            f" FROM {probes} AS t ORDER BY position",
            [self.watch.pk, *values],
        )
        new, moved, arrived = [], [], []
        for (state,), (url_hash, (url, (earliest, _))) in zip(stored, found.items(), strict=True):
            if state is None:
                new.append(url_hash)
            elif earliest > max(0, state >> 1):
                moved.append(url_hash)
            elif url not in stayed or (state & 1 and not earliest):
                arrived.append(url_hash)
        return new, moved, arrived

    def _note(
        self,
        entry: WatchedUrl,
        span: tuple[int, int],
        page: Page | None,
        is_new: bool,
        baseline: bool,
    ) -> None:
        earliest, latest = span
        has_moved = not is_new and earliest > max(0, entry.current_until)
        if is_new or has_moved:
            entry.current_until = latest
        entry.dated = bool(earliest) and (is_new or has_moved or entry.dated)
        if entry.waiting and entry.stage == Stage.WITHDRAWN:
            entries.put(entry, Stage.FOUND)
        if is_new and not baseline:
            self.rules.queue(entry, Waiting.NEW, page)
            entry.look_at = None if entry.dated else timezone.now() + schedule.UNDATED
        elif has_moved and not baseline:
            self._note_moved_date(entry, page)
        elif entry.look_at is None:
            is_wanted = not entry.dated or self.watch.known < FIRST_LOOKS
            if is_wanted and (is_new or not news.can_compare(page)):
                entry.look_at = schedule.FIRST
            elif not entry.dated:
                entry.look_at = timezone.now()
            elif self.plans_spare_looks and not news.can_compare(page):
                entry.look_at = schedule.SPARE

    def _note_moved_date(self, entry: WatchedUrl, page: Page | None) -> None:
        if not self.watch.submit_changed:
            return
        self.rules.counts["moved"] += 1
        entry.look_at = schedule.sooner(entry.look_at)
        if entry.waiting:
            self.rules.counts["skipped"] += entry.stage == Stage.SENT
        elif not (news.can_compare(page) and self.watch.fetch_budget):
            self.rules.queue(entry, Waiting.DATED, page)
            self.rules.counts["changed"] += 1

    def _store_plain(self, plain: dict[int, Sighting]) -> None:
        if not plain:
            return
        look_at = to_seconds(schedule.SPARE) if self.plans_spare_looks else None
        urls = [url if look_at else "" for url, _ in plain.values()]
        rows, values = sql.table(
            url=("text", urls),
            url_hash=("bigint", list(plain)),
            current_until=("bigint", [latest for _, (_, latest) in plain.values()]),
        )
        sql.write(
            "INSERT INTO imports_watchedurl (watch_id, look_at, url, url_hash, current_until)"
            f" SELECT %s, CAST(%s AS bigint), url, url_hash, current_until FROM {rows} AS t",
            [self.watch.pk, look_at, *values],
        )
        entries.count(self.watch, known=len(plain), held_bytes=sum(map(len, urls)))

    def _tell_inventory(self, spans: dict[str, tuple[int, int]], in_feed: bool) -> None:
        """Of the pages of the account's sites. Others join it when they are looked at."""
        account_id = self.watch.account_id
        sites = Site.objects.filter(account_id=account_id, host__in=set(map(host_of, spans)))
        own = set(sites.values_list("host", flat=True))
        urls = [url for url in spans if host_of(url) in own] if own else []
        if in_feed:
            recording.met(account_id, urls, Source.LINK)
        else:
            recording.listed(account_id, {url: lastmod(spans[url]) for url in urls})
