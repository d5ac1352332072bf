"""The part of a round that reads its sitemaps."""

from array import array
from collections.abc import Container
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, Protocol

from accounts.free_allowance import fetches, storage
from core.errors import Refusal
from core.jobs.leases import Lease
from core.urls import origin_of
from fetching.sitemaps import reader, unpaid
from fetching.sitemaps.parser import FeedEntry
from fetching.sitemaps.reader import Document, Walk
from imports.preview import Preview, storable
from imports.sources.sitemaps import nothing_found
from sites import page_rows, recording
from sites.models import Page
from watches.finding import memory, sitemap_files
from watches.finding.sitemap_files import Digests
from watches.models import Round, Stage, Waiting, Watch, WatchedSitemap, WatchedUrl
from watches.queue import entries, news

ENTRIES_AT_ONCE = 2000


class Taker(Protocol):
    def take(
        self,
        found: dict[int, memory.Sighting],
        stayed: Container[str],
        *,
        baseline: bool,
        in_feed: bool,
    ) -> bool: ...


class Reading:
    def __init__(self, lease: Lease[Watch], round: Round, taker: Taker, room: storage.Room) -> None:
        self.lease, self.watch, self.round = lease, lease.job, round
        self.taker, self.room = taker, room
        earlier = round.bookmark
        self.walk = Walk(**earlier["walk"]) if earlier else Walk.of(self.watch.url)
        self.listed: int = earlier.get("listed", 0)
        self.error: str = earlier.get("error", "")  # Of the whole.
        self.first_problem: str = earlier.get("first_problem", "")  # Of one sitemap.
        self.report = Preview.restored(earlier.get("report", {}))
        self.out_of_fetches = False

    def bookmark(self) -> dict[str, Any]:
        return {
            "walk": self.walk.stored(),
            "listed": self.listed,
            "error": storable(self.error, 3000),
            "first_problem": storable(self.first_problem, 3000),
            "report": self.report.stored(),
        }

    def run(self) -> None:
        """Until all is read, or the slice is over."""
        if not self.walk.waiting:
            return
        recall = partial(sitemap_files.recall, self.watch.pk)
        try:
            with closing(unpaid.read(self.watch.account_id, self.walk, recall)) as documents:
                for document in documents:
                    self.lease.pulse()
                    if document:
                        self._take(document)
                    self.walk.pausing = self.walk.pausing or self.lease.over()
        except Refusal as refusal:
            self.error = refusal.message
            self.out_of_fetches = isinstance(refusal, fetches.FetchesUsedUp)
            self.walk.waiting.clear()
            return
        if self.walk.waiting:
            return
        self._withdraw()
        if not (self.error or self.listed or self.watch.site_id):
            self.error = nothing_found(self.watch.url, next(iter(self.report.warnings), ""))

    def _take(self, document: Document) -> None:
        stored = sitemap_files.sitemap_at(self.watch.pk, document.url)
        baseline = stored.owes_baseline and not self.watch.submit_existing
        flaws, listed, whole = memory.Flaws(), array("q"), True
        before = Digests(stored.listed if document.download.file else b"")
        items = document.entries()
        while group := list(islice(items, ENTRIES_AT_ONCE)):
            found = memory.sightings(group, flaws)
            digests = {
                url: page_rows.digest(self.watch.account_id, url) for url, _ in found.values()
            }
            stayed = {url for url, digest in digests.items() if digest in before}
            # An item that a feed no longer shows has made way for newer ones, and is not withdrawn.
            if not (in_feed := isinstance(group[0], FeedEntry)):
                listed.extend(digests.values())
            whole &= self.taker.take(found, stayed, baseline=baseline, in_feed=in_feed)
            self.lease.pulse()
        if baseline or sitemap_files.differs(stored, document):
            whole = whole and not document.problem
            with self.lease.transaction():
                sitemap_files.keep(
                    stored, document, listed, whole=whole, baseline=baseline, room=self.room
                )
        self.listed += stored.pages if document.unchanged else document.pages
        if self._was_only_a_guess(document, stored):
            self.report.warn(
                f"No sitemap was found, so only links are followed. {document.problem}"
            )
            return
        self.first_problem = self.first_problem or document.problem
        if document.problem and not document.ancestors:
            self.error = document.problem
            return
        for warning in reader.warnings_of(document) + flaws.warnings(document.url):
            self.report.warn(warning)

    def _was_only_a_guess(self, document: Document, stored: WatchedSitemap) -> bool:
        """A monitored site need not have a sitemap."""
        usual = f"{origin_of(self.watch.url)}/sitemap.xml"
        is_guess = document.url == usual != self.watch.url and not stored.version
        return bool(self.watch.site_id and document.problem and is_guess and not document.pages)

    def _withdraw(self) -> None:
        watch = self.watch
        if digests := sitemap_files.withdrawn(watch):
            self._take_from_queue(Digests(digests.tobytes()))
        for start in range(0, len(digests), entries.AT_ONCE):
            pages = Page.objects.filter(digest__in=digests[start : start + entries.AT_ONCE])
            urls = [
                url
                for url, owner, look_at in pages.values_list("url", "account", "look_at")
                # Of a monitored page, only its monitoring knows all the sitemaps.
                if owner == watch.account_id and (watch.site_id or not look_at)
            ]
            with self.lease.transaction():
                recording.unlisted(watch.account_id, urls)
            self.lease.pulse()
        with self.lease.transaction():
            sitemap_files.forget_withdrawn(watch)

    def _take_from_queue(self, digests: Digests) -> None:
        """What was owed is owed again if the URL returns."""
        watch, rules = self.watch, news.Rules(self.watch)
        rows = WatchedUrl.objects.filter(watch=watch)
        active = rows.exclude(url="").values_list("url", flat=True).iterator(entries.AT_ONCE)
        gone = [url for url in active if page_rows.digest(watch.account_id, url) in digests]
        for start in range(0, len(gone), entries.AT_ONCE):
            urls = gone[start : start + entries.AT_ONCE]
            with self.lease.transaction(), entries.editing(watch, urls) as found:
                for entry in found.values():
                    entry.look_at = None
                    is_owed = entry.is_held or (entry.waiting and entry.stage == Stage.LEFT_OUT)
                    if is_owed and entry.waiting != Waiting.GONE:
                        rules.counts["withdrawn"] += 1
                        entries.put(entry, Stage.WITHDRAWN)
                rules.report_to(self.round)
